import { Link } from "wouter";
import { api, inProject, useProject, type Shape } from "../api/client";
import { count } from "../format";
import { Card, Table } from "../ui/layout";
import { Empty, Loaded, Status } from "../ui/states";
import { useStatus } from "./KillSwitch";

const LEVELS = ["Level 0: intent and learning", "Level 1: orchestration", "Level 2: team leads", "Level 3: workers"];

export function Agents() {
  const agents = api.useQuery("get", "/api/agents", inProject(useProject(), { limit: 1000 }));
  const hearts = Map.groupBy(useStatus().data?.agents ?? [], (heart) => heart.name.replace(/-\d+$/, ""));
  return (
    <>
      <Card title="The team">
        <Loaded of={agents}>
          {({ items }) => {
            const visitors = [...hearts].filter(([name]) => !items.some((agent) => agent.name === name));
            const all = [
              ...items,
              ...visitors.map(([name, [{ level }]]) => ({ name, level, role: "Defined by a workflow", record: null })),
            ];
            return LEVELS.map((title, level) => (
              <div key={title} className="stack tight">
                <h3>{title}</h3>
                <div className="grid">
                  {all
                    .filter((agent) => agent.level === level)
                    .map((agent) => (
                      <Agent key={agent.name} agent={agent} hearts={hearts.get(agent.name)} />
                    ))}
                </div>
              </div>
            ));
          }}
        </Loaded>
      </Card>
      <Card title="Message flow" aside={<small>In the last 20 runs</small>}>
        <Loaded of={api.useQuery("get", "/api/flows", {}, { refetchInterval: 5000 })}>
          {(flows) =>
            flows.length ? (
              <Table
                label="Message flow"
                columns={["From", "To", "What", "~Share", "#Count"]}
                rows={flows.map((flow) => [
                  flow.sender,
                  `→ ${flow.receiver}`,
                  flow.kind === "work" ? "Calls made for it" : flow.kind,
                  <progress aria-label="Against the busiest" value={flow.count} max={flows[0].count} />,
                  count(flow.count),
                ])}
              />
            ) : (
              <Empty title="No agent has passed anything on yet" />
            )
          }
        </Loaded>
      </Card>
    </>
  );
}

function Agent({
  agent,
  hearts = [],
}: {
  agent: Pick<Shape<"Member">, "name" | "role" | "record">;
  hearts?: Shape<"Heartbeat">[];
}) {
  const heart = hearts.find((each) => each.status !== "idle") ?? hearts[0];
  const run = heart?.work[0]?.split(" ")[0];
  return (
    <div className="tile">
      <div className="row between">
        <b>{agent.name}</b>
        {heart ? <Status of={heart.status} /> : <small>Not started</small>}
      </div>
      <p className="muted">{agent.role}</p>
      {agent.record && (
        <small>
          {agent.record.verified} of {agent.record.tries} attempts verified
        </small>
      )}
      {run && <Link href={`/runs/${run}`}>Working on {run}</Link>}
    </div>
  );
}
