import { Link } from "wouter";
import { api } from "../api/client";
import { LIVE, usePages } from "../api/queries";
import type { Agent } from "../api/types";
import { money, repositoryName, withoutMarks } from "../lib/format";
import { Loaded, More } from "../ui/States";
import { lookOf, StatusIcon } from "../ui/Status";
import { Time } from "../ui/Text";

const FIRST_PAGE = 10;
const LATER_PAGES = 50;

export const GROUPS = [
  { name: "needs_you", count: "needsYou", title: "Needs you" },
  { name: "working", count: "working", title: "Working" },
  { name: "ready", count: "ready", title: "Ready to review" },
  { name: "done", count: "done", title: "Done" },
] as const;

type Props = {
  group: (typeof GROUPS)[number];
  total: number;
  tally: string;
  filters: { q?: string; repository?: string; createdBy?: string };
};

export function AgentGroup({ group, total, tally, filters }: Props) {
  const pages = usePages(
    ["agents", group.name, filters],
    (cursor) =>
      api.GET("/v1/agents", {
        params: {
          query: {
            ...filters,
            group: group.name,
            includeArchived: true,
            cursor,
            limit: cursor ? LATER_PAGES : FIRST_PAGE,
          },
        },
      }),
    LIVE,
  );
  return (
    <section className="card group" aria-label={group.title}>
      <h2>
        {group.title} <span className="tally">{tally}</span>
      </h2>
      <Loaded query={pages} what="these agents" rows={Math.min(total, 3)}>
        {(agents) => (
          <ul>
            {agents.map((agent) => (
              <li key={agent.id}>
                <Row agent={agent} />
              </li>
            ))}
          </ul>
        )}
      </Loaded>
      <More pages={pages} />
    </section>
  );
}

function Row({ agent }: { agent: Agent }) {
  const look = lookOf(agent);
  return (
    <Link href={`/agents/${agent.id}`} className="agent-row">
      <StatusIcon look={look} />
      <span className="agent-name clip">{agent.name}</span>
      <span className="agent-line clip">
        <span className={`ink ${look.tone}`}>{look.label}</span>
        {agent.latestRun.headline && ` · ${withoutMarks(agent.latestRun.headline)}`}
      </span>
      <span className="agent-repository clip">{repositoryName(agent.repository)}</span>
      <span className="agent-cost">
        {agent.costUsd == null ? <span title="The cost is unknown">–</span> : money(agent.costUsd)}
      </span>
      <Time at={agent.updatedAt} />
    </Link>
  );
}
