import { lazy, Suspense } from "react";
import { Redirect, useLocation } from "wouter";
import { ApiError, api } from "../api/client";
import { ofAgent, POLL_MS, useAll, useGet } from "../api/queries";
import type { Agent } from "../api/types";
import { focus, useShortcuts } from "../lib/keyboard";
import { useIsVisible, useTitle } from "../lib/page";
import { Loaded, Loading, NoSuch } from "../ui/States";
import { Tab } from "../ui/Tabs";
import { Artifacts } from "./Artifacts";
import { Checkpoints } from "./Checkpoints";
import { Details } from "./Details";
import { Exam } from "./Exam";
import { Header } from "./Header";
import { ReceiptTab } from "./Receipt";
import { Timeline } from "./Timeline";
import { useEvents } from "./useEvents";

const Changes = lazy(() => import("./changes/Changes"));
const Usage = lazy(() => import("./Usage"));

const TABS = {
  "": "Timeline",
  changes: "Changes",
  receipt: "Receipt",
  checkpoints: "Checkpoints",
  usage: "Usage",
  artifacts: "Artifacts",
  details: "Details",
};

const ONLY_FOR: Record<string, Agent["role"][]> = {
  changes: ["coder", "examinee", "worker"],
  checkpoints: ["coder", "worker", "planner"],
  artifacts: ["coder", "examinee", "worker"],
};

const NOT_FOR: Record<string, Agent["role"][]> = { receipt: ["planner", "judge", "referee"], usage: ["queue"] };

export function AgentPage({ id, tab }: { id: string; tab: string }) {
  const [, navigate] = useLocation();
  const poll = { refetchInterval: POLL_MS };
  const found = useGet(["agent", id], () => api.GET("/v1/agents/{agentId}", ofAgent(id)), poll);
  const listed = useAll(
    ["agent", id, "runs"],
    (cursor) =>
      api.GET("/v1/agents/{agentId}/runs", { params: { path: { agentId: id }, query: { cursor, limit: 100 } } }),
    poll,
  );
  const [agent, runs] = [found.data, listed.data];
  const run = runs?.[0];
  // Over HTTP/1 a browser opens six connections to a server, so streams in hidden tabs would starve this one.
  const isVisible = useIsVisible();
  const events = useEvents(id, agent?.expiredAt ? undefined : run?.id, isVisible && run?.phase !== "done");
  const address = (name: string) => `/agents/${id}${name && `/${name}`}`;
  useTitle(agent?.name ?? "Agent");
  useShortcuts({
    c: () => focus("message"),
    ...Object.fromEntries(
      Object.keys(TABS)
        .slice(0, 6)
        .map((name, index) => [index + 1, () => navigate(address(name))]),
    ),
  });

  if (!Object.hasOwn(TABS, tab)) return <Redirect to={address("")} replace />;
  if (found.error instanceof ApiError && found.error.status === 404) {
    return (
      <NoSuch what="agent">
        It was deleted, or it works on a repository that you have no access to. An admin can grant that.
      </NoSuch>
    );
  }
  if (!agent || !runs || !run) {
    const query = {
      data: undefined,
      error: found.error ?? listed.error,
      refetch: () => [found.refetch(), listed.refetch()],
    };
    return (
      <div className="page">
        <Loaded query={query} what="the agent" rows={6}>
          {() => null}
        </Loaded>
      </div>
    );
  }
  return (
    <div className="agent">
      <div className="agent-head">
        <Header agent={agent} run={run} />
        {agent.role === "examinee" && <Exam agent={agent} run={run} />}
        <nav className="tabs" aria-label="Agent">
          {Object.entries(TABS)
            .filter(([name]) => (ONLY_FOR[name]?.includes(agent.role) ?? true) && !NOT_FOR[name]?.includes(agent.role))
            .map(([name, label]) => (
              <Tab
                key={name}
                href={address(name)}
                current={name === tab}
                className={name === "details" ? "narrow" : undefined}
              >
                {label}
              </Tab>
            ))}
        </nav>
      </div>
      {tab === "" ? (
        <Timeline agent={agent} run={run} runs={runs} events={events} />
      ) : (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
        <section key={tab} className="panel" aria-label={TABS[tab as keyof typeof TABS]} tabIndex={0}>
          <div className={tab === "changes" ? "stack" : "stack column"}>
            <Suspense fallback={<Loading />}>
              {tab === "changes" && <Changes agent={agent} run={run} />}
              {tab === "receipt" && <ReceiptTab agent={agent} runs={runs} />}
              {tab === "checkpoints" && <Checkpoints agent={agent} />}
              {tab === "usage" && <Usage agent={agent} run={run} />}
              {tab === "artifacts" && <Artifacts agent={agent} />}
              {tab === "details" && <Details agent={agent} run={run} />}
            </Suspense>
          </div>
        </section>
      )}
      {tab !== "details" && (
        <aside className="agent-side stack" aria-label="About this agent">
          <Details agent={agent} run={run} />
        </aside>
      )}
    </div>
  );
}
