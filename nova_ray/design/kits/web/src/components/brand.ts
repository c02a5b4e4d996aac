import { createContext } from "react";

export const Brand = createContext({
  name: "",
  tagline: "",
  style: "calm",
  routes: [] as { title: string; purpose: string }[],
});
