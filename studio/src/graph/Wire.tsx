import { useEffect } from "react";
import {
  useReactFlow,
  useViewportStore,
  BaseEdge,
  getBezierPath,
  MarkerType,
  type Edge,
  type EdgeProps,
  type XYPosition,
} from "@xyflow/react";

type Routed = Edge<{ route?: XYPosition[]; reach: number }>;

/** Follows its route if it has one. Otherwise an edge that leads back goes round the side, `reach` away. */
function Wire(props: EdgeProps<Routed>) {
  const { sourceX: x0, sourceY: y0, targetX: x1, targetY: y1, data } = props;
  const side = x1 < x0 ? x1 - data!.reach : x1 + data!.reach;
  const round = [
    [x0, y0],
    [x0, y0 + 22],
    [side, y0 + 22],
    [side, (y0 + y1) / 2],
    [side, y1 - 26],
    [x1, y1 - 26],
    [x1, y1],
  ];
  const route = data!.route ?? (y1 < y0 ? round.map(([x, y]) => ({ x, y })) : null);
  const [path, labelX, labelY] = route ? through(route) : getBezierPath(props);
  return (
    <BaseEdge
      {...{ path, labelX, labelY }}
      label={props.label}
      markerEnd={props.markerEnd}
      labelBgPadding={[5, 3]}
      labelBgBorderRadius={5}
    />
  );
}

function through(points: XYPosition[]): [string, number, number] {
  const [first, last, middle] = [points[0], points.at(-1)!, points[points.length >> 1]];
  const curves = points
    .slice(1, -1)
    .map(({ x, y }, at) => `Q${x} ${y} ${(x + points[at + 2].x) / 2} ${(y + points[at + 2].y) / 2}`);
  return [`M${first.x} ${first.y}${curves.join("")}L${last.x} ${last.y}`, middle.x, middle.y];
}

export const wiring = {
  edgeTypes: { default: Wire },
  defaultEdgeOptions: { markerEnd: { type: MarkerType.ArrowClosed, width: 14, height: 14 } },
  defaultMarkerColor: null,
  fitView: true,
  fitViewOptions: { maxZoom: 1, padding: { x: "28px", y: "40px" } as const },
  minZoom: 0.1,
};
export const clipped = (label: string) => (label.length > 34 ? `${label.slice(0, 33)}…` : label);

/** Keeps the whole graph in view as its frame changes size. */
export function Refit() {
  const [{ fitView }, width] = [useReactFlow(), useViewportStore((state) => state.width)];
  useEffect(() => void fitView(wiring.fitViewOptions), [width]);
  return null;
}
