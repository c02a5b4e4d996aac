import { useEffect, useLayoutEffect, useState } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { api, key, Project } from "./api/client";
import { Dailies } from "./Dailies";
import { Editor } from "./editor/Editor";
import { Workflows } from "./editor/Workflows";
import { basename } from "./format";
import mark from "./mark.svg";
import { Halted } from "./operations/KillSwitch";
import { Operations } from "./operations/Operations";
import { Run } from "./runs/Run";
import { Runs } from "./runs/Runs";
import { Page } from "./ui/layout";
import { Boundary, Empty } from "./ui/states";

const SECTIONS = { runs: "Runs", workflows: "Workflows", dailies: "Dailies", operations: "Operations" };

function useStored(name: string) {
  const [value, set] = useState(localStorage.getItem(name) ?? "");
  return [value, (next: string) => (localStorage.setItem(name, next), set(next))] as const;
}

export function App({ refusal }: { refusal: string }) {
  const [locked, setLocked] = useState(!key());
  const [theme, setTheme] = useStored("nova.theme.1");
  useLayoutEffect(() => void (document.documentElement.dataset.theme = theme), [theme]);
  useEffect(() => {
    addEventListener("locked", () => setLocked(true));
    addEventListener("storage", () => key() && setLocked(false));
  }, []);
  if (!locked) return <Studio theme={theme} setTheme={setTheme} />;
  return (
    <main className="locked">
      <img src={mark} alt="" width={48} height={48} />
      <Page title="The studio needs a new link">
        <p>{refusal || "A link lets one browser in, for as long as the server runs."}</p>
        <pre>nova studio</pre>
        <a href="/welcome">About nova-ray</a>
      </Page>
    </main>
  );
}

function Studio({ theme, setTheme }: { theme: string; setTheme: (theme: string) => void }) {
  const [, section, subject, tab, detail] = useLocation()[0].split("/");
  const projects = api.useQuery("get", "/api/site").data?.projects ?? [];
  const [chosen, choose] = useStored("nova.project.1");
  const project = projects.slice(1).includes(chosen) ? chosen : "";
  return (
    <Project value={project}>
      <header className="side">
        <a className="brand" href="/welcome">
          <img src={mark} alt="" width={26} height={26} /> nova-ray
        </a>
        <nav aria-label="Sections">
          {Object.entries(SECTIONS).map(([path, name]) => (
            <Link key={path} href={`/${path}`} aria-current={(section || "runs") === path && "page"}>
              {name}
            </Link>
          ))}
        </nav>
        <div className="choices">
          <select aria-label="Project" value={project || projects[0]} onChange={(event) => choose(event.target.value)}>
            {projects.map((path) => (
              <option key={path} value={path}>
                {basename(path)}
              </option>
            ))}
          </select>
          <select aria-label="Theme" value={theme} onChange={(event) => setTheme(event.target.value)}>
            <option value="">System</option>
            <option value="light">Light</option>
            <option value="dark">Dark</option>
          </select>
        </div>
      </header>
      <main className="stack">
        <Halted />
        <Boundary key={`${project} ${section} ${section === "operations" || subject}`}>
          <Switch>
            <Route path="/runs/:id/*?">
              <Run id={subject} tab={tab} detail={detail} />
            </Route>
            <Route path={/^\/(runs)?$/} component={Runs} />
            <Route path="/workflows" component={Workflows} />
            <Route path="/workflows/*">{(params) => <Editor key={params["*"]} file={params["*"]} />}</Route>
            <Route path="/dailies" component={Dailies} />
            <Route path="/operations/:tab?">
              <Operations tab={subject} />
            </Route>
            <Page title="Not found">
              <Empty title="There is no such page">
                <Link href="/runs">Go to the runs</Link>
              </Empty>
            </Page>
          </Switch>
        </Boundary>
      </main>
    </Project>
  );
}
