import { StyleSheet, View, type ViewProps } from "react-native";
import { Tag, Words } from "./text";
import { GAP, INNER_RADIUS, TARGET, usePalette } from "./theme";
import type { Item } from "./types";

export function Summary({ item }: { item: Item }) {
  return (
    <View style={shared.grow}>
      <Words strong>{item.title}</Words>
      <Words size="small" tone="muted">
        {item.detail}
      </Words>
      <Tag text={item.tag} />
    </View>
  );
}

/** A row of a list, under a rule. */
export function Line({ style, ...rest }: ViewProps) {
  const { line } = usePalette();
  return <View {...rest} style={[shared.row, { borderTopWidth: 1, borderColor: line, paddingTop: GAP }, style]} />;
}

export function Meter({ label, value, percent }: { label: string; value: string; percent: number }) {
  const { accent, line } = usePalette();
  return (
    <View style={{ gap: 4 }}>
      <View style={[shared.row, { minHeight: 0 }]}>
        <Words size="small" style={shared.grow}>
          {label}
        </Words>
        <Words size="small" strong>
          {value}
        </Words>
      </View>
      <View style={{ backgroundColor: line, borderRadius: INNER_RADIUS, overflow: "hidden" }}>
        <View style={{ backgroundColor: accent, height: 10, width: `${percent}%` }} />
      </View>
    </View>
  );
}

export const shared = StyleSheet.create({
  grow: { flex: 1 },
  row: { flexDirection: "row", alignItems: "center", gap: GAP, minHeight: TARGET },
  tiles: { flexDirection: "row", flexWrap: "wrap", gap: GAP },
  tile: { flexGrow: 1, flexShrink: 1, minHeight: TARGET, minWidth: TARGET, padding: GAP, borderRadius: INNER_RADIUS },
});
