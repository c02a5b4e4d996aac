import "./styles/tokens.css";
import "./styles/index.css";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";
import { Shell } from "./components/Shell";
import { site } from "./site";

/** Point this at your own API when there is one. */
async function load(id: string) {
  const response = await fetch(`./content/${id}.json`);
  if (!response.ok) throw new Error(`${response.status}`);
  return response.json();
}

createRoot(document.getElementById("root")!).render(
  <Router hook={useHashLocation}>
    <Shell site={site} load={load} />
  </Router>,
);
