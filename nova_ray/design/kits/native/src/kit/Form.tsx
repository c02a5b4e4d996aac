import { useState } from "react";
import { AccessibilityInfo, StyleSheet, TextInput, View, type TextInputProps } from "react-native";
import { tokens } from "../tokens";
import { Button } from "./Button";
import { Panel } from "./Panel";
import { Words } from "./text";
import { GAP, INNER_RADIUS, TARGET } from "./theme";
import type { Entry, FormData, Props } from "./types";

const FILLED = { valid: /\S/, advice: "Fill this in." };
const INPUTS: Record<Entry["input"], { valid: RegExp; advice: string; props?: TextInputProps }> = {
  text: FILLED,
  long: { ...FILLED, props: { multiline: true, textAlignVertical: "top" } },
  email: {
    valid: /^[^\s@]+@[^\s@]+$/,
    advice: "Enter an email address.",
    props: { inputMode: "email", autoComplete: "email", autoCapitalize: "none" },
  },
  tel: { valid: /\d/, advice: "Enter a phone number.", props: { inputMode: "tel", autoComplete: "tel" } },
  number: { valid: /^-?\d*[.,]?\d+$/, advice: "Enter a number.", props: { inputMode: "decimal" } },
  date: {
    valid: /^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])$/,
    advice: "Enter a date as YYYY-MM-DD.",
    props: { placeholder: "YYYY-MM-DD" },
  },
  time: { valid: /^([01]?\d|2[0-3]):[0-5]\d$/, advice: "Enter a time as HH:MM.", props: { placeholder: "HH:MM" } },
};

export function Form({
  title,
  items,
  action,
  look,
  onSubmit,
}: Props<FormData> & { onSubmit?: (values: string[]) => void }) {
  const [typed, setTyped] = useState<Record<number, string>>({});
  const [state, setState] = useState<"fresh" | "refused" | "done">("fresh");
  const values = items.map((_, at) => (typed[at] ?? "").trim());
  const errors = items.map(({ input }, at) => (INPUTS[input].valid.test(values[at]) ? "" : INPUTS[input].advice));

  function submit() {
    const wrong = errors.findIndex(Boolean);
    setState(wrong < 0 ? "done" : "refused");
    // iOS has no live regions.
    AccessibilityInfo.announceForAccessibility(wrong < 0 ? "Done." : `${items[wrong].label}: ${errors[wrong]}`);
    if (wrong < 0) onSubmit?.(values);
  }

  function change(at: number, text: string) {
    setTyped((before) => ({ ...before, [at]: text }));
    if (state === "done") setState("fresh");
  }

  return (
    <Panel look={look} title={title}>
      {items.map(({ label, input }, at) => {
        const error = state === "refused" ? errors[at] : "";
        return (
          <View key={at} style={{ gap: 4 }}>
            <Words size="small" strong aria-hidden>
              {label}
            </Words>
            <TextInput
              {...INPUTS[input].props}
              aria-label={label}
              accessibilityHint={error}
              value={typed[at] ?? ""}
              onChangeText={(text) => change(at, text)}
              placeholderTextColor={tokens.colours.muted}
              style={[styles.input, input === "long" && styles.long]}
            />
            {error ? (
              <Words size="small" tone="danger">
                {error}
              </Words>
            ) : null}
          </View>
        );
      })}
      <Button label={action} onPress={submit} />
      {state === "done" && <Words role="status">Done.</Words>}
    </Panel>
  );
}

const styles = StyleSheet.create({
  input: {
    minHeight: TARGET,
    padding: GAP,
    borderWidth: 1,
    borderRadius: INNER_RADIUS,
    borderColor: tokens.colours.edge,
    backgroundColor: tokens.colours.surface,
    color: tokens.colours.ink,
    fontSize: tokens.sizes.body,
  },
  long: { minHeight: TARGET * 2.5 },
});
