import { afterEach, beforeEach, describe, expect, jest, test } from "@jest/globals";
import { AccessibilityInfo, Dimensions, Modal, StyleSheet } from "react-native";
import { act, create, type ReactTestInstance, type ReactTestRenderer } from "react-test-renderer";
import App from "./App";
import { pages } from "./content";

jest.mock("react-native-safe-area-context", () => {
  const { View } = jest.requireActual<typeof import("react-native")>("react-native");
  return { SafeAreaProvider: View, SafeAreaView: View };
});
// React Native loads each component on first use, which is slow until Jest has cached it.
jest.setTimeout(120_000);

const ANSWERS: Record<string, string> = { email: "ada@example.com", "YYYY-MM-DD": "2030-01-15", "HH:MM": "10:30" };
const errors = jest.spyOn(console, "error");
let app: ReactTestRenderer;

const hosts = (within: ReactTestInstance, type: string) => within.findAll((node) => node.type === type);
const byRole = (within: ReactTestInstance, role: string) =>
  hosts(within, "View").filter(({ props }) => props.role === role);
const texts = (within: ReactTestInstance) => hosts(within, "Text").flatMap((node) => node.children);
const press = (node: ReactTestInstance) => act(async () => node.props.onClick({ nativeEvent: {} }));
const titles = (data: object): string[] =>
  Object.entries(data).flatMap(([key, value]) =>
    typeof value === "object" ? titles(value) : key === "title" || key === "label" ? [value] : [],
  );

afterEach(async () => {
  await act(async () => app.unmount());
  expect(errors).not.toHaveBeenCalled();
});

describe.each(Object.entries(pages).map(([id, page], at) => ({ id, page, at })))("$id", ({ id, page, at }) => {
  let screen: ReactTestInstance;

  beforeEach(async () => {
    await act(async () => void (app = create(<App />)));
    await press(byRole(app.root, "tab")[at]);
    screen = app.root.findByProps({ testID: id });
  });

  test.each([375, 820])("shows its content at a width of %i", async (width) => {
    await act(async () => Dimensions.set({ window: { width, height: 800, scale: 2, fontScale: 1 } }));
    expect(byRole(app.root, "tab")[at].props.accessibilityState.selected).toBe(true);
    expect(texts(screen)).toEqual(expect.arrayContaining(titles(page)));
  });

  test("has controls that are named, and large enough for a finger", () => {
    for (const { props } of ["tab", "button", "link", "switch"].flatMap((role) => byRole(app.root, role))) {
      expect(props.accessibilityLabel).toBeTruthy();
      expect(StyleSheet.flatten(props.style).minHeight).toBeGreaterThanOrEqual(44);
    }
  });

  test("has controls that work", async () => {
    for (const toggle of byRole(screen, "switch")) {
      await press(toggle);
      expect(toggle.props.accessibilityState.checked).toBe(true);
    }
    for (const { props } of hosts(screen, "TextInput")) {
      await act(async () => props.onChangeText(ANSWERS[props.placeholder ?? props.inputMode] ?? "1"));
    }
    for (const button of byRole(screen, "button")) {
      jest.mocked(AccessibilityInfo.announceForAccessibility).mockClear();
      await press(button);
      if (button.props.accessibilityHint) {
        await press(byRole(screen.findByType(Modal), "button")[0]);
        expect(screen.findAllByType(Modal)).toHaveLength(0);
      } else if (!button.props.accessibilityState.expanded) {
        expect(AccessibilityInfo.announceForAccessibility).toHaveBeenCalledWith("Done.");
      }
    }
    for (const link of byRole(screen, "link")) {
      await press(link);
      const tabs = byRole(app.root, "tab");
      expect(tabs[(at + 1) % tabs.length].props.accessibilityState.selected).toBe(true);
    }
  });
});
