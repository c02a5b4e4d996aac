import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, http, ofRun, type Shape } from "../api/client";
import { count, plural } from "../format";
import { Card } from "../ui/layout";
import { Empty, Gradually, Loaded, Status, toneOf } from "../ui/states";
import { Calls, Text } from "../ui/text";
import { Tests } from "./Overview";

type Attempt = Shape<"Attempt">;
const outcomeOf = (attempt: Attempt) => attempt.outcome.replace(/^scored.*/, "scored").split(/ \(|:/)[0];

export function Swarm({ id }: { id: string }) {
  return (
    <Loaded of={api.useQuery("get", "/api/runs/{run_id}/attempts", ofRun(id))}>
      {(all) =>
        all.length ? (
          <Gradually items={[...Map.groupBy(all, (each) => each.swarm)].reverse()} step={4}>
            {(swarms) => swarms.map(([name, attempts]) => <Attempts key={name} {...{ id, attempts }} />)}
          </Gradually>
        ) : (
          <Empty title="No swarm has run">Attempts appear here as they start.</Empty>
        )
      }
    </Loaded>
  );
}

function Attempts({ id, attempts }: { id: string; attempts: Attempt[] }) {
  const [only, setOnly] = useState("");
  const [first, winner] = [attempts[0], attempts.find((each) => each.won_because)];
  const groups = Map.groupBy(attempts, outcomeOf);
  const shown = (groups.get(only) ?? attempts).toSorted((a, b) => +(b === winner) - +(a === winner));
  const name = first.task && first.task !== "task" ? `Task ${first.task}` : first.swarm.split(":")[0];
  const filter = (
    <select aria-label={`Outcomes shown of ${name}`} value={only} onChange={(event) => setOnly(event.target.value)}>
      <option value="">All outcomes</option>
      {[...groups].map(([outcome, some]) => (
        <option key={outcome} value={outcome}>
          {outcome} ({count(some.length)})
        </option>
      ))}
    </select>
  );
  return (
    <Card title={`${name}: ${plural(attempts.length, "attempt")}`} aside={filter}>
      <div className="dots" aria-hidden>
        {attempts.slice(0, 2000).map((each) => (
          <i key={each.id} className={each === winner ? "won" : toneOf(each.outcome)} />
        ))}
      </div>
      {winner && (
        <p className="notice good">
          Attempt {winner.number} won, because {winner.won_because}.
        </p>
      )}
      <Gradually items={shown} step={6}>
        {(some) => (
          <div className="attempts">
            {[...Map.groupBy(some, (_, at) => Math.floor(at / 48))].map(([at, attempts]) => (
              <Some key={at} {...{ id, attempts }} />
            ))}
          </div>
        )}
      </Gradually>
    </Card>
  );
}

function Some({ id, attempts }: { id: string; attempts: Attempt[] }) {
  // Keyed by how far they have come, and so not loaded again at each event of the other attempts.
  const { data, error } = useQuery({
    queryKey: ["work", id, attempts],
    staleTime: Infinity,
    placeholderData: keepPreviousData,
    queryFn: async () => {
      const { data, error } = await http.GET("/api/runs/{run_id}/attempts/work", {
        params: { path: { run_id: id }, query: { attempt: attempts.map((each) => each.id) } },
      });
      return data ?? Promise.reject(error);
    },
  });
  return attempts.map((attempt) => (
    <Work key={attempt.id} attempt={attempt} work={{ data: data?.[attempt.id], error }} />
  ));
}

function Work({ attempt, work }: { attempt: Attempt; work: { data: Shape<"Work"> | undefined; error: unknown } }) {
  return (
    <article className={`attempt stack ${attempt.won_because ? "won" : ""}`}>
      <header className="row between">
        <h3>
          Attempt {attempt.number}{" "}
          <small>
            {attempt.agent}, {count(attempt.tokens)} tokens
          </small>
        </h3>
        <Status of={attempt.outcome.split(/ \(|:/)[0]} />
      </header>
      {attempt.approach && <p className="muted">{attempt.approach}</p>}
      <Loaded of={work}>
        {({ tests, diff, calls }) => (
          <>
            {tests ? <Tests of={tests} /> : /[(:]/.test(attempt.outcome) && <p className="muted">{attempt.outcome}</p>}
            {diff ? (
              <Text>{diff}</Text>
            ) : (
              calls
                .filter((call) => call.kind === "model" && call.result)
                .slice(-1)
                .map((call) => <Text key={call.key}>{String(call.result)}</Text>)
            )}
            {calls.length > 0 && (
              <details>
                <summary>{plural(calls.length, "call")}</summary>
                <Calls calls={calls} />
              </details>
            )}
          </>
        )}
      </Loaded>
    </article>
  );
}
