import { useState } from "react";
import { Link } from "wouter";
import { api, inProject, useProject, type Shape } from "../api/client";
import { count, dollars, words } from "../format";
import { Card, Table } from "../ui/layout";
import { Empty, Loaded } from "../ui/states";

const GROUPS = ["day", "run", "agent", "model"] as const;

export function Budgets() {
  const [project, [by, setBy]] = [useProject(), useState<(typeof GROUPS)[number]>("day")];
  const choice = (
    <select aria-label="Group by" value={by} onChange={(event) => setBy(event.target.value as typeof by)}>
      {GROUPS.map((group) => (
        <option key={group} value={group}>
          By {group}
        </option>
      ))}
    </select>
  );
  return (
    <>
      <Loaded of={api.useQuery("get", "/api/budgets", inProject(project), { refetchInterval: 5000 })}>
        {({ run, daily, monthly }) => (
          <div className="grid">
            <Cap title="Today" of={daily} />
            <Cap title="This month" of={monthly} />
            <Card title="Cap on each run">
              <p className="figure">
                {count(run.max_tokens!)} <small>tokens</small>
              </p>
              <small>{run.max_cost ? `${dollars(run.max_cost)} at most` : "No cap in dollars"}</small>
            </Card>
          </div>
        )}
      </Loaded>
      <Card title="Spend" aside={choice}>
        <Loaded of={api.useQuery("get", "/api/budgets/spend", inProject(project, { by }))}>
          {({ items }) =>
            items.length ? (
              <Table
                label="Spend"
                columns={[words(by), "~#Calls", "#Input", "#Output", "#Cost"]}
                rows={items.map((row) => [
                  by === "run" ? <Link href={`/runs/${row.run}`}>{String(row.run)}</Link> : String(row[by] || "–"),
                  count(row.calls),
                  count(row.input),
                  count(row.output),
                  row.unpriced_tokens && !row.cost ? "Not priced" : dollars(row.cost),
                ])}
              />
            ) : (
              <Empty title="Nothing is spent in this project" />
            )
          }
        </Loaded>
      </Card>
    </>
  );
}

function Cap({ title, of: { tokens = 0, cost = 0, max_tokens, max_cost } }: { title: string; of: Shape<"Cap"> }) {
  const used = Math.max(max_tokens ? tokens / max_tokens : 0, max_cost ? cost / max_cost : 0);
  return (
    <Card title={title}>
      <p className="figure">
        {count(tokens)} <small>{max_tokens ? `of ${count(max_tokens)} tokens` : "tokens"}</small>
      </p>
      {(max_tokens || max_cost) && <progress aria-label={`${title}, against the cap`} value={used} />}
      <small>
        {dollars(cost)}
        {max_cost ? ` of ${dollars(max_cost)}` : max_tokens ? "" : ", with no cap"}
      </small>
    </Card>
  );
}
