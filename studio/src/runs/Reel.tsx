import { keepPreviousData } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { useLocation } from "wouter";
import { api, ofRun, type Shape } from "../api/client";
import { count } from "../format";
import { RunGraph } from "../graph/RunGraph";
import { Ask, Field, type Entries } from "../ui/forms";
import { Card } from "../ui/layout";
import { Empty, Loaded, Status } from "../ui/states";
import { Calls, Text, Value } from "../ui/text";
import type { Shown } from "./Run";

export function Reel({ run, reel, start }: Shown & { start: number }) {
  const [held, hold] = useState(start || null); // with none, it follows the run
  const wanted = Math.max(Math.min(held ?? reel.last, reel.last), reel.first);
  const [number, setNumber] = useState(wanted);
  const frame = api.useQuery(
    "get",
    "/api/runs/{run_id}/reel/{number}",
    { params: { path: { run_id: run.run_id, number } } },
    { placeholderData: keepPreviousData, enabled: reel.last > 0, gcTime: 10_000 },
  );
  // One step is asked for at a time, so that a fast drag builds up no queue.
  useEffect(() => void (frame.isFetching || setNumber(wanted)), [wanted, frame.isFetching]);
  if (!reel.last) return <Empty title="No step has started yet" />;

  const move = (to: number) => hold(to >= reel.last ? null : Math.max(to, reel.first));
  return (
    <>
      <div className="card scrubber">
        <div className="row between">
          <h2 aria-live="polite">
            {frame.data && (
              <>
                Step {count(frame.data.number)} <small>of {count(reel.last)}</small> <code>{frame.data.step}</code>{" "}
                {frame.data.rewound && <Status of="rewound" />}
              </>
            )}
          </h2>
          {frame.data && (
            <div onFocus={() => hold(frame.data.number)} onPointerDown={() => hold(frame.data.number)}>
              <Branching run={run} frame={frame.data} />
            </div>
          )}
        </div>
        <div className="track">
          <button aria-label="Step back" onClick={() => move(wanted - 1)}>
            ‹
          </button>
          <input
            type="range"
            aria-label="Step"
            min={reel.first}
            max={reel.last}
            value={wanted}
            onChange={(event) => move(+event.target.value)}
          />
          <button aria-label="Step forward" onClick={() => move(wanted + 1)}>
            ›
          </button>
        </div>
      </div>
      <Loaded of={frame}>
        {(frame) => (
          <div className="beside-graph">
            <div className="stack">
              {frame.calls.length > 0 && (
                <Card title="Calls">
                  <Calls calls={frame.calls} />
                </Card>
              )}
              <div className="pair">
                <Card title="State it received">
                  <Value of={frame.state} />
                </Card>
                <Card title="What it returned">
                  <Returned updates={frame.updates} />
                </Card>
              </div>
              {frame.files.length > 0 && (
                <Card title="Files">
                  {frame.files.map((path) => (
                    <File key={path} frame={frame} path={path} />
                  ))}
                </Card>
              )}
            </div>
            <RunGraph outline={reel.outline} at={frame} status="running" />
          </div>
        )}
      </Loaded>
    </>
  );
}

export function Returned({ updates }: { updates: unknown }) {
  const all = Object.values(updates ?? {});
  return all.length ? (
    <Value of={all.length === 1 ? all[0] : updates} />
  ) : (
    <p className="muted">It has not finished.</p>
  );
}

function File({ frame: { run_id, number }, path }: { frame: Shape<"Frame">; path: string }) {
  const [enabled, open] = useState(false);
  const file = api.useQuery(
    "get",
    "/api/runs/{run_id}/reel/{number}/file",
    { params: { path: { run_id, number }, query: { path } } },
    { enabled },
  );
  return (
    <details onToggle={(event) => open(event.currentTarget.open)}>
      <summary>
        <code>{path}</code>
      </summary>
      {enabled && <Loaded of={file}>{(text) => <Text>{text}</Text>}</Loaded>}
    </details>
  );
}

function Branching({ run, frame }: { run: Shape<"Run">; frame: Shape<"Frame"> }) {
  const navigate = useLocation()[1];
  const fork = api.useMutation("post", "/api/runs/{run_id}/forks", {
    onSuccess: (made) => navigate(`/runs/${made.run_id}`),
  });
  const rewind = api.useMutation("post", "/api/runs/{run_id}/rewind", {
    onSuccess: () => navigate(`/runs/${run.run_id}`),
  });
  const typed = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  function from(entries: Entries) {
    const changed = frame.editable.filter(
      (name) => entries[`.${name}`] !== typed(frame.state[name]).replace(/\r\n?/g, "\n"),
    );
    return { at: `${frame.number}`, typed: Object.fromEntries(changed.map((name) => [name, entries[`.${name}`]])) };
  }
  const fields = frame.editable.map((name) => (
    <Field key={name} label={name}>
      <textarea name={`.${name}`} rows={1} defaultValue={typed(frame.state[name])} />
    </Field>
  ));
  return (
    <div className="row">
      <Ask
        label="Rerun from here"
        confirm="Rerun"
        disabled={run.status === "running" || frame.run_id !== run.run_id}
        act={(entries) => rewind.mutateAsync({ ...ofRun(run.run_id), body: from(entries) })}
      >
        <p>
          This run goes back to just before {frame.step}. Its later steps stay readable, and what it spent stays spent.
        </p>
        {fields}
      </Ask>
      <Ask
        label="Fork here"
        confirm="Fork"
        tone="primary"
        act={(entries) =>
          fork.mutateAsync({ ...ofRun(frame.run_id), body: { ...from(entries), model: entries.model || null } })
        }
      >
        <p>A new run picks up just before {frame.step}, with any changes that you make here.</p>
        {fields}
        <Field label="Model">
          <input name="model" placeholder={run.model} />
        </Field>
      </Ask>
    </div>
  );
}
