import { useState, type ComponentType } from "react";
import { Pressable, ScrollView, StatusBar, StyleSheet, View } from "react-native";
import { SafeAreaProvider, SafeAreaView } from "react-native-safe-area-context";
import { tokens } from "../tokens";
import { Words } from "./text";
import { INNER_RADIUS, TARGET } from "./theme";
import type { ScreenProps } from "./types";

export type Tab<Id> = { id: Id; title: string; Screen: ComponentType<ScreenProps<Id>> };

export function Tabs<Id extends string>({ name, tabs }: { name: string; tabs: Tab<Id>[] }) {
  // The last is shown. The others stay mounted, to keep what was typed or switched.
  const [visited, setVisited] = useState([tabs[0].id]);
  const current = visited[visited.length - 1];
  const go = (id: Id) => setVisited((before) => [...before.filter((each) => each !== id), id]);
  return (
    <SafeAreaProvider style={styles.app}>
      <StatusBar barStyle={tokens.dark ? "light-content" : "dark-content"} />
      <SafeAreaView edges={["top", "left", "right"]} style={styles.shown}>
        {tabs
          .filter(({ id }) => visited.includes(id))
          .map(({ id, Screen }) => (
            <View
              key={id}
              testID={id}
              aria-hidden={id !== current}
              style={id === current ? styles.shown : styles.hidden}
            >
              <Screen go={go} />
            </View>
          ))}
      </SafeAreaView>
      <SafeAreaView edges={["bottom", "left", "right"]} style={styles.bar}>
        <ScrollView horizontal role="tablist" aria-label={name} contentContainerStyle={styles.tabs}>
          {tabs.map(({ id, title }) => (
            <Pressable
              key={id}
              role="tab"
              aria-label={title}
              aria-selected={id === current}
              onPress={() => go(id)}
              style={[styles.tab, id === current && styles.selected]}
            >
              <Words size="small" tone={id === current ? "accent" : "muted"} strong={id === current} numberOfLines={1}>
                {title}
              </Words>
            </Pressable>
          ))}
        </ScrollView>
      </SafeAreaView>
    </SafeAreaProvider>
  );
}

const styles = StyleSheet.create({
  app: { backgroundColor: tokens.colours.page },
  shown: { flex: 1 },
  hidden: { display: "none" },
  bar: { backgroundColor: tokens.colours.surface, borderTopWidth: 1, borderColor: tokens.colours.line },
  tabs: { flexGrow: 1, justifyContent: "center", padding: 6 },
  tab: {
    flexGrow: 1,
    alignItems: "center",
    justifyContent: "center",
    minHeight: TARGET,
    minWidth: TARGET,
    maxWidth: 180,
    paddingHorizontal: 10,
    borderRadius: INNER_RADIUS,
  },
  selected: { backgroundColor: tokens.colours.soft },
});
