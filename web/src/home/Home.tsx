import { MoonIcon, SearchIcon } from "@primer/octicons-react";
import { Link } from "wouter";
import { api } from "../api/client";
import { LIVE, useGet, useInstallation } from "../api/queries";
import { money, whole } from "../lib/format";
import { focus, useShortcuts } from "../lib/keyboard";
import { useMe, useTitle } from "../lib/page";
import { Empty, Loaded, Problem } from "../ui/States";
import { AgentGroup, GROUPS } from "./AgentGroup";
import { Checklist } from "./Checklist";
import { Filters, useFilters } from "./Filters";
import { StuckProjects } from "./StuckProjects";
import { TaskBox } from "./TaskBox";

function moveFocus(by: number) {
  const links = [...document.querySelectorAll<HTMLElement>("a.agent-row")];
  links[links.indexOf(document.activeElement as HTMLElement) + by]?.focus();
}

export function Home() {
  const me = useMe();
  const installation = useInstallation().data;
  const { group, ...query } = useFilters();
  const overview = useGet(["overview", query], () => api.GET("/v1/overview", { params: { query } }), LIVE);
  const needsYou = overview.data?.counts.needsYou;
  const tally = (count = 0) => `${whole(count)}${count === overview.data?.countedTo ? "+" : ""}`;
  useTitle(needsYou ? `(${tally(needsYou)}) Agents` : "Agents");
  useShortcuts({ c: () => focus("task"), "/": () => focus("search"), j: () => moveFocus(1), k: () => moveFocus(-1) });
  const filtered = Boolean(group || Object.values(query).some(Boolean));
  const firstUse = installation && !installation.hasAgents && me.mayWork;
  return (
    <div className="page">
      <div className="row baseline">
        <h1 className="grow">Agents</h1>
        {overview.data && (
          <Link href="/settings/budgets" className="spending">
            <strong>{money(overview.data.dayCostUsd)}</strong> last 24 hours ·{" "}
            <strong>{money(overview.data.monthCostUsd)}</strong> this month
          </Link>
        )}
      </div>
      {installation && !installation.hasTasks && me.mayWork && <Checklist installation={installation} />}
      {me.mayWork && <TaskBox />}
      <StuckProjects />
      {!firstUse && (
        <>
          <Filters />
          {overview.data && <Problem error={overview.error} />}
          <Loaded query={overview} what="the agents" rows={6}>
            {({ counts }) => {
              const shown = GROUPS.filter((each) => counts[each.count] && (!group || group === each.name));
              if (shown.length)
                return shown.map((each) => (
                  <AgentGroup
                    key={each.name}
                    group={each}
                    total={counts[each.count] ?? 0}
                    tally={tally(counts[each.count])}
                    filters={query}
                  />
                ));
              return filtered ? (
                <Empty
                  icon={SearchIcon}
                  title="No agent matches"
                  action={
                    <Link href="/" className="button">
                      Clear the filters
                    </Link>
                  }
                >
                  Try other words, or another repository.
                </Empty>
              ) : (
                <Empty icon={MoonIcon} title="No agents yet">
                  {me.mayWork ? "Describe a task above." : "Agents appear here when a member starts one."}{" "}
                  {!me.isAdmin && (
                    <>
                      You see only the repositories that an admin granted you, or that a GitHub account linked to{" "}
                      <Link href="/settings/account">yours</Link> may write to.
                    </>
                  )}
                </Empty>
              );
            }}
          </Loaded>
        </>
      )}
    </div>
  );
}
