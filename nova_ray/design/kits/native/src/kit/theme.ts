import { createContext, useContext } from "react";
import { tokens } from "../tokens";
import type { Look } from "./types";

const { colours } = tokens;

/** The least side of anything that is touched, in points. */
export const TARGET = 44;
export const GAP = Math.round(tokens.space / 2);
export const INNER_RADIUS = Math.round(tokens.radius * 0.6);

const boxed = {
  ground: colours.surface,
  inset: colours.soft,
  ink: colours.ink,
  muted: colours.muted,
  accent: colours.accent,
  onAccent: colours.on_accent,
  danger: colours.danger,
  edge: colours.edge,
  line: colours.line,
};

export const palettes: Record<Look, typeof boxed> = {
  boxed,
  open: { ...boxed, ground: "transparent" },
  // Only one colour is known to be readable on the accent.
  bold: {
    ground: colours.accent,
    inset: colours.deep,
    ink: colours.on_accent,
    muted: colours.on_accent,
    accent: colours.on_accent,
    onAccent: colours.accent,
    danger: colours.on_accent,
    edge: colours.on_accent,
    line: `${colours.on_accent}44`,
  },
};

export const Palette = createContext(palettes.open);
export const usePalette = () => useContext(Palette);
