import { Panel } from "./Panel";
import { Line, Summary } from "./parts";
import type { ItemsData, Props } from "./types";

export function List({ title, items, look }: Props<ItemsData>) {
  return (
    <Panel look={look} title={title} empty={!items.length}>
      {items.map((item, at) => (
        <Line key={at} accessible role="listitem">
          <Summary item={item} />
        </Line>
      ))}
    </Panel>
  );
}
