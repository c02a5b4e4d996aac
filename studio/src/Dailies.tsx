import { Link } from "wouter";
import { api, type Shape } from "./api/client";
import { basename, count, duration, kindOf, moment, percent, plural, titleOf } from "./format";
import { Heatmap } from "./runs/Trace";
import { Card, Page, Table } from "./ui/layout";
import { Empty, Loaded, Status } from "./ui/states";

export function Dailies() {
  const heat = api.useQuery("get", "/api/heat");
  return (
    <Page title="Dailies">
      <Loaded of={api.useQuery("get", "/api/dailies", {}, { refetchInterval: 5000 })}>
        {({ days, trends }) =>
          days.length ? (
            <>
              <div className="pair">
                {trends.map((trend) => (
                  <Trend key={trend.suite} {...trend} />
                ))}
                {!trends.length && (
                  <Card title="Evals">
                    <Empty title="No eval has run">
                      Trends and gates appear after <code>nova eval SUITE</code>.
                    </Empty>
                  </Card>
                )}
                <Heatmap title="Agents in the last 20 runs" of={heat} />
              </div>
              {days.map((day) => (
                <Day key={day.day} {...day} />
              ))}
            </>
          ) : (
            <Empty title="Nothing to score yet">
              Every run appears here. <Link href="/runs">Start one</Link>.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Day({ day, score, runs }: Shape<"Day">) {
  const title = new Date(`${day}T12:00`).toLocaleDateString(undefined, { dateStyle: "full" });
  return (
    <Card
      title={title}
      aside={
        <small>
          {plural(runs.length, "run")}
          {score !== null && `, ${percent(score)} on average`}
        </small>
      }
    >
      <Table
        label={title}
        columns={["Run", "Status", "#Score", "~Kind", "~#Tokens", "~#Time"]}
        rows={runs.map((run) => [
          <Link className="title" href={`/runs/${run.run_id}`}>
            {titleOf(run)}
          </Link>,
          <Status of={run.status} />,
          run.score === null ? "–" : percent(run.score),
          kindOf(run.workflow),
          count(run.tokens),
          duration(run.seconds),
        ])}
      />
    </Card>
  );
}

function Trend({ suite, runs }: Shape<"Trend">) {
  const latest = runs.at(-1)!;
  const x = (at: number) => (runs.length > 1 ? 48 + (at * 340) / (runs.length - 1) : 218);
  const y = (score: number) => 110 - score * 100;
  return (
    <Card title={basename(suite)} aside={<Status of={latest.status} />}>
      <svg
        className="trend"
        viewBox="0 0 400 120"
        role="img"
        aria-label={`Scores, the oldest first: ${runs.map((run) => percent(run.score!)).join(", ")}`}
      >
        {[0, 0.5, 1].map((score) => (
          <g key={score}>
            <text x={30} y={y(score) + 3}>
              {percent(score)}
            </text>
            <line className="rule" x1={38} x2={398} y1={y(score)} y2={y(score)} />
          </g>
        ))}
        <polyline points={runs.map((run, at) => `${x(at)},${y(run.score!)}`).join(" ")} />
        {runs.map((run, at) => (
          <g key={run.run_id} className={run.failures.length ? "bad" : ""}>
            <title>{`${moment(run.started)}: ${percent(run.score!)}`}</title>
            <line x1={x(at)} x2={x(at)} y1={y(run.interval![0])} y2={y(run.interval![1])} />
            <circle cx={x(at)} cy={y(run.score!)} r={4} />
          </g>
        ))}
      </svg>
      {latest.failures.map((failure) => (
        <p key={failure} className="notice bad">
          {failure}
        </p>
      ))}
      <Link href={`/runs/${latest.run_id}`}>The latest scored {percent(latest.score!)}</Link>
    </Card>
  );
}
