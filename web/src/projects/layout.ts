import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from "@dagrejs/dagre";
import type { Link } from "./areas";

export const BOX = { width: 186, height: 52 };

/** Places for the linked tasks, from left to right, and a curve for each link. */
export function arrange(links: Link[]) {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ rankdir: "LR", nodesep: 10, edgesep: 8, ranksep: 48, marginy: 8 });
  // dagre keeps nodes in plain objects, where a task called "constructor" would be found before it is added.
  const id = (key: string) => `:${key}`;
  const keys = [...new Set(links.flat())];
  for (const key of keys) graph.setNode(id(key), { ...BOX });
  for (const [before, after] of links) graph.setEdge(id(before), id(after), {});
  layout(graph);
  const centre = (key: string) => ({ x: graph.node(id(key)).x ?? 0, y: graph.node(id(key)).y ?? 0 });
  const side = (key: string, sign: number) => ({ x: centre(key).x + (sign * BOX.width) / 2, y: centre(key).y });
  const curves = links.map(([before, after]) => {
    const sign = Math.sign(centre(after).x - centre(before).x);
    // Every other bend is in a column of boxes, where dagre has left room for the link to pass.
    const bends = (graph.edge(id(before), id(after)).points ?? []).slice(1, -1).filter((_, index) => index % 2);
    const passes = bends.flatMap(({ x, y }) => [-sign, sign].map((to) => ({ x: x + (to * BOX.width) / 2, y })));
    return { before, after, path: curve([side(before, sign), ...passes, side(after, -sign)]) };
  });
  const { width = 0, height = 0 } = keys.length ? graph.graph() : {};
  const corners = new Map(keys.map((key) => [key, { left: side(key, -1).x, top: centre(key).y - BOX.height / 2 }]));
  return { size: { width, height }, corners, curves };
}

function curve(points: Point[]) {
  return points
    .map(({ x, y }, index) => {
      const from = points[index - 1];
      return from ? `C${(from.x + x) / 2} ${from.y} ${(from.x + x) / 2} ${y} ${x} ${y}` : `M${x} ${y}`;
    })
    .join("");
}
