import type { ComponentType } from "react";

/** `span` is in columns of 12, on a wide screen. */
export interface Placed {
  span: 4 | 6 | 8 | 12;
  look: "boxed" | "open" | "bold";
}

export interface Listing<T> {
  title: string;
  items: T[];
}
export interface Item {
  title: string;
  detail: string;
  tag: string;
}
export interface HeroContent {
  title: string;
  text: string;
  action: string;
}
export type ItemsContent = Listing<Item>;
export type StatsContent = Listing<{ label: string; value: string }>;
export type GoalsContent = Listing<{ label: string; percent: number }>;
export type ChartContent = Listing<{ label: string; value: number }> & { unit: string };
export type TableContent = Listing<string[]> & { columns: string[] };
export type FormContent = Listing<{ label: string; input: string }> & { action: string };

export interface Route {
  id: string;
  path: string;
  title: string;
  purpose: string;
  Page: ComponentType<{ content: any }>;
}
export interface Site {
  name: string;
  tagline: string;
  style: string;
  navigation: string;
  routes: Route[];
}
