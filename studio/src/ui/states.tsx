import { Component, useState, type ReactNode } from "react";
import { messageOf } from "../api/client";
import { count, words } from "../format";

export function Failure({ error }: { error: unknown }) {
  return error ? (
    <p className="notice bad" role="alert">
      {messageOf(error)}
    </p>
  ) : null;
}

export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

interface Loading<T> {
  of: { data: T | undefined; error: unknown };
  children: (data: T) => ReactNode;
}

/** What was loaded before stays in view under an error. */
export function Loaded<T>({ of, children }: Loading<T>) {
  return (
    <>
      <Failure error={of.error} />
      {of.data !== undefined
        ? children(of.data)
        : !of.error && (
            <p className="loading" role="status">
              Loading…
            </p>
          )}
    </>
  );
}

/** Draws a long list a part at a time. */
export function Gradually<T>({
  items,
  step,
  children,
}: {
  items: T[];
  step: number;
  children: (shown: T[]) => ReactNode;
}) {
  const [shown, show] = useState(step);
  return (
    <>
      {children(items.slice(0, shown))}
      {items.length > shown && (
        <button className="more" onClick={() => show(shown * 2)}>
          Show more ({count(items.length - shown)} left)
        </button>
      )}
    </>
  );
}

const TONES = {
  good: /^(verified|done|passed|active|consensus|judged|synced|require)/,
  busy: /^(running|writing|testing|repairing|starting|syncing)/,
  wary: /^(waiting|out_of_budget|paused|interrupted|slow|warning|escalated|undecided)/,
  bad: /^(failed|unverified|damaged|halted|below_gate|stuck|unresponsive|critical|gave up|blocked|refusing|forbid)/,
};
export const toneOf = (status: string) => Object.entries(TONES).find(([, names]) => names.test(status))?.[0] ?? "quiet";

export function Status({ of }: { of: string }) {
  return <span className={`status ${toneOf(of)}`}>{words(of)}</span>;
}

export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};
  static getDerivedStateFromError = (error: Error) => ({ error });
  render() {
    const { error } = this.state;
    return error ? (
      <Failure error={{ error: { message: `This page could not be drawn: ${error.message}` } }} />
    ) : (
      this.props.children
    );
  }
}
