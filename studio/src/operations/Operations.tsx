import { api } from "../api/client";
import { Page, Tabs } from "../ui/layout";
import { Agents } from "./Agents";
import { Audit } from "./Audit";
import { Budgets } from "./Budgets";
import { KillSwitch } from "./KillSwitch";
import { Memory, Taste } from "./Memory";
import { Sync } from "./Sync";
import { Sandboxes } from "./Sandboxes";

const TABS = {
  "": "Agents",
  sandboxes: "Sandboxes",
  budgets: "Budgets",
  memory: "Memory",
  taste: "Taste Vault",
  sync: "Sync",
  audit: "Audit trail",
};
const PANELS = { sandboxes: Sandboxes, budgets: Budgets, memory: Memory, taste: Taste, sync: Sync, audit: Audit };

export function Operations({ tab }: { tab?: string }) {
  const dashboard = api.useQuery("get", "/api/site").data?.dashboard;
  const Panel = PANELS[tab as keyof typeof PANELS] ?? Agents;
  const link = dashboard && (
    <a className="button" href={dashboard} target="_blank" rel="noreferrer">
      Ray dashboard ↗
    </a>
  );
  return (
    <Page
      title="Operations"
      actions={
        <>
          {link}
          <KillSwitch />
        </>
      }
    >
      <Tabs label="Parts of operations" base="/operations" tabs={TABS} />
      <Panel />
    </Page>
  );
}
