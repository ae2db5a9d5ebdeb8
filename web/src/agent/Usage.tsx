import { GraphIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { ofAgent, POLL_MS, useGet } from "../api/queries";
import type { Agent, Run } from "../api/types";
import { compact, count, money, sentence, whole } from "../lib/format";
import { Chart, Figure } from "../ui/Chart";
import { Row } from "../ui/Section";
import { Empty, Loaded } from "../ui/States";

const step = (number: number) => `Step ${whole(number)}`;

export default function Usage({ agent, run }: { agent: Agent; run: Run }) {
  const poll = { refetchInterval: agent.group === "working" ? POLL_MS : undefined };
  const chart = useGet(
    ["agent", agent.id, "chart"],
    () => api.GET("/v1/agents/{agentId}/chart", ofAgent(agent.id)),
    poll,
  );
  const total = useGet(
    ["agent", agent.id, "usage"],
    () => api.GET("/v1/agents/{agentId}/usage", ofAgent(agent.id)),
    poll,
  ).data?.totalUsage;
  return (
    <Loaded query={chart} what="the usage">
      {({ points, summaries }) => {
        if (!points.length)
          return (
            <Empty icon={GraphIcon} title="Nothing to chart yet">
              The size of the context and the cost appear after the first step.
            </Empty>
          );
        const costs = points.flatMap((point) => (point.costUsd == null ? [] : [{ x: point.step, y: point.costUsd }]));
        return (
          <>
            {total && (
              <dl className="card figures">
                <Figure name="Cost" value={money(total.costUsd)} />
                <Figure name="Steps" value={whole(total.steps)} />
                <Figure
                  name="Tokens"
                  value={compact(total.totalTokens)}
                  note={`${compact(total.cacheReadTokens)} from the cache`}
                />
                <Figure name="Summaries" value={whole(agent.summaries)} />
              </dl>
            )}
            {total && (
              <ul className="card records" aria-label="Cost by job">
                {total.lines.map(({ purpose, model, requests, totalTokens, costUsd }) => (
                  <Row
                    key={`${purpose} ${model}`}
                    title={sentence(purpose)}
                    note={[model, count(requests, "request"), `${compact(totalTokens)} tokens`].join(" · ")}
                  >
                    <strong>{money(costUsd)}</strong>
                  </Row>
                ))}
              </ul>
            )}
            <Chart
              title="Context, in tokens"
              points={points.map((point) => ({ x: point.step, y: point.contextTokens }))}
              marks={summaries}
              formatX={step}
              formatY={compact}
            />
            <Chart title="Cost so far" points={costs} marks={summaries} formatX={step} formatY={money} />
            {!costs.length && (
              <p className="muted">
                The price of <code>{run.model.id}</code> is unknown. An admin can give it in the settings, under Models.
              </p>
            )}
          </>
        );
      }}
    </Loaded>
  );
}
