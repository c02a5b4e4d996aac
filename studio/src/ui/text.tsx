import { useState } from "react";
import type { Shape } from "../api/client";
import { count, plural, words } from "../format";
import { Gradually } from "./states";

const toneOf = (line: string) =>
  /^(\+\+\+ |--- |diff |index )/.test(line) ? "file" : { "+": "added", "-": "removed", "@": "hunk" }[line[0]];

/** Text as it is. From where a diff starts, its lines are coloured. */
export function Text({ children }: { children: string }) {
  const start = children.search(/^(diff --git |--- .*\n\+\+\+ )/m);
  if (start < 0) return <pre tabIndex={0}>{children}</pre>;
  return (
    <Gradually items={children.slice(start).trimEnd().split("\n")} step={1000}>
      {(lines) => (
        <pre tabIndex={0}>
          {children.slice(0, start)}
          {lines.map((line, at) => (
            <span key={at} className={`line ${toneOf(line) ?? ""}`}>
              {line || " "}
            </span>
          ))}
        </pre>
      )}
    </Gradually>
  );
}

export function Value({ of }: { of: unknown }) {
  if (typeof of === "string" && (of.includes("\n") || of.length > 120)) return <Text>{of}</Text>;
  if (!isBranch(of)) return <code>{typeof of === "string" && of ? of : JSON.stringify(of ?? null)}</code>;
  return (
    <ul className="tree">
      {Object.entries(of).map(([name, value]) => (
        <li key={name}>
          {isBranch(value) ? (
            <Branch name={name} of={value} />
          ) : (
            <>
              <b>{name}</b> <Value of={value} />
            </>
          )}
        </li>
      ))}
    </ul>
  );
}

const isBranch = (value: unknown): value is object =>
  typeof value === "object" && !!value && Object.keys(value).length > 0;

function Branch({ name, of }: { name: string; of: object }) {
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <b>{name}</b> <small>{Array.isArray(of) ? "list" : plural(Object.keys(of).length, "field")}</small>
      </summary>
      {open && <Value of={of} />}
    </details>
  );
}

export function Calls({ calls }: { calls: Shape<"Call">[] }) {
  return calls.map((call, at) => (
    <details key={at} className="call" open={call === calls.find((each) => each.prompt.length)}>
      <summary>
        {words(call.kind)} {call.tokens > 0 && <small>{count(call.tokens)} tokens</small>}
      </summary>
      {call.prompt.map((said, turn) => (
        <div key={turn} className="said">
          <small>{said.role === "user" ? "Prompt" : words(said.role)}</small>
          <Text>{said.text}</Text>
        </div>
      ))}
      <div className="said">
        <small>{call.kind === "model" ? "Reply" : "Result"}</small>
        {typeof call.result === "string" ? (
          <Text>{call.result}</Text>
        ) : call.result == null ? (
          <p>None.</p>
        ) : (
          <Value of={call.result} />
        )}
      </div>
    </details>
  ));
}
