import { Section } from "./Section";
import type { ChartContent, Placed } from "./types";

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const brief = (label: string) =>
  /^(\w{3,6}day|(Jan|Febr)uary|March|April|August|(Septem|Octo|Novem|Decem)ber)$/.test(label)
    ? label.slice(0, 3)
    : label;

export function Chart(props: ChartContent & Placed) {
  const most = Math.max(...props.items.map(({ value }) => value));
  const isWordy = Math.max(...props.items.map(({ label }) => brief(label).length), 3) * props.items.length > 30;
  return (
    <Section {...props} note={props.unit}>
      <ol className={isWordy ? "chart wordy" : "chart"}>
        {props.items.map(({ label, value }, at) => (
          <li key={at} className={value === most ? "peak" : ""}>
            <span>{brief(label)}</span>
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
