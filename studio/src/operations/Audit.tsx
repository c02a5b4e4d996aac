import { useState } from "react";
import { Link } from "wouter";
import { api } from "../api/client";
import { moment, words } from "../format";
import { Card, Table } from "../ui/layout";
import { Empty, Loaded, Status } from "../ui/states";

const CHOICES = {
  kind: ["run", "decision", "approval", "denial", "tool", "spend", "alert"],
  severity: ["info", "warning", "critical"],
};
const ROWS = 50;

export function Audit() {
  const [query, setQuery] = useState({ limit: ROWS, cursor: 0 });
  const filters = Object.entries(CHOICES).map(([name, values]) => (
    <select
      key={name}
      aria-label={words(name)}
      onChange={(event) => setQuery({ ...query, cursor: 0, [name]: event.target.value || undefined })}
    >
      <option value="">Any {name}</option>
      {values.map((value) => (
        <option key={value}>{value}</option>
      ))}
    </select>
  ));
  return (
    <Card title="Audit trail" aside={<div className="row">{filters}</div>}>
      <Loaded of={api.useQuery("get", "/api/audit", { params: { query } })}>
        {({ items, next }) =>
          items.length ? (
            <>
              <Table
                label="Events"
                columns={["What", "Who", "~Kind", "~Severity", "Run", "~#When"]}
                rows={items.map((event) => [
                  <span className="title">
                    {event.what} <small>{event.details}</small>
                  </span>,
                  event.actor,
                  event.kind,
                  <Status of={event.severity} />,
                  event.actor !== "sync" && <Link href={`/runs/${event.run}`}>{event.run}</Link>,
                  moment(event.time / 1000),
                ])}
              />
              <div className="row end">
                {query.cursor > 0 && (
                  <button onClick={() => setQuery({ ...query, cursor: query.cursor - ROWS })}>Newer</button>
                )}
                {next && <button onClick={() => setQuery({ ...query, cursor: +next })}>Older</button>}
              </div>
            </>
          ) : (
            <Empty title="No such event" />
          )
        }
      </Loaded>
    </Card>
  );
}
