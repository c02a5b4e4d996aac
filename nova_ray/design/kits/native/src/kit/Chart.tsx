import { View } from "react-native";
import { Panel } from "./Panel";
import { Meter } from "./parts";
import { spoken } from "./text";
import type { ChartData, Props } from "./types";

/** The bars lie on their side, so that a dozen labels fit a phone. */
export function Chart({ title, unit, items, look }: Props<ChartData>) {
  const most = Math.max(0, ...items.map(({ value }) => value)) || 1;
  return (
    <Panel look={look} title={title} empty={!items.length}>
      {items.map(({ label, value }, at) => {
        const amount = `${value.toLocaleString()} ${unit}`.trim();
        return (
          <View key={at} accessible aria-label={spoken(label, amount)}>
            <Meter label={label} value={amount} percent={Math.round((value / most) * 100)} />
          </View>
        );
      })}
    </Panel>
  );
}
