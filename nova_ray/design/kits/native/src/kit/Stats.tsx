import { View } from "react-native";
import { Panel } from "./Panel";
import { shared } from "./parts";
import { Display, spoken, Words } from "./text";
import { palettes } from "./theme";
import type { Props, StatsData } from "./types";

export function Stats({ title, items, look }: Props<StatsData>) {
  const tile = [shared.tile, { flexBasis: 130, backgroundColor: palettes[look].inset }];
  return (
    <Panel look={look} title={title} empty={!items.length}>
      <View style={shared.tiles}>
        {items.map(({ label, value }, at) => (
          <View key={at} accessible aria-label={spoken(label, value)} style={tile}>
            <Words size="small" tone="muted">
              {label}
            </Words>
            <Display size={value.length > 7 ? "heading" : "title"}>{value}</Display>
          </View>
        ))}
      </View>
    </Panel>
  );
}
