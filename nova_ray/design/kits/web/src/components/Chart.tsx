import { Section } from "./Section";
import type { ChartContent, Placed } from "./types";

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export function Chart(props: ChartContent & Placed) {
  const most = Math.max(...props.items.map(({ value }) => value));
  const isWordy = props.items.length > 8 || props.items.some(({ label }) => label.length > 6);
  return (
    <Section {...props} note={props.unit}>
      <ol className={isWordy ? "chart wordy" : "chart"}>
        {props.items.map(({ label, value }, at) => (
          <li key={at} className={value === most ? "peak" : ""}>
            <span>{label}</span>
            <div style={{ "--share": value / (most || 1) } as React.CSSProperties}>
              <i />
              <b>{short.format(value)}</b>
            </div>
          </li>
        ))}
      </ol>
    </Section>
  );
}
