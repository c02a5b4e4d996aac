import { api, inProject, useProject } from "../api/client";
import { count, duration, words } from "../format";
import { Card, Table } from "../ui/layout";
import { Empty, Loaded } from "../ui/states";
import { Text } from "../ui/text";

export function Sandboxes() {
  return (
    <Loaded of={api.useQuery("get", "/api/sandboxes", inProject(useProject()), { refetchInterval: 3000 })}>
      {({ tiers, policies, approvals }) => (
        <>
          <Card title="Usage" aside={<small>Since the start, or the last halt</small>}>
            {Object.keys(tiers).length ? (
              <Table
                label="Usage"
                columns={["Tier", "#Running", "#Jobs", "#Time", "Limits reached"]}
                rows={Object.entries(tiers).map(([tier, usage]) => [
                  tier,
                  usage.running,
                  count(usage.jobs ?? 0),
                  duration(usage.seconds ?? 0),
                  Object.entries(usage.limits ?? {})
                    .map(([limit, jobs]) => `${limit} ×${jobs}`)
                    .join(", ") || "None",
                ])}
              />
            ) : (
              <Empty title="No sandbox has run yet" />
            )}
          </Card>
          <Card title="Policy">
            {Object.entries(policies).map(([name, source]) => (
              <details key={name}>
                <summary>
                  <code>{name}</code>
                </summary>
                <Text>{source}</Text>
              </details>
            ))}
            <Table
              label="Approvals"
              columns={["Action", "Approval"]}
              rows={Object.entries(approvals).map(([action, by]) => [<code>{action}</code>, words(by)])}
            />
          </Card>
        </>
      )}
    </Loaded>
  );
}
