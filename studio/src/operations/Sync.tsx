import { api } from "../api/client";
import { count, moment, words } from "../format";
import { Card, Facts, Table } from "../ui/layout";
import { Empty, Loaded, Status } from "../ui/states";

export function Sync() {
  return (
    <Loaded of={api.useQuery("get", "/api/sync", {}, { refetchInterval: 2000 })}>
      {({ state, device, peers, logs, shares }) =>
        peers.length ? (
          <>
            <Card title="Devices" aside={<Status of={state} />}>
              <Facts of={{ "This device": device, Shared: Object.keys(shares).join(", ") || "No memories" }} />
              <Table
                label="Devices"
                columns={["Device", "State", "~Id", "#Last seen"]}
                rows={peers.map((peer) => [
                  peer.name,
                  <Status of={peer.state} />,
                  <code>{peer.id.slice(0, 8)}</code>,
                  peer.seen ? moment(peer.seen * 1000) : "Only through others",
                ])}
              />
            </Card>
            <Card title="Logs">
              <Table
                label="Logs"
                columns={["Written by", "Holds", "#Entries"]}
                rows={logs.map((log) => [log.device, words(log.topic), count(log.entries)])}
              />
            </Card>
          </>
        ) : (
          <Empty title="Sync is off">
            To share your memory and rules with another device, run <code>nova sync invite</code>.
          </Empty>
        )
      }
    </Loaded>
  );
}
