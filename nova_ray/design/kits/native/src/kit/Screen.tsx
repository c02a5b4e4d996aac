import { Children, createContext, useContext, type ReactNode } from "react";
import { ScrollView, StyleSheet, useWindowDimensions, View } from "react-native";
import { tokens } from "../tokens";
import { Heading, Words } from "./text";

const TABLET = 700;
const Beside = createContext(false);

export function Screen({ title, purpose, children }: { title: string; purpose: string; children: ReactNode }) {
  return (
    <ScrollView
      contentContainerStyle={styles.screen}
      keyboardShouldPersistTaps="handled"
      automaticallyAdjustKeyboardInsets
    >
      <View>
        <Heading size="title">{title}</Heading>
        <Words tone="muted">{purpose}</Words>
      </View>
      {children}
    </ScrollView>
  );
}

/** On a tablet its cells stand side by side, two at most. On a phone they are stacked. */
export function Row({ children }: { children: ReactNode }) {
  const wide = useWindowDimensions().width >= TABLET;
  const cells = Children.toArray(children);
  return (
    <Beside value={wide}>
      {[cells.slice(0, 2), cells.slice(2)]
        .filter((line) => line.length)
        .map((line, at) => (
          <View key={at} style={{ gap: tokens.space, flexDirection: wide ? "row" : "column" }}>
            {line}
          </View>
        ))}
    </Beside>
  );
}

export function Cell({ span, children }: { span: 4 | 6 | 8 | 12; children: ReactNode }) {
  return <View style={useContext(Beside) && { flex: span }}>{children}</View>;
}

const styles = StyleSheet.create({
  screen: {
    width: "100%",
    maxWidth: 1120,
    alignSelf: "center",
    padding: 16,
    paddingVertical: tokens.space,
    gap: tokens.space,
  },
});
