import { useState } from "react";
import { api, ofRun, type Shape } from "../api/client";
import { words } from "../format";
import { submitted } from "../ui/forms";
import { Card } from "../ui/layout";
import { Empty, Failure, Loaded } from "../ui/states";
import { DEVICES, Frame } from "./Frame";

const THUMBNAIL = { width: 1280, height: 1500, safe: [0, 0] as [number, number], kind: "thumbnail" };

export function Design({ run }: { run: Shape<"Run"> }) {
  return (
    <Loaded of={api.useQuery("get", "/api/runs/{run_id}/design", ofRun(run.run_id))}>
      {(design) =>
        design ? (
          <Canvas run={run} design={design} />
        ) : (
          <Empty title="The pages are being written">The sitemap and its variants appear here.</Empty>
        )
      }
    </Loaded>
  );
}

function Canvas({ run, design }: { run: Shape<"Run">; design: Shape<"Staged"> }) {
  const { name, tagline, routes } = design.site;
  const [chosen, choose] = useState("");
  const [picks, setPicks] = useState<Record<string, number>>({});
  const [device, setDevice] = useState("Desktop");
  const page = routes.find(({ id }) => id === chosen) ?? routes[0];
  const picked = (id: string) => new Map(Object.entries(picks)).get(id) ?? design.pages[id].picked;
  const gate = run.status === "waiting" ? run.gates[0] : undefined;
  const devices = (
    <div className="row" role="group" aria-label="Device">
      {Object.keys(DEVICES).map((each) => (
        <button key={each} aria-pressed={each === device} onClick={() => setDevice(each)}>
          {each}
        </button>
      ))}
    </div>
  );
  return (
    <>
      {gate && (
        <Answer
          key={gate.id}
          id={run.run_id}
          gate={gate.id}
          remark={run.remark}
          picks={routes
            .filter(({ id }) => Object.hasOwn(picks, id))
            .map(({ id }) => `${id}=${picks[id] + 1}`)
            .join(", ")}
        />
      )}
      <Card
        title="Sitemap"
        aside={
          <small>
            <b>{name}</b> {tagline}
          </small>
        }
      >
        <div className="sitemap" role="group" aria-label="Page">
          {routes.map(({ id, title }) => (
            <button key={id} aria-pressed={id === page.id} onClick={() => choose(id)}>
              <b>{title}</b>
              <small>{Object.keys(design.pages[id].content).join(", ")}</small>
            </button>
          ))}
        </div>
      </Card>
      <Card title={`Variants of ${page.title}`}>
        <div className="variants" role="radiogroup" aria-label="Variant">
          {design.pages[page.id].variants.map((variant, at) => (
            <label key={at}>
              <span className="check">
                <input
                  type="radio"
                  name="variant"
                  checked={picked(page.id) === at}
                  onChange={() => setPicks({ ...picks, [page.id]: at })}
                />{" "}
                {words(variant.name)}
              </span>
              <Frame
                inert
                title={variant.name}
                device={THUMBNAIL}
                scene={{ design, page: page.id, picks: { [page.id]: at } }}
              />
            </label>
          ))}
        </div>
      </Card>
      <Card title="Prototype" aside={devices}>
        <Frame title="Prototype" device={DEVICES[device]} scene={{ design, page: page.id, picks }} />
      </Card>
    </>
  );
}

function Answer({ id, gate, picks, remark }: { id: string; gate: string; picks: string; remark?: string | null }) {
  const answer = api.useMutation("post", "/api/runs/{run_id}/gates/{gate}");
  const send = (approved: boolean, comment: string) =>
    answer.mutate({ params: { path: { run_id: id, gate } }, body: { approved, comment } });
  return (
    <Card
      title="Pick a variant of each page, or ask for a change"
      className="gate"
      aside={
        <button className="primary" disabled={answer.isPending} onClick={() => send(true, picks)}>
          Build these
        </button>
      }
    >
      {remark && <p className="notice wary">{remark}</p>}
      <form className="track" onSubmit={submitted(({ change }) => send(false, change))}>
        <input name="change" aria-label="A change" placeholder="Dark, with serif headings" required pattern=".*\S.*" />
        <button disabled={answer.isPending}>Ask for it</button>
      </form>
      <Failure error={answer.error} />
    </Card>
  );
}
