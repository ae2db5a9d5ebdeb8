import type { Node, TaskState } from "./queries";

export type Link = [before: string, after: string];
/** An area carries the counts of all the tasks within it. */
export type Member = Node & { tally?: { total: number; landed: number; failed: number } };

/** Laying out more would hold the page up, and nobody could read it. */
const MOST_DRAWN = 40;
const MOST_LINKS = 200;

const URGENCY: Record<TaskState, number> = {
  failed: 0,
  returned: 0,
  merging: 1,
  queued: 1,
  comparing: 1,
  working: 1,
  waiting: 2,
  draft: 2,
  landed: 3,
  dropped: 4,
};

export const hasEnded = (node: Node) => node.state === "landed" || node.state === "dropped";

/** The key of the area's member that is, or holds, this key. The whole project is the area "". */
export function memberFor(area: string, key: string) {
  const prefix = area && `${area}/`;
  if (!key.startsWith(prefix)) return undefined;
  const end = key.indexOf("/", prefix.length);
  return end < 0 ? key : key.slice(0, end);
}

/** What lies directly in an area. A link to or from a task inside a member counts as that member's. */
export function membersOf(nodes: Node[], area: string): Member[] {
  const found = new Map(
    nodes
      .filter((node) => memberFor(area, node.key) === node.key)
      .map((node) => [node.key, { node, after: new Set<string>(), tally: { total: 0, landed: 0, failed: 0 } }]),
  );
  for (const node of nodes) {
    const member = found.get(memberFor(area, node.key) ?? "");
    if (!member) continue;
    for (const key of node.after) {
      const before = memberFor(area, key);
      if (before && before !== member.node.key) member.after.add(before);
    }
    if (node.area || node.state === "dropped") continue;
    member.tally.total += 1;
    if (node.state === "landed" || node.state === "failed") member.tally[node.state] += 1;
  }
  return [...found.values()].map(({ node, after, tally }) => ({
    ...node,
    after: [...after],
    tally: node.area ? tally : undefined,
  }));
}

/** As many as can be drawn, the most urgent first, but in the plan's order so that the picture holds still. */
export function drawable(members: Member[]) {
  const chosen = new Map<string, Member>();
  let links = 0;
  for (const member of [...members].sort((one, other) => URGENCY[one.state] - URGENCY[other.state])) {
    links += member.after.filter((key) => chosen.has(key)).length;
    links += [...chosen.values()].filter((other) => other.after.includes(member.key)).length;
    if (chosen.size === MOST_DRAWN || links > MOST_LINKS) break;
    chosen.set(member.key, member);
  }
  const drawn = members.filter((member) => chosen.has(member.key));
  return {
    drawn,
    links: drawn.flatMap(({ key, after }) => after.filter((each) => chosen.has(each)).map((each): Link => [each, key])),
  };
}
