import { Pressable, StyleSheet } from "react-native";
import { tokens } from "../tokens";
import { Words } from "./text";
import { GAP, TARGET, usePalette } from "./theme";

type ButtonProps = { label: string; role?: "button" | "link"; onPress: () => void };

export function Button({ label, role = "button", onPress }: ButtonProps) {
  const { accent } = usePalette();
  return (
    <Pressable
      role={role}
      aria-label={label}
      onPress={onPress}
      style={({ pressed }) => [styles.button, { backgroundColor: accent, opacity: pressed ? 0.85 : 1 }]}
    >
      <Words tone="onAccent" strong>
        {label}
      </Words>
    </Pressable>
  );
}

const styles = StyleSheet.create({
  button: {
    alignSelf: "flex-start",
    alignItems: "center",
    justifyContent: "center",
    minHeight: TARGET,
    minWidth: TARGET,
    paddingHorizontal: tokens.space,
    paddingVertical: GAP,
    borderRadius: tokens.radius,
  },
});
