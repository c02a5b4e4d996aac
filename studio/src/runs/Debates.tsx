import { api, ofRun, type Shape } from "../api/client";
import { Card } from "../ui/layout";
import { Empty, Loaded, Status } from "../ui/states";
import { Text } from "../ui/text";

const ROUNDS = { propose: "Each answers alone", revise: "They critique and revise", vote: "They vote" };

export function Debates({ id }: { id: string }) {
  return (
    <Loaded of={api.useQuery("get", "/api/runs/{run_id}/debates", ofRun(id))}>
      {(all) =>
        all.length ? (
          all.map((each, at) => <Debate key={at} {...each} />)
        ) : (
          <Empty title="No debate has ended in this run" />
        )
      }
    </Loaded>
  );
}

function Debate({ question, decision }: Shape<"Debate">) {
  const { answer, outcome, reason, votes = {}, dissent = [], rounds = [] } = decision;
  const total = Object.values(votes).reduce((sum, weight) => sum + weight, 0);
  return (
    <Card title={answer === null ? "Undecided" : `Decided: ${answer}`} aside={<Status of={outcome} />}>
      <Text>{question}</Text>
      {reason && <p className="muted">{reason}</p>}
      <h3>Votes</h3>
      {Object.entries(votes).map(([option, weight]) => (
        <label key={option} className="vote">
          <span>{option}</span>
          <progress value={weight} max={total} />
          <b>{weight}</b>
        </label>
      ))}
      {dissent.length > 0 && <Positions title="Dissent" positions={dissent} />}
      {rounds.map((round, at) => (
        <Positions key={at} title={`Round ${at + 1}. ${ROUNDS[round.kind]}`} positions={round.positions} />
      ))}
    </Card>
  );
}

function Positions({ title, positions }: { title: string; positions: Shape<"Position">[] }) {
  return (
    <>
      <h3>{title}</h3>
      <div className="grid">
        {positions.map(({ agent, answer, reason }) => (
          <div key={agent} className="tile">
            <small>{agent}</small>
            <b>{answer}</b>
            <p className="muted">{reason}</p>
          </div>
        ))}
      </div>
    </>
  );
}
