import { useState } from "react";
import published from "../../../docs/workflow.schema.json";
import { words } from "../format";
import { Field, submitted } from "../ui/forms";
import { Card } from "../ui/layout";
import type { Editing } from "./Canvas";
import {
  changed,
  connect,
  edgesOf,
  KINDS,
  nodeOf,
  remove,
  rename,
  schemas,
  setEdge,
  setField,
  setNode,
  stateOf,
} from "./document";
import { SchemaForm } from "./SchemaForm";

const SAVED_AS = new Map([
  ["save", "string"],
  ["comment", "string"],
  ["ok", "boolean"],
]);
const USUAL = ["choices", "input", "output", "details", "start", ...SAVED_AS.keys()];

export function Inspector(editing: Editing) {
  const {
    draft: { document, flaws = [] },
    selection: { node, edge },
    select,
  } = editing;
  const isNode = node !== undefined && node in document.nodes;
  const isEdge = edge !== undefined && edge in edgesOf(document);
  const title = isNode ? `${words(`${nodeOf(document, node).type}`)} node` : isEdge ? "Edge" : "Workflow";
  const shown = flaws.filter((flaw) => (isNode ? flaw.node === node : isEdge ? flaw.edge === edge : true));
  return (
    <Card
      title={title}
      className="inspector"
      aside={(isNode || isEdge) && <button onClick={() => select({})}>Done</button>}
    >
      {shown.map((flaw, at) => (
        <p key={at} className="notice bad">
          {!isNode && flaw.node && <b>{flaw.node}: </b>}
          {flaw.message}
        </p>
      ))}
      {isNode ? (
        <NodeForm {...editing} name={node} />
      ) : isEdge ? (
        <EdgeForm {...editing} place={edge} />
      ) : (
        <WorkflowForm {...editing} />
      )}
    </Card>
  );
}

function NodeForm({ draft: { document, edit }, selection, select, name }: Editing & { name: string }) {
  const [isTaken, setTaken] = useState(false);
  const node = nodeOf(document, name);
  const schema = KINDS.get(`${node.type}`.toLowerCase()) ?? { properties: {} };
  const names = Object.keys(schema.properties).filter((each) => each !== "type" && each !== "position");
  const first = [...(schema.required ?? []), ...USUAL].filter((each) => names.includes(each));
  const form = {
    schema,
    of: node,
    set: (key: string, value: unknown) => edit((was) => setNode(was, name, { [key]: value }), `${name} ${key}`),
    left(key: string, field: string) {
      const isNew = SAVED_AS.has(key) && /^[A-Za-z]\w*$/.test(field) && !document.state?.[field];
      if (isNew) edit((was) => setField(was, field, { type: SAVED_AS.get(key) }), `${name} ${key}`);
    },
  };
  function renamed(now: string) {
    setTaken(now !== name && now in document.nodes);
    if (now && !(now in document.nodes))
      (edit((was) => rename(was, name, now)), select({ node: now, was: selection.was ?? name }));
  }
  return (
    <>
      <Field label="Name" hint={isTaken ? "Another node has this name." : ""}>
        <input defaultValue={name} onBlur={(event) => renamed(event.target.value.trim())} />
      </Field>
      <SchemaForm {...form} names={first} />
      <details>
        <summary>More</summary>
        <div className="stack">
          <SchemaForm {...form} names={names.filter((each) => !first.includes(each))} />
        </div>
      </details>
      <form
        className="track"
        onSubmit={submitted(
          ({ to }) => (edit((was) => connect(was, name, to)), select({ edge: edgesOf(document).length })),
        )}
      >
        <select
          name="to"
          aria-label="Connect to"
          defaultValue={Object.keys(document.nodes).findLast((each) => each !== name)}
        >
          {Object.keys(document.nodes).map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
        <button>Connect</button>
      </form>
      <button className="danger" onClick={() => (edit((was) => remove(was, [name], [])), select({}))}>
        Delete node
      </button>
    </>
  );
}

function EdgeForm({ draft: { document, edit }, select, place }: Editing & { place: number }) {
  const edge = edgesOf(document)[place];
  return (
    <>
      <p>
        <b>{`${edge.from}`}</b> → <b>{`${edge.to}`}</b>
      </p>
      <SchemaForm
        schema={schemas.Edge}
        names={["when", "otherwise", "max_visits"]}
        of={edge}
        set={(key, value) => edit((was) => setEdge(was, place, { [key]: value }), `${place} ${key}`)}
      />
      <button className="danger" onClick={() => (edit((was) => remove(was, [], [place])), select({}))}>
        Delete edge
      </button>
    </>
  );
}

function WorkflowForm({ draft: { document, edit } }: Editing) {
  const add = ({ name }: Record<string, string>, form: HTMLFormElement) => (
    edit((was) => setField(was, name, was.state?.[name] ?? { type: "string" })),
    form.reset()
  );
  return (
    <>
      <SchemaForm
        schema={published}
        names={["name", "description"]}
        of={document}
        set={(key, value) => edit((was) => changed(was, { [key]: value ?? (key === "name" ? "" : undefined) }), key)}
      />
      <h3>State</h3>
      {stateOf(document).map(([name, field]) => {
        const set = (key: string, value: unknown) =>
          edit((was) => setField(was, name, changed(field, { [key]: value })), `${name} ${key}`);
        return (
          <details key={name}>
            <summary>
              <code>{name}</code>{" "}
              <small>
                {`${field.type ?? "any"}`}
                {field.required && ", required"}
              </small>
            </summary>
            <div className="stack">
              <SchemaForm schema={schemas.StateField} names={["type", "reducer", "required"]} of={field} set={set} />
              <Field label="Default">
                <input
                  defaultValue={typeof field.default === "string" ? field.default : JSON.stringify(field.default)}
                  onChange={({ target }) => set("default", typedAs(field.type, target.value))}
                />
              </Field>
              <button className="danger" onClick={() => edit((was) => setField(was, name))}>
                Delete field
              </button>
            </div>
          </details>
        );
      })}
      <form className="track" onSubmit={submitted(add)}>
        <input name="name" aria-label="New field" placeholder="New field" required pattern="[A-Za-z]\w*" />
        <button>Add</button>
      </form>
    </>
  );
}

function typedAs(type: string, text: string) {
  try {
    return type === "string" ? text || undefined : JSON.parse(text);
  } catch {
    return text || undefined;
  }
}
