import { useState } from "react";
import { Modal, Pressable, ScrollView, StyleSheet, View } from "react-native";
import { Button } from "./Button";
import { Panel } from "./Panel";
import { shared } from "./parts";
import { spoken, Tag, Words } from "./text";
import { palettes } from "./theme";
import type { Item, ItemsData, Props } from "./types";

export function Cards({ title, items, look }: Props<ItemsData>) {
  const [opened, setOpened] = useState<Item>();
  const card = [shared.tile, { flexBasis: 200, backgroundColor: palettes[look].inset }];
  return (
    <Panel look={look} title={title} empty={!items.length}>
      <View style={shared.tiles}>
        {items.map((item, at) => (
          <Pressable
            key={at}
            role="button"
            aria-label={spoken(item.title, item.tag)}
            accessibilityHint="Opens the details"
            onPress={() => setOpened(item)}
            style={({ pressed }) => [card, pressed && { opacity: 0.85 }]}
          >
            <Words strong>{item.title}</Words>
            <Words size="small" tone="muted" numberOfLines={2}>
              {item.detail}
            </Words>
            <Tag text={item.tag} />
          </Pressable>
        ))}
      </View>
      {opened && <Details item={opened} onClose={() => setOpened(undefined)} />}
    </Panel>
  );
}

function Details({ item, onClose }: { item: Item; onClose: () => void }) {
  return (
    <Modal transparent animationType="fade" supportedOrientations={["portrait", "landscape"]} onRequestClose={onClose}>
      <ScrollView style={styles.backdrop} contentContainerStyle={styles.centre}>
        <View role="dialog" aria-modal onAccessibilityEscape={onClose} style={styles.dialog}>
          <Panel look="boxed" title={item.title}>
            <Tag text={item.tag} />
            <Words>{item.detail}</Words>
            <Button label="Close" onPress={onClose} />
          </Panel>
        </View>
      </ScrollView>
    </Modal>
  );
}

const styles = StyleSheet.create({
  backdrop: { backgroundColor: "#00000088" },
  centre: { flexGrow: 1, alignItems: "center", justifyContent: "center", paddingHorizontal: 16, paddingVertical: 64 },
  dialog: { width: "100%", maxWidth: 480 },
});
