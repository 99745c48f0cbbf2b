import React from "react";
import { Link } from "react-router-dom";
import { useApi } from "./api.js";

export default function List() {
  const items = useApi("items").data ?? [];
  return <ul>{items.map((item) => <li key={item.id}><Link to={`/item/${item.id}`}>{item.name}</Link></li>)}</ul>;
}
