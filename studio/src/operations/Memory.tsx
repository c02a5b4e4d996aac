import { useState } from "react";
import { api, inProject, useProject, type Shape } from "../api/client";
import { moment } from "../format";
import { Ask, Field, submitted, type Entries } from "../ui/forms";
import { Card } from "../ui/layout";
import { Empty, Loaded, Status } from "../ui/states";

const Everywhere = () => (
  <label className="check">
    <input type="checkbox" name="everywhere" /> In every project
  </label>
);

export function Memory() {
  const [project, [query, setQuery]] = [useProject(), useState("")];
  const add = api.useMutation("post", "/api/memories");
  const adding = (
    <Ask
      label="Add a memory"
      confirm="Add"
      act={({ text, everywhere }) =>
        add.mutateAsync({ body: { text, project, pool: everywhere ? "user" : "project" } })
      }
    >
      <Field label="What to remember">
        <textarea name="text" required />
      </Field>
      <Everywhere />
    </Ask>
  );
  return (
    <Card title="Memory" aside={adding}>
      <form className="track" role="search" onSubmit={submitted((entries) => setQuery(entries.query))}>
        <input name="query" type="search" aria-label="Search memories" placeholder="Which database did we choose?" />
        <button className="primary">Search</button>
      </form>
      <Loaded of={api.useQuery("get", "/api/memories", inProject(project, { query, limit: 50 }))}>
        {({ items }) =>
          items.length ? (
            <List entries={items} />
          ) : (
            <Empty title={query ? "Nothing matches" : "Nothing is remembered yet"} />
          )
        }
      </Loaded>
    </Card>
  );
}

export function Taste() {
  const [project, add] = [useProject(), api.useMutation("post", "/api/taste")];
  const addRule = ({ text, strength, pattern, everywhere }: Entries) =>
    add.mutateAsync({
      body: { text, project, everywhere: !!everywhere, rule: { strength: strength as "prefer", pattern } },
    });
  const adding = (
    <Ask label="Add a rule" confirm="Add" act={addRule}>
      <Field label="Strength">
        <select name="strength">
          <option>prefer</option>
          <option>require</option>
          <option>forbid</option>
        </select>
      </Field>
      <Field label="Rule">
        <textarea name="text" required />
      </Field>
      <Field label="Pattern" hint="A regular expression that checks the rule without a model.">
        <input name="pattern" />
      </Field>
      <Everywhere />
    </Ask>
  );
  return (
    <Card title="Taste Vault" aside={adding}>
      <Loaded of={api.useQuery("get", "/api/taste", inProject(project))}>
        {(rules) =>
          rules.length ? (
            <List entries={rules} />
          ) : (
            <Empty title="No rules yet">Tell the agents what you prefer, require or forbid.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function List({ entries }: { entries: Shape<"Entry">[] }) {
  const [project, forget] = [useProject(), api.useMutation("delete", "/api/memories/{key}")];
  return (
    <ul className="entries">
      {entries.map(({ id, text, rule, scope, kind, at, stale }) => (
        <li key={id}>
          <div>
            <p>
              {rule && <Status of={rule.strength!} />} {text}
            </p>
            <small>
              {[scope, rule ? rule.learned && "learned" : kind, rule?.pattern, stale && "out of date", moment(at!)]
                .filter(Boolean)
                .join(" · ")}
            </small>
          </div>
          <Ask
            label="Forget"
            title="Forget this for good?"
            act={() => forget.mutateAsync({ params: { path: { key: id! }, query: { project } } })}
          >
            <p>{text.slice(0, 500)}</p>
          </Ask>
        </li>
      ))}
    </ul>
  );
}
