import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Shape } from "../api/client";
import { count, percent, words } from "../format";
import { RunGraph } from "../graph/RunGraph";
import { Card, Facts, Table } from "../ui/layout";
import { Gradually } from "../ui/states";
import { Text, Value } from "../ui/text";
import { Debates } from "./Debates";
import { Log, type Event } from "./Events";
import type { Shown } from "./Run";

export function Overview({ run, reel, events, children }: Shown & { events: Event[]; children: ReactNode }) {
  return (
    <div className="beside-graph">
      <div className="stack">
        {children}
        {run.diff && !run.gates.some((gate) => gate.details.includes("\n+++ ")) && <Change run={run} diff={run.diff} />}
        {run.check && (
          <Card title={`Checked ${run.check.pages.length} pages in a browser`}>
            {run.check.problems.length ? (
              <Table
                label="Problems"
                columns={["Page", "Rule", "Problem"]}
                rows={run.check.problems.map((each) => [each.page, each.rule, each.message])}
              />
            ) : (
              <p>No problems were found.</p>
            )}
          </Card>
        )}
        {run.answer && (
          <Card title="Answer">
            <Text>{run.answer}</Text>
          </Card>
        )}
        {"decision" in run && <Debates id={run.run_id} />}
        {run.cases && <Cases cases={run.cases} score={run.score!} />}
        {reel.state && (
          <Card title="State">
            <Value of={reel.state} />
          </Card>
        )}
        <Card title="Latest events" aside={<Link href={`/runs/${run.run_id}/events`}>All events</Link>}>
          <Log events={events.slice(-6)} />
        </Card>
      </div>
      <RunGraph outline={reel.outline} at={reel} status={run.status} />
    </div>
  );
}

function Change({ run, diff }: { run: Shape<"Run">; diff: string }) {
  return (
    <Card title={run.branch ? "The verified change" : "The best change so far"}>
      <Facts
        of={{
          Evidence: run.evidence && words(run.evidence),
          Branch: run.branch && <code>{run.branch}</code>,
          "To apply it": run.branch && <code>nova apply {run.run_id}</code>,
        }}
      />
      {run.tests && <Tests of={run.tests} />}
      <Text>{diff}</Text>
      {run.chosen_because && <p className="muted">Chosen because {run.chosen_because}.</p>}
    </Card>
  );
}

export function Tests({ of }: { of: Shape<"Verdict"> }) {
  const groups = {
    good: { Fixed: of.fixed },
    bad: { "Not fixed": of.unfixed, Broken: of.regressed, Problems: of.problems },
    wary: { Flaky: of.flaky, "Still failing": of.still_failing },
  };
  const lists = Object.entries(groups).flatMap(([tone, named]) =>
    Object.entries(named).flatMap(([name, tests]) => (tests?.length ? [{ tone, name, tests }] : [])),
  );
  return (
    <div className="row">
      <span className="status quiet">Passing: {count(of.passed ?? 0)}</span>
      {lists.map(({ tone, name, tests }) => (
        <span key={name} className={`status ${tone}`}>
          {name}: {count(tests.length)}
        </span>
      ))}
      {lists.length > 0 && (
        <details className="options">
          <summary>Which</summary>
          <Value of={Object.fromEntries(lists.map(({ name, tests }) => [name, tests.join("\n")]))} />
        </details>
      )}
    </div>
  );
}

function Cases({ cases, score }: { cases: Shape<"Case">[]; score: number }) {
  return (
    <Card title={`Scored ${percent(score)}`}>
      <Gradually items={cases.toSorted((a, b) => a.score - b.score)} step={50}>
        {(shown) => (
          <Table
            label="Cases"
            columns={["Case", "#Score", "#Baseline", "Why"]}
            rows={shown.map((each) => [
              each.id,
              percent(each.score),
              each.baseline == null ? "" : percent(each.baseline),
              each.reason,
            ])}
          />
        )}
      </Gradually>
    </Card>
  );
}
