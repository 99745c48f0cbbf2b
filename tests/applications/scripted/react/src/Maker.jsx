import React from "react";
import { useApi } from "./api.js";

export default function Maker({ id }) {
  return <p>{useApi(`makers/${id}`).data?.name ?? "Loading"}</p>;
}
