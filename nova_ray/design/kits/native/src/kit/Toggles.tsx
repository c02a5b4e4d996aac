import { useState } from "react";
import { Pressable, Switch, View } from "react-native";
import { tokens } from "../tokens";
import { Panel } from "./Panel";
import { shared, Summary } from "./parts";
import { spoken } from "./text";
import { usePalette } from "./theme";
import type { Item, ItemsData, Props } from "./types";

type Changes = { onChange?: (item: Item, on: boolean) => void };

export function Toggles({ title, items, look, onChange }: Props<ItemsData> & Changes) {
  return (
    <Panel look={look} title={title} empty={!items.length}>
      {items.map((item, at) => (
        <Toggle key={at} item={item} onChange={onChange} />
      ))}
    </Panel>
  );
}

/** The whole row is the control, since the system's switch is smaller than a finger. */
function Toggle({ item, onChange }: { item: Item } & Changes) {
  const [on, setOn] = useState(false);
  const { accent, onAccent } = usePalette();
  const { edge, on_accent: thumb } = tokens.colours;
  const flip = () => {
    setOn(!on);
    onChange?.(item, !on);
  };
  return (
    <Pressable
      role="switch"
      aria-checked={on}
      aria-label={spoken(item.title, item.tag)}
      accessibilityHint={item.detail}
      onPress={flip}
      style={shared.row}
    >
      <Summary item={item} />
      <View aria-hidden pointerEvents="none">
        <Switch
          value={on}
          trackColor={{ false: edge, true: accent }}
          ios_backgroundColor={edge}
          thumbColor={on ? onAccent : thumb}
        />
      </View>
    </Pressable>
  );
}
