import "@xyflow/react/dist/base.css";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/graph.css";
import "./styles/charts.css";
import "./styles/design.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";
import { enter, queries } from "./api/client";
import { App } from "./App";

addEventListener("hashchange", () => location.hash.startsWith("#/enter/") && location.reload());
enter().then((refusal) =>
  createRoot(document.getElementById("root")!).render(
    <QueryClientProvider client={queries}>
      <Router hook={useHashLocation}>
        <App refusal={refusal} />
      </Router>
    </QueryClientProvider>,
  ),
);
