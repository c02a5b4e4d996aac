/** Edits of a workflow file. Each returns a new document, and leaves what it does not know as it is. */
import published from "../../../docs/workflow.schema.json";

export type Fields = Record<string, any>;
export type Document = Fields & { name: string; nodes: Record<string, Fields> };
/** `was` is the name that a node had when it was selected. */
export type Selection = { node?: string; was?: string; edge?: number };

export const schemas: Record<
  string,
  { description?: string; required?: string[]; properties: Record<string, Fields> }
> = published.$defs as never;
export const KINDS = new Map(
  Object.values(schemas)
    .filter((each) => each.properties?.type?.const)
    .map((each) => [each.properties.type.const as string, each]),
);

const asFields = (value: unknown): Fields => (value && typeof value === "object" ? value : {});
export const nodeOf = (document: Document, name: string) => asFields(document.nodes[name]);
export const edgesOf = (document: Document): Fields[] =>
  Array.isArray(document.edges) ? document.edges.map(asFields) : [];
export const stateOf = (document: Document) =>
  Object.entries(asFields(document.state)).map(([name, field]) => [name, asFields(field)] as const);

/** A field that is set to undefined is removed. */
export const changed = <T extends Fields>(fields: T, changes: Fields) =>
  Object.fromEntries(Object.entries({ ...fields, ...changes }).filter(([, value]) => value !== undefined)) as T;

export const setNode = (document: Document, name: string, changes: Fields) =>
  changed(document, { nodes: { ...document.nodes, [name]: changed(nodeOf(document, name), changes) } });

export const setEdge = (document: Document, place: number, changes: Fields) =>
  changed(document, { edges: edgesOf(document).with(place, changed(edgesOf(document)[place], changes)) });

export const setField = (document: Document, name: string, field?: Fields) =>
  changed(document, { state: changed(asFields(document.state), { [name]: field }) });

export const connect = (document: Document, from: string, to: string) =>
  changed(document, { edges: [...edgesOf(document), { from, to }] });

export function freeName(document: Document, kind: string) {
  let name = kind;
  for (let number = 2; name in document.nodes; number++) name = `${kind}_${number}`;
  return name;
}

export function rename(document: Document, was: string, now: string) {
  const named = (name: unknown) => (`${name}` === was ? now : name);
  const nodes = Object.fromEntries(Object.entries(document.nodes).map(([name, node]) => [named(name), node]));
  return changed(document, {
    nodes,
    edges: document.edges && edgesOf(document).map((edge) => ({ ...edge, from: named(edge.from), to: named(edge.to) })),
  });
}

export function remove(document: Document, names: string[], places: number[]) {
  const stays = (edge: Fields, place: number) =>
    !(places.includes(place) || names.includes(`${edge.from}`) || names.includes(`${edge.to}`));
  const nodes = changed(document.nodes, Object.fromEntries(names.map((name) => [name, undefined])));
  return changed(document, { nodes, edges: document.edges && edgesOf(document).filter(stays) });
}
