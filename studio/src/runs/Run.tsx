import { Link } from "wouter";
import { api, ofRun, type Shape } from "../api/client";
import { Design } from "../design/Design";
import { count, dollars, duration, kindOf, titleOf } from "../format";
import { Ask, Field } from "../ui/forms";
import { Facts, Page, Tabs } from "../ui/layout";
import { Failure, Loaded, Status, toneOf } from "../ui/states";
import { Compare } from "./Compare";
import { Debates } from "./Debates";
import { Events, useLive } from "./Events";
import { Gate } from "./Gate";
import { Overview } from "./Overview";
import { Reel } from "./Reel";
import { tokensOf } from "./Runs";
import { Swarm } from "./Swarm";
import { Trace } from "./Trace";

const TABS = {
  "": "Overview",
  reel: "Reel",
  swarm: "Swarm",
  debate: "Debate",
  trace: "Trace",
  compare: "Compare",
  events: "Events",
};
const RESUMABLE = ["paused", "interrupted", "failed", "halted"];

export interface Shown {
  run: Shape<"Run">;
  reel: Shape<"Reel">;
}
interface Place {
  tab?: string;
  detail?: string;
}

export function Run({ id, ...place }: Place & { id: string }) {
  const run = api.useQuery("get", "/api/runs/{run_id}", ofRun(id));
  const reel = api.useQuery("get", "/api/runs/{run_id}/reel", ofRun(id));
  const data = run.data && reel.data && { run: run.data, reel: reel.data };
  const above = (
    <>
      <Link href="/runs">Runs</Link> / {run.data && kindOf(run.data.workflow)} <code>{id}</code>
    </>
  );
  return (
    <Page title={run.data ? titleOf(run.data) : "Run"} above={above} actions={run.data && <Actions run={run.data} />}>
      <Loaded of={{ data, error: run.error ?? reel.error }}>{(shown) => <Body {...shown} {...place} />}</Loaded>
    </Page>
  );
}

function Body({ run, reel, tab = "", detail }: Shown & Place) {
  const [id, live] = [run.run_id, useLive(run.run_id, reel.events, run.status)];
  const isDesign = kindOf(run.workflow) === "design";
  const notices = [run.gates.length ? "" : run.reason, run.waiting, run.not_done, ...run.alerts].filter(Boolean);
  return (
    <>
      <Facts
        of={{
          Status: (
            <span role="status">
              <Status of={run.status} />
            </span>
          ),
          Tokens: (
            <>
              {count(tokensOf(run))} <small>of {count(run.budget)}</small>
            </>
          ),
          Cost: !!run.cost && dollars(run.cost),
          Time: duration(run.seconds ?? 0),
          Model: run.model_calls > 0 && run.model,
          Folder: run.out && <code>{run.out}</code>,
          "Forked from": run.parent && <Link href={`/runs/${run.parent}`}>{run.parent}</Link>,
        }}
      />
      {notices.map((text) => (
        <p key={text} className={`notice ${toneOf(run.status)}`}>
          {text}
        </p>
      ))}
      <Tabs label="Views of the run" base={`/runs/${id}`} tabs={isDesign ? { ...TABS, "": "Canvas" } : TABS} />
      {tab && run.gates.length > 0 && (
        <p className="notice wary">
          This run waits for you. <Link href={`/runs/${id}`}>Go to the gate</Link>
        </p>
      )}
      {tab === "" && isDesign && <Design run={run} />}
      {tab === "" && (
        <Overview {...{ run, reel }} events={live.events}>
          {run.status === "waiting" && !isDesign && run.gates.map((gate) => <Gate key={gate.id} id={id} gate={gate} />)}
        </Overview>
      )}
      {tab === "reel" && <Reel {...{ run, reel }} start={Number(detail)} />}
      {tab === "swarm" && <Swarm id={id} />}
      {tab === "debate" && <Debates id={id} />}
      {tab === "trace" && <Trace id={id} />}
      {tab === "compare" && <Compare run={run} other={detail ?? run.parent ?? ""} />}
      {tab === "events" && <Events {...live} />}
    </>
  );
}

function Actions({ run }: { run: Shape<"Run"> }) {
  const resume = api.useMutation("post", "/api/runs/{run_id}/resume");
  const cancel = api.useMutation("post", "/api/runs/{run_id}/cancel");
  const [here, isStalled] = [ofRun(run.run_id), RESUMABLE.includes(run.status)];
  return (
    <>
      {isStalled && <Failure error={resume.error} />}
      {isStalled && (
        <button className="primary" disabled={resume.isPending} onClick={() => resume.mutate(here)}>
          Resume
        </button>
      )}
      {run.status === "out_of_budget" && (
        <Ask
          label="Top up"
          tone="primary"
          title="Top up the budget"
          confirm="Top up and go on"
          act={({ budget, cost }) =>
            resume.mutateAsync({ ...here, body: { budget: +budget, max_cost: +cost || null } })
          }
        >
          <Field label="New total in tokens" hint={`${count(tokensOf(run))} are spent. Nothing is paid for twice.`}>
            <input name="budget" type="number" min={1} required defaultValue={run.budget * 2} />
          </Field>
          {run.max_cost != null && (
            <Field label="New total in US dollars">
              <input name="cost" type="number" step="any" defaultValue={run.max_cost} />
            </Field>
          )}
        </Ask>
      )}
      {(isStalled || ["running", "waiting", "out_of_budget"].includes(run.status)) && (
        <Ask label="Cancel run" tone="danger" title="Cancel this run?" act={() => cancel.mutateAsync(here)}>
          <p>It stops for good. Its steps stay readable, and you can still fork it.</p>
        </Ask>
      )}
    </>
  );
}
