import { Controls, Handle, Position, ReactFlow, type Node, type NodeProps } from "@xyflow/react";
import { useMemo } from "react";
import type { Shape } from "../api/client";
import { count } from "../format";
import { Empty, toneOf } from "../ui/states";
import { arrange } from "./layout";
import { clipped, Refit, wiring } from "./Wire";

const SIZE = { width: 120, height: 30 };
const HUB = 6; // a step that this many edges lead to is left out until the run reaches it
const handles = [
  { type: "target" as const, position: Position.Top, x: SIZE.width / 2, y: 0 },
  { type: "source" as const, position: Position.Bottom, x: SIZE.width / 2, y: SIZE.height },
];

function Step({ id, data }: NodeProps<Node<{ visits: number; tone: string }>>) {
  return (
    <div className={`step ${data.tone}`} title={id}>
      <Handle type="target" position={Position.Top} />
      <span>{id}</span>
      {data.visits > 1 && <small>×{count(data.visits)}</small>}
      <Handle type="source" position={Position.Bottom} />
    </div>
  );
}
const nodeTypes = { step: Step };

interface Props {
  outline: Shape<"Outline">;
  at: { visits: Record<string, number>; current: string[] };
  status: string;
}

export function RunGraph({ outline, at, status }: Props) {
  const visits = new Map(Object.entries(at.visits));
  const hidden = useMemo(
    () =>
      [...Map.groupBy(outline.edges, (edge) => edge.target)].filter(
        ([, edges]) => edges.length >= HUB && edges.every((edge) => edge.conditional),
      ),
    [outline],
  )
    .map(([name]) => name)
    .filter((name) => !visits.has(name))
    .join("\n");
  const { steps, links, places, routes } = useMemo(() => {
    const shown = (name: string) => !hidden.split("\n").includes(name);
    const steps = outline.steps.filter((step) => shown(step.name));
    const links = outline.edges
      .filter((edge) => shown(edge.source) && shown(edge.target))
      .map((edge) => ({ ...edge, label: /^(when|otherwise)$/.test(edge.label) ? "" : clipped(edge.label) }));
    return {
      steps,
      links,
      ...arrange(
        steps.map((step) => step.name),
        links,
        SIZE,
        18,
      ),
    };
  }, [outline, hidden]);
  if (!steps.length) return <Empty title="This run has no graph" />;

  const nodes = steps.map(({ name }) => {
    const isCurrent = at.current.includes(name);
    const tone = isCurrent ? `current ${toneOf(status)}` : visits.has(name) ? "visited" : "";
    const ariaLabel = `${name}: ${isCurrent ? status : visits.has(name) ? "done" : "not reached"}`;
    return {
      id: name,
      type: "step",
      position: places.get(name)!,
      ...SIZE,
      handles,
      ariaLabel,
      data: { visits: visits.get(name) ?? 0, tone },
    };
  });
  const edges = links.map(({ source, target, label, conditional }, place) => ({
    id: `${place}`,
    source,
    target,
    label,
    className: `${conditional ? "conditional" : ""} ${visits.has(source) && visits.has(target) ? "" : "untaken"}`,
    data: { route: routes[place], reach: SIZE.width * 0.8 },
  }));
  return (
    <div className="canvas run-graph">
      <ReactFlow
        key={hidden}
        {...{ nodes, edges, nodeTypes }}
        {...wiring}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        zoomOnScroll={false}
        preventScrolling={false}
        onlyRenderVisibleElements={steps.length > 150}
      >
        <Refit />
        <Controls showInteractive={false} />
      </ReactFlow>
    </div>
  );
}
