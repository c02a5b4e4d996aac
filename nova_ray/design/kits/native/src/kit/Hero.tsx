import { Button } from "./Button";
import { Panel } from "./Panel";
import { Heading, Words } from "./text";
import type { HeroData, Props } from "./types";

export function Hero({ title, text, action, look, onAction }: Props<HeroData> & { onAction: () => void }) {
  return (
    <Panel look={look}>
      <Heading size="title">{title}</Heading>
      <Words tone="muted">{text}</Words>
      <Button role="link" label={action} onPress={onAction} />
    </Panel>
  );
}
