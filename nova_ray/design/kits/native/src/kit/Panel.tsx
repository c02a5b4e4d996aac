import type { ReactNode } from "react";
import { StyleSheet, View } from "react-native";
import { tokens } from "../tokens";
import { Heading, Words } from "./text";
import { GAP, Palette, palettes } from "./theme";
import type { Look } from "./types";

type PanelProps = { look: Look; title?: string; empty?: boolean; children: ReactNode };

export function Panel({ look, title, empty, children }: PanelProps) {
  const palette = palettes[look];
  return (
    <Palette value={palette}>
      <View style={[styles.panel, styles[look], { backgroundColor: palette.ground }]}>
        {title ? <Heading>{title}</Heading> : null}
        {empty ? <Words tone="muted">Nothing here yet.</Words> : children}
      </View>
    </Palette>
  );
}

const framed = { padding: tokens.space, borderRadius: tokens.radius };
const styles = StyleSheet.create({
  panel: { flexGrow: 1, gap: GAP },
  open: {},
  boxed: { ...framed, borderWidth: 1, borderColor: tokens.colours.line },
  bold: framed,
});
