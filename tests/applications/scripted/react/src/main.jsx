import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import React, { lazy, Suspense } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter, Link, Route, Routes } from "react-router-dom";
import { useApi } from "./api.js";
import "./main.css";

const List = lazy(() => import("./List.jsx"));
const Item = lazy(() => import("./Item.jsx"));

function App() {
  const config = useApi("config");
  if (config.error) return <p>Something went wrong</p>;
  if (!config.data) return <p>Loading</p>;
  return (
    <>
      <nav><Link to="/">{config.data.shop}</Link></nav>
      <Suspense fallback="Loading">
        <Routes>
          <Route path="/" element={<List />} />
          <Route path="/item/:id" element={<Item />} />
        </Routes>
      </Suspense>
    </>
  );
}

createRoot(document.getElementById("root")).render(
  <QueryClientProvider client={new QueryClient()}><BrowserRouter><App /></BrowserRouter></QueryClientProvider>,
);
