import { View } from "react-native";
import { Panel } from "./Panel";
import { Meter } from "./parts";
import type { GoalsData, Props } from "./types";

export function Goals({ title, items, look }: Props<GoalsData>) {
  return (
    <Panel look={look} title={title} empty={!items.length}>
      {items.map(({ label, percent }, at) => (
        <View
          key={at}
          accessible
          role="progressbar"
          aria-label={label}
          aria-valuemin={0}
          aria-valuemax={100}
          aria-valuenow={percent}
        >
          <Meter label={label} value={`${percent}%`} percent={percent} />
        </View>
      ))}
    </Panel>
  );
}
