import { useState } from "react";
import { Pressable, View } from "react-native";
import { Panel } from "./Panel";
import { Line, shared } from "./parts";
import { Tag, Words } from "./text";
import type { Item, ItemsData, Props } from "./types";

export function Questions({ title, items, look }: Props<ItemsData>) {
  return (
    <Panel look={look} title={title} empty={!items.length}>
      {items.map((item, at) => (
        <Question key={at} item={item} />
      ))}
    </Panel>
  );
}

function Question({ item }: { item: Item }) {
  const [open, setOpen] = useState(false);
  return (
    <Line>
      <View style={shared.grow}>
        <Pressable
          role="button"
          aria-label={item.title}
          aria-expanded={open}
          onPress={() => setOpen(!open)}
          style={shared.row}
        >
          <Words strong style={shared.grow}>
            {item.title}
          </Words>
          <Words size="heading" tone="accent">
            {open ? "−" : "+"}
          </Words>
        </Pressable>
        {open && <Words tone="muted">{item.detail}</Words>}
        {open && <Tag text={item.tag} />}
      </View>
    </Line>
  );
}
