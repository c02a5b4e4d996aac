import { Icon } from "./Icon";
import { Section } from "./Section";
import type { GoalsContent, Placed, StatsContent } from "./types";

export function Stats(props: StatsContent & Placed) {
  return (
    <Section {...props}>
      <dl className="stats">
        {props.items.map(({ label, value }, at) => (
          <div key={at}>
            <dt>
              <Icon about={label} />
              {label}
            </dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </Section>
  );
}

export function Goals(props: GoalsContent & Placed) {
  return (
    <Section {...props}>
      <ul className="goals">
        {props.items.map(({ label, percent }, at) => (
          <li key={at} style={{ "--share": `${percent}%` } as React.CSSProperties}>
            <i />
            <span>{label}</span>
            <b>{percent}%</b>
          </li>
        ))}
      </ul>
    </Section>
  );
}
