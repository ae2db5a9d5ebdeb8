import { CheckCircleFillIcon, CircleIcon } from "@primer/octicons-react";
import { Link } from "wouter";
import type { Agent, PlanStep, Run } from "../api/types";
import { modelName, money, repositoryName, sentence, whole } from "../lib/format";
import { Fact } from "../ui/Section";
import { Time } from "../ui/Text";

export function Plan({ steps }: { steps: PlanStep[] }) {
  return (
    <ol className="plan">
      {steps.map((step, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: two steps may have the same text
        <li key={index} className={step.done ? "muted" : undefined}>
          <span className={step.done ? "mark good" : "mark plain"}>
            {step.done ? <CheckCircleFillIcon size={14} aria-label="Done" /> : <CircleIcon size={14} />}
          </span>
          {step.text}
        </li>
      ))}
    </ol>
  );
}

export function Details({ agent, run }: { agent: Agent; run: Run }) {
  const [parent, checkpoint] = agent.forkedFrom?.split("/") ?? [];
  const branch = run.git?.branches[0]?.branch;
  const callsModel = agent.role !== "queue";
  const start = agent.repos[0];
  return (
    <>
      {run.plan.length > 0 && (
        <section className="stack tight">
          <h2>
            Plan{" "}
            <span className="tally">
              {run.plan.filter((step) => step.done).length} of {run.plan.length}
            </span>
          </h2>
          <Plan steps={run.plan} />
        </section>
      )}
      <section className="stack tight">
        <h2>Details</h2>
        <dl className="facts">
          <Fact name="Repository">
            <Link href={`/?${new URLSearchParams({ repository: agent.repository })}`} title={agent.repository}>
              {repositoryName(agent.repository)}
            </Link>
          </Fact>
          <Fact name="Role">{agent.projectId && sentence(agent.role)}</Fact>
          <Fact name="From">{start && <code>{start.startingRef ?? start.startingCommit.slice(0, 7)}</code>}</Fact>
          <Fact name="Branch">{branch && <span className="mono">{branch}</span>}</Fact>
          <Fact name="Fork of">
            {parent && <Link href={`/agents/${parent}/checkpoints`}>Checkpoint {checkpoint}</Link>}
          </Fact>
          {callsModel && (
            <Fact name="Model">
              {modelName(agent.model.id)}
              {agent.model.id.startsWith("recorded:") && " (recorded replies)"}
            </Fact>
          )}
          {run.weights?.adapter && (
            <Fact name="Weights">{run.weights.version ? `Version ${run.weights.version}` : run.weights.adapter}</Fact>
          )}
          <Fact name="Started by">{agent.createdBy}</Fact>
          <Fact name="Started">
            <Time at={agent.createdAt} />
          </Fact>
          <Fact name="Cost">{callsModel && money(agent.costUsd)}</Fact>
          {callsModel && (
            <Fact name="This run">
              {whole(run.usage.steps)} of {whole(run.limits.maxSteps)} steps, up to {money(run.limits.maxCostUsd)}
            </Fact>
          )}
        </dl>
      </section>
      {agent.notes.length > 0 && (
        <section className="stack tight">
          <h2>The agent's notes</h2>
          <p className="verbatim muted">{agent.notes.join("\n\n")}</p>
        </section>
      )}
      {run.friction && (
        <section className="stack tight">
          <h2>What made this hard</h2>
          <p className="verbatim muted">{run.friction}</p>
        </section>
      )}
    </>
  );
}
