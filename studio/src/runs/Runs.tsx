import { useState } from "react";
import { Link, useLocation } from "wouter";
import { api, useProject, type Shape } from "../api/client";
import { count, duration, kindOf, moment, titleOf } from "../format";
import { Ask, Field, submitted, type Entries } from "../ui/forms";
import { Card, Page, Table } from "../ui/layout";
import { Empty, Failure, Loaded, Status } from "../ui/states";

export const tokensOf = (run: Shape<"Listed">) => (run.tokens ? run.tokens.input + run.tokens.output : 0);

export function useStart() {
  const navigate = useLocation()[1];
  return api.useMutation("post", "/api/runs", { onSuccess: (run) => navigate(`/runs/${run.run_id}`) });
}

export function Runs() {
  const [cursors, setCursors] = useState([""]);
  const runs = api.useQuery(
    "get",
    "/api/runs",
    { params: { query: { cursor: cursors.at(-1) } } },
    { refetchInterval: 2000 },
  );
  return (
    <Page
      title="Runs"
      actions={
        <>
          <NewDesign />
          <NewDebate />
        </>
      }
    >
      <NewBuild />
      <Card title="Latest">
        <Loaded of={runs}>
          {({ items, next }) =>
            items.length ? (
              <>
                <Table
                  label="Runs"
                  columns={["Run", "Status", "~Kind", "~#Tokens", "~#Time", "~#Started"]}
                  rows={items.map((run) => [
                    <Link className="title" href={`/runs/${run.run_id}`}>
                      {titleOf(run) || run.run_id}
                    </Link>,
                    <Status of={run.status} />,
                    kindOf(run.workflow),
                    count(tokensOf(run)),
                    duration(run.seconds ?? 0),
                    run.started && moment(run.started),
                  ])}
                />
                <div className="row end">
                  {cursors.length > 1 && <button onClick={() => setCursors(cursors.slice(0, -1))}>Newer</button>}
                  {next && <button onClick={() => setCursors([...cursors, next])}>Older</button>}
                </div>
              </>
            ) : (
              <Empty title="No runs yet">
                Start a build above, <Link href="/workflows">draw a workflow</Link>, or see{" "}
                <a href="/welcome">what nova-ray does</a>.
              </Empty>
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}

function NewBuild() {
  const [project, start] = [useProject(), useStart()];
  function build({ request, model, test, budget, attempts, yes }: Entries) {
    const options = { model: model || null, test: test || null, budget: +budget || null, attempts: +attempts || null };
    start.mutate({ body: { kind: "build", project, request, yes: !!yes, ...options } });
  }
  return (
    <form className="card" onSubmit={submitted(build)}>
      <Field label="What should change?">
        <textarea name="request" required rows={2} placeholder="Make parse_date accept ISO weeks" />
      </Field>
      <div className="row between">
        <details className="options">
          <summary>Options</summary>
          <div className="grid">
            <Field label="Model">
              <input name="model" placeholder="From your settings" />
            </Field>
            <Field label="Test command">
              <input name="test" placeholder="Found for you" />
            </Field>
            <Field label="Budget in tokens">
              <input name="budget" type="number" min={1} />
            </Field>
            <Field label="Attempts">
              <input name="attempts" type="number" min={1} />
            </Field>
          </div>
          <label className="check">
            <input type="checkbox" name="yes" /> Approve the plan and the shipping for me
          </label>
        </details>
        <button className="primary" disabled={start.isPending}>
          {start.isPending ? "Starting…" : "Start build"}
        </button>
      </div>
      <Failure error={start.error} />
    </form>
  );
}

function NewDebate() {
  const [project, start] = [useProject(), useStart()];
  const debate = ({ question, options }: Entries) =>
    start.mutateAsync({ body: { kind: "debate", project, question, options: options.match(/\S.*/g) ?? [] } });
  return (
    <Ask label="New debate" confirm="Start debate" act={debate}>
      <Field label="Question">
        <textarea name="question" required />
      </Field>
      <Field label="Options" hint="One to a line. With none, agents answer freely.">
        <textarea name="options" />
      </Field>
    </Ask>
  );
}

function NewDesign() {
  const [project, start] = [useProject(), useStart()];
  const design = ({ request, out, install }: Entries) =>
    start.mutateAsync({ body: { kind: "design", project, request, out, install: !!install } });
  return (
    <Ask label="New design" confirm="Start design" act={design}>
      <Field label="What to design">
        <textarea name="request" required placeholder="A calm fitness dashboard" />
      </Field>
      <Field label="Folder" hint="A new one, in this project.">
        <input name="out" required />
      </Field>
      <label className="check">
        <input type="checkbox" name="install" defaultChecked /> Fetch its packages with npm, build it and check it
      </label>
    </Ask>
  );
}
