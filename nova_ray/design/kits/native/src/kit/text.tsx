import { Platform, Text, type TextProps } from "react-native";
import { tokens } from "../tokens";
import { usePalette } from "./theme";

type Tone = "ink" | "muted" | "accent" | "onAccent" | "danger";
type WordsProps = TextProps & { size?: keyof typeof tokens.sizes; tone?: Tone; strong?: boolean };

const IOS_FONTS = { "sans-serif": "System", serif: "Georgia", monospace: "Menlo" };
const fontFamily = Platform.OS === "ios" ? IOS_FONTS[tokens.headingFallback] : tokens.headingFallback;

export function Words({ size = "body", tone = "ink", strong, style, ...rest }: WordsProps) {
  const fontSize = tokens.sizes[size];
  const lineHeight = Math.round(fontSize * (fontSize > tokens.sizes.heading ? 1.2 : 1.4));
  const color = usePalette()[tone];
  return (
    <Text {...rest} style={[{ color, fontSize, lineHeight, fontWeight: strong ? 600 : 400, flexShrink: 1 }, style]} />
  );
}

/** In the face of the headings, without being one. */
export function Display(props: WordsProps) {
  return <Words size="heading" {...props} style={{ fontFamily, fontWeight: tokens.headingWeight }} />;
}

export function Heading(props: WordsProps) {
  return <Display role="heading" {...props} />;
}

export function Tag({ text }: { text: string }) {
  return text ? (
    <Words size="small" tone="accent" strong>
      {text}
    </Words>
  ) : null;
}

/** One phrase for a screen reader. */
export const spoken = (...parts: string[]) => parts.filter(Boolean).join(", ");
