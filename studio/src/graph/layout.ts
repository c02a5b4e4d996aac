import dagre from "@dagrejs/dagre";
import type { XYPosition } from "@xyflow/react";

export interface Size {
  width: number;
  height: number;
}
interface Link {
  source: string;
  target: string;
  label?: string;
}

const MOST_FOR_DAGRE = 150; // its time grows faster than the graph

/** The top left corner of each node, and the points that each edge passes through. */
export function arrange(names: string[], links: Link[], size: Size, gap: number) {
  if (names.length > MOST_FOR_DAGRE) {
    const across = Math.ceil(Math.sqrt(names.length / 2));
    const place = (at: number) => ({
      x: (at % across) * (size.width + gap),
      y: Math.floor(at / across) * (size.height + gap),
    });
    return { places: new Map(names.map((name, at) => [name, place(at)])), routes: [] };
  }
  const graph = new dagre.graphlib.Graph({ multigraph: true }).setGraph({ ranksep: gap, nodesep: gap, edgesep: 12 });
  const ids = new Map(names.map((name, at) => [name, `n${at}`]));
  ids.forEach((id) => graph.setNode(id, { ...size }));
  const edges = links.map(({ source, target, label }, at) => {
    const edge: Partial<Size> & { points?: XYPosition[]; labelpos: "c" } = {
      labelpos: "c",
      ...(label && { width: label.length * 6, height: 16 }),
    };
    if (source !== target && ids.has(source) && ids.has(target))
      graph.setEdge(ids.get(source)!, ids.get(target)!, edge, `${at}`);
    return edge;
  });
  dagre.layout(graph);
  const corner = ({ x, y }: XYPosition) => ({ x: x - size.width / 2, y: y - size.height / 2 });
  return {
    places: new Map([...ids].map(([name, id]) => [name, corner(graph.node(id))])),
    routes: edges.map((edge) => edge.points),
  };
}
