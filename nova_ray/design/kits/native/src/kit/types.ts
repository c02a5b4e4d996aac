export type Look = "boxed" | "open" | "bold";

export type Tokens = {
  colours: Record<
    | "page"
    | "surface"
    | "soft"
    | "ink"
    | "muted"
    | "accent"
    | "danger"
    | "deep"
    | "on_accent"
    | "edge"
    | "line"
    | "vivid"
    | "second",
    string
  >;
  dark: boolean;
  headingFont: string;
  headingFallback: "sans-serif" | "serif" | "monospace";
  headingWeight: 400 | 500 | 600 | 700 | 800 | 900;
  bodyFont: string;
  sizes: Record<"small" | "body" | "heading" | "title" | "display", number>;
  space: number;
  radius: number;
};

type Titled<Each> = { title: string; items: Each[] };

export type Item = { title: string; detail: string; tag: string };
export type Entry = { label: string; input: "text" | "email" | "tel" | "number" | "date" | "time" | "long" };

export type HeroData = { title: string; text: string; action: string };
export type StatsData = Titled<{ label: string; value: string }>;
export type ChartData = Titled<{ label: string; value: number }> & { unit: string };
export type GoalsData = Titled<{ label: string; percent: number }>;
export type ItemsData = Titled<Item>;
export type TableData = Titled<string[]> & { columns: string[] };
export type FormData = Titled<Entry> & { action: string };

export type Page<Blocks> = { title: string; purpose: string; blocks: Blocks };
export type Props<Data> = Data & { look: Look };
export type ScreenProps<Id> = { go: (page: Id) => void };
