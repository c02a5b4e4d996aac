import {
  Background,
  Controls,
  Handle,
  Position,
  ReactFlow,
  useReactFlow,
  type EdgeChangeset,
  type Node,
  type NodeChangeset,
  type NodeProps,
  type XYPosition,
} from "@xyflow/react";
import { useMemo, useState } from "react";
import { words } from "../format";
import { arrange } from "../graph/layout";
import { clipped, Refit, wiring } from "../graph/Wire";
import { connect, edgesOf, freeName, KINDS, nodeOf, remove, setNode, type Fields, type Selection } from "./document";
import type { Draft } from "./useDraft";

export interface Editing {
  draft: Draft;
  selection: Selection;
  select: (selection: Selection) => void;
}

const SIZE = { width: 188, height: 58 };
const DRAGGED = "application/x-nova-node";

function Block({ id, data: { node, flaw } }: NodeProps<Node<{ node: Fields; flaw?: string }>>) {
  return (
    <div className={`block ${flaw ? "flawed" : ""}`}>
      <Handle type="target" position={Position.Top} />
      <div>
        <b>{id}</b>
        <small>{[node.type, node.start && "first", node.each && "each"].filter(Boolean).join(", ")}</small>
      </div>
      <p>{flaw ?? `${node.description || node.prompt || node.question || node.code || node.file || ""}`}</p>
      <Handle type="source" position={Position.Bottom} />
    </div>
  );
}
const nodeTypes = { block: Block };

export function Canvas({ draft: { document, edit, flaws = [], history }, selection, select }: Editing) {
  const flow = useReactFlow();
  const [moving, setMoving] = useState<Record<string, XYPosition>>({});
  const links = edgesOf(document).map((edge) => ({
    source: `${edge.from}`,
    target: `${edge.to}`,
    label: clipped(
      `${edge.when ?? (edge.otherwise ? "otherwise" : edge.max_visits ? `at most ${edge.max_visits} visits` : "")}`,
    ),
  }));
  const names = Object.keys(document.nodes);
  const [wasDrawn] = useState(names.length > 0);
  // Nodes with no position are placed anew only when one of them comes or goes, so that they hold still under edits.
  const unplaced = names.filter((name) => !Array.isArray(nodeOf(document, name).position));
  const [placed] = useState(new Map<string, XYPosition>());
  useMemo(() => {
    const { places } = arrange(names, links, SIZE, 44);
    if (unplaced.some((name) => !placed.has(name))) places.forEach((place, name) => placed.set(name, place));
  }, [unplaced.join(), history.epoch]);

  const nodes = names.map((id) => {
    const node = nodeOf(document, id);
    const position =
      moving[id] ??
      (unplaced.includes(id) ? placed.get(id)! : { x: +node.position[0] || 0, y: +node.position[1] || 0 });
    const data = { node, flaw: flaws.find((flaw) => flaw.node === id)?.message };
    return {
      id,
      type: "block",
      position,
      ...SIZE,
      measured: SIZE,
      selected: selection.node === id,
      ariaLabel: `Node ${id}`,
      data,
    };
  });
  const edges = links.map((link, place) => ({
    ...link,
    id: `${place}`,
    selected: selection.edge === place,
    data: { reach: SIZE.width * 0.85 },
    className: `${link.label ? "conditional" : ""} ${flaws.some((flaw) => flaw.edge === place) ? "flawed" : ""}`,
  }));

  const rounded = ({ x, y }: XYPosition) => [Math.round(x), Math.round(y)];
  function add(type: string, position: XYPosition) {
    const name = freeName(document, type);
    edit((was) => setNode(was, name, { type, position: rounded(position) }));
    select({ node: name });
  }
  function addBelow(type: string) {
    const lowest = nodes
      .map((node) => node.position)
      .toSorted((a, b) => a.y - b.y)
      .at(-1);
    add(type, lowest ? { x: lowest.x, y: lowest.y + 120 } : { x: 0, y: 0 });
    requestAnimationFrame(() => flow.fitView(wiring.fitViewOptions));
  }
  function drop(event: React.DragEvent) {
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
    const type = event.dataTransfer.getData(DRAGGED);
    if (KINDS.has(type)) add(type, { x: x - SIZE.width / 2, y: y - SIZE.height / 2 });
  }
  function nodesChanged(changes: NodeChangeset) {
    for (const change of changes) {
      if (change.type === "select" && change.selected) select({ node: change.id });
      if (change.type !== "position" || !change.position) continue;
      const { id, position, dragging } = change;
      setMoving(dragging ? { [id]: position } : {});
      if (!dragging) edit((was) => setNode(was, id, { position: rounded(position) }), `move ${id}`);
    }
  }
  function edgesChanged(changes: EdgeChangeset) {
    for (const change of changes) if (change.type === "select" && change.selected) select({ edge: +change.id });
  }

  return (
    <div className="stack tight">
      <div className="row palette" role="group" aria-label="Add a node">
        {[...KINDS].map(([type, { description }]) => (
          <button
            key={type}
            title={description}
            draggable
            onDragStart={(event) => event.dataTransfer.setData(DRAGGED, type)}
            onClick={() => addBelow(type)}
          >
            + {words(type)}
          </button>
        ))}
      </div>
      <div className="canvas" onDragOver={(event) => event.preventDefault()} onDrop={drop}>
        {!names.length && <p className="hint">Drag a node here, or choose one above.</p>}
        <ReactFlow
          {...{ nodes, edges, nodeTypes }}
          {...wiring}
          fitView={wasDrawn}
          multiSelectionKeyCode={null}
          selectionKeyCode={null}
          deleteKeyCode={["Backspace", "Delete"]}
          onNodesChange={nodesChanged}
          onEdgesChange={edgesChanged}
          onPaneClick={() => select({})}
          onConnect={({ source, target }) => (
            edit((was) => connect(was, source, target)),
            select({ edge: links.length })
          )}
          onDelete={(gone) => (
            edit((was) =>
              remove(
                was,
                gone.nodes.map(({ id }) => id),
                gone.edges.map(({ id }) => +id),
              ),
            ),
            select({})
          )}
        >
          <Background gap={20} />
          {wasDrawn && <Refit />}
          <Controls showInteractive={false} />
        </ReactFlow>
      </div>
    </div>
  );
}
