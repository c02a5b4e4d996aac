import { StyleSheet, View } from "react-native";
import { Panel } from "./Panel";
import { shared, Summary } from "./parts";
import { spoken, Words } from "./text";
import { palettes } from "./theme";
import type { ItemsData, Props } from "./types";

export function Steps({ title, items, look }: Props<ItemsData>) {
  return (
    <Panel look={look} title={title} empty={!items.length}>
      {items.map((item, at) => (
        <View
          key={at}
          accessible
          role="listitem"
          aria-label={spoken(`Step ${at + 1} of ${items.length}`, item.title, item.detail, item.tag)}
          style={shared.row}
        >
          <View style={[styles.number, { backgroundColor: palettes[look].accent }]}>
            <Words size="small" tone="onAccent" strong>
              {at + 1}
            </Words>
          </View>
          <Summary item={item} />
        </View>
      ))}
    </Panel>
  );
}

const styles = StyleSheet.create({
  number: {
    alignSelf: "flex-start",
    alignItems: "center",
    justifyContent: "center",
    minWidth: 32,
    minHeight: 32,
    borderRadius: 16,
  },
});
