import dagre from "@dagrejs/dagre";
import type { XYPosition } from "@xyflow/react";

interface Size {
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
  const ends = links.map(({ source, target }) => [names.indexOf(source), names.indexOf(target)]);
  const isDrawn = ([from, to]: number[]) => from !== to && from >= 0 && to >= 0;
  const plain = new dagre.graphlib.Graph();
  ends.filter(isDrawn).forEach(([from, to]) => plain.setEdge(`${from}`, `${to}`));
  const loops: string[][] = dagre.graphlib.alg.findCycles(plain);

  const graph = new dagre.graphlib.Graph({ multigraph: true }).setGraph({ ranksep: gap, nodesep: gap, edgesep: 10 });
  names.forEach((_, at) => graph.setNode(`${at}`, { ...size }));
  const routes = ends.map(([from, to], at) => {
    const label = links[at].label && { width: links[at].label.length * 6, height: 16 };
    // Within a loop, steps stand in the order that they were declared in, and neighbours in a line.
    const leadsBack = to < from && loops.some((loop) => loop.includes(`${from}`) && loop.includes(`${to}`));
    const edge = {
      labelpos: "c" as const,
      weight: to === from + 1 ? 8 : 1,
      ...label,
      points: undefined as XYPosition[] | undefined,
    };
    if (isDrawn([from, to])) graph.setEdge(`${leadsBack ? to : from}`, `${leadsBack ? from : to}`, edge, `${at}`);
    return () => (leadsBack ? edge.points?.toReversed() : edge.points);
  });
  dagre.layout(graph);
  const corner = ({ x, y }: XYPosition) => ({ x: x - size.width / 2, y: y - size.height / 2 });
  return {
    places: new Map(names.map((name, at) => [name, corner(graph.node(`${at}`))])),
    routes: routes.map((route) => route()),
  };
}
