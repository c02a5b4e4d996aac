import { Link, useLocation } from "wouter";
import { api, ofRun, type Shape } from "../api/client";
import { count, duration, titleOf } from "../format";
import { Field } from "../ui/forms";
import { Card, Facts } from "../ui/layout";
import { Empty, Loaded, Status } from "../ui/states";
import { Value } from "../ui/text";
import { Returned } from "./Reel";
import { tokensOf } from "./Runs";

export function Compare({ run, other }: { run: Shape<"Run">; other: string }) {
  const navigate = useLocation()[1];
  const all = api.useQuery("get", "/api/runs", { params: { query: { limit: 200 } } }).data?.items ?? [];
  const alike = all.filter((each) => each.workflow === run.workflow && each.run_id !== run.run_id);
  return (
    <>
      <Field label="Compare with">
        <select
          value={other}
          onChange={(event) => navigate(`/runs/${run.run_id}/compare/${event.target.value}`, { replace: true })}
        >
          <option value="" disabled>
            Choose a run
          </option>
          {alike.map((each) => (
            <option key={each.run_id} value={each.run_id}>
              {each.run_id}: {titleOf(each).slice(0, 60)}
            </option>
          ))}
        </select>
      </Field>
      {other ? (
        <Sides ids={[run.run_id, other]} />
      ) : (
        <Empty title="Nothing to compare yet">Choose another run, or fork this one in the reel.</Empty>
      )}
    </>
  );
}

function Sides({ ids }: { ids: string[] }) {
  const found = api.useQuery("get", "/api/runs/{run_id}/comparison", {
    params: { path: { run_id: ids[0] }, query: { other: ids[1] } },
  });
  const sides = (of: Shape<"Difference">, Shown: (props: { value: unknown }) => React.ReactNode) => (
    <div className="pair">
      {of.sides.map((value, at) => (
        <div key={at} className="said">
          <small>{ids[at]}</small>
          <Shown value={value} />
        </div>
      ))}
    </div>
  );
  return (
    <>
      <div className="pair">
        {ids.map((id) => (
          <Side key={id} id={id} />
        ))}
      </div>
      <Loaded of={found}>
        {({ step, fields }) => (
          <>
            {step ? (
              <Card title={`They part at ${step.name}`}>{sides(step, Update)}</Card>
            ) : (
              <Empty title="Every step gave the same result" />
            )}
            {fields.map((field) => (
              <Card key={field.name} title={field.name}>
                {sides(field, Held)}
              </Card>
            ))}
          </>
        )}
      </Loaded>
    </>
  );
}

const Update = ({ value }: { value: unknown }) => <Returned updates={value} />;
const Held = ({ value }: { value: unknown }) => <Value of={value} />;

function Side({ id }: { id: string }) {
  return (
    <Card title={id} aside={<Link href={`/runs/${id}`}>Open</Link>}>
      <Loaded of={api.useQuery("get", "/api/runs/{run_id}", ofRun(id))}>
        {(run) => (
          <Facts
            of={{ Status: <Status of={run.status} />, Tokens: count(tokensOf(run)), Time: duration(run.seconds ?? 0) }}
          />
        )}
      </Loaded>
    </Card>
  );
}
