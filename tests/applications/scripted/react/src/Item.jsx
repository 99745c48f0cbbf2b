import React, { lazy, Suspense } from "react";
import { useParams } from "react-router-dom";
import { useApi } from "./api.js";

const Maker = lazy(() => import("./Maker.jsx"));

export default function Item() {
  const item = useApi(`items/${useParams().id}`);
  if (item.error) return <p>Something went wrong</p>;
  if (!item.data) return <p>Loading</p>;
  return (
    <main>
      <h1>{item.data.name}</h1>
      <img src="/pic.svg" alt="" />
      <p>{item.data.text}</p>
      <Suspense fallback="Loading"><Maker id={item.data.maker} /></Suspense>
    </main>
  );
}
