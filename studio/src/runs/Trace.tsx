import { useState } from "react";
import { api, ofRun, type Shape } from "../api/client";
import { count, dollars, duration, kindOf, percent } from "../format";
import { Card, Table } from "../ui/layout";
import { Empty, Loaded } from "../ui/states";

const ROWS = 200;

export function Trace({ id }: { id: string }) {
  const [cursor, setCursor] = useState(0);
  const [plays, setPlays] = useState(0);
  const spans = api.useQuery("get", "/api/runs/{run_id}/trace", {
    params: { path: { run_id: id }, query: { limit: ROWS, cursor } },
  });
  return (
    <>
      <Heatmap title="Agents" of={api.useQuery("get", "/api/runs/{run_id}/heat", ofRun(id))} />
      <Card title="Waterfall" aside={<button onClick={() => setPlays(plays + 1)}>Replay</button>}>
        <Loaded of={spans}>
          {({ items, next }) => (
            <>
              <Waterfall key={`${cursor} ${plays}`} spans={items} />
              <div className="row between">
                <small>The run waited for the solid bars. Time spent at gates is left out.</small>
                <div className="row">
                  {cursor > 0 && <button onClick={() => setCursor(cursor - ROWS)}>Earlier</button>}
                  {next && <button onClick={() => setCursor(+next)}>Later</button>}
                </div>
              </div>
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}

function Waterfall({ spans }: { spans: Shape<"Span">[] }) {
  const timed = spans.length === ROWS && spans.some((span) => span.depth) ? spans.filter((span) => span.depth) : spans;
  const [start, end] = [
    Math.min(...timed.map((span) => span.at)),
    Math.max(...timed.map((span) => span.at + span.seconds)),
  ];
  const share = (time: number) => Math.min(Math.max((time - start) / (end - start || 1), 0), 1);
  return (
    <ol className="waterfall">
      {spans.map((span) => (
        <li
          key={span.id}
          style={
            {
              "--depth": span.depth,
              "--from": share(span.at),
              "--to": share(span.at + span.seconds),
            } as React.CSSProperties
          }
        >
          <span>
            {kindOf(span.name)}{" "}
            <small>
              {span.kind}
              {span.error && `, ${span.error}`}
            </small>
          </span>
          <span className="lane">
            <i data-kind={span.error ? "error" : span.kind} className={span.critical ? "" : "slack"} />
          </span>
          <small className="wide-only">{span.tokens > 0 && `${count(span.tokens)} tokens`}</small>
          <small>{duration(span.seconds)}</small>
        </li>
      ))}
    </ol>
  );
}

export function Heatmap({ title, of }: { title: string; of: { data: Shape<"Heat">[] | undefined; error: unknown } }) {
  const cell = (share: number, text: string, tone = "") => (
    <span className={`heat ${tone}`} style={{ "--share": share } as React.CSSProperties}>
      {text}
    </span>
  );
  return (
    <Card title={title} className="heatmap">
      <Loaded of={of}>
        {(agents) => {
          const scaled = (
            agent: Shape<"Heat">,
            measure: "seconds" | "tokens" | "cost",
            show: (amount: number) => string,
          ) => cell(agent[measure] / (Math.max(...agents.map((each) => each[measure])) || 1), show(agent[measure]));
          return agents.length ? (
            <Table
              label={title}
              columns={["Agent", "#Time", "#Tokens", "#Cost", "#Success"]}
              rows={agents.map((agent) => [
                agent.agent,
                scaled(agent, "seconds", duration),
                scaled(agent, "tokens", count),
                scaled(agent, "cost", (cost) => (cost ? dollars(cost) : "–")),
                agent.success !== null &&
                  cell(
                    Math.abs(agent.success - 0.5) + 0.2,
                    percent(agent.success),
                    agent.success < 0.5 ? "bad" : "good",
                  ),
              ])}
            />
          ) : (
            <Empty title="No model or tool was called" />
          );
        }}
      </Loaded>
    </Card>
  );
}
