import { Link } from "wouter";
import { api } from "../api/client";
import { ofRun } from "../api/queries";
import type { Agent, Run } from "../api/types";
import { modelAndBudget } from "../lib/forms";
import { FormButton } from "../ui/Dialog";
import { ActionButton, BudgetField, Field, ModelField } from "../ui/Fields";
import { Markdown } from "../ui/Markdown";
import { Callout } from "../ui/Section";
import { Sentence } from "../ui/Text";
import { Plan } from "./Details";

const RESUME = "/v1/agents/{agentId}/runs/{runId}/resume";

/** What the run needs from a person, with the way to give it. */
export function Attention({ agent, run }: { agent: Agent; run: Run }) {
  // Its evaluation runs it again if need be, and the page's head says why.
  if (agent.role === "examinee") return null;
  if (run.waiting?.reason === "answer") {
    return (
      <Callout tone="warn" title="The agent has a question">
        <Markdown text={run.waiting.question ?? ""} />
      </Callout>
    );
  }
  if (run.waiting) {
    const approve = (
      <ActionButton look="primary" act={() => api.POST("/v1/agents/{agentId}/runs/{runId}/approve", ofRun(run))}>
        Approve the plan
      </ActionButton>
    );
    return (
      <Callout
        tone="warn"
        title="The plan is ready for approval"
        actions={
          <>
            {approve}
            <span className="muted">Or say below what to change.</span>
          </>
        }
      >
        {run.waiting.question && <Markdown text={run.waiting.question} />}
        <Plan steps={run.plan} />
      </Callout>
    );
  }
  if (run.phase === "paused") {
    // These pause the whole project, which is resumed as one.
    const together = agent.projectId && !["requested", "all_paused", "budget_limit"].includes(run.pause?.code ?? "");
    const actions = together ? (
      <Link className="button" href={`/projects/${agent.projectId}`}>
        Resume on the project's page
      </Link>
    ) : (
      <Resume run={run} />
    );
    return (
      <Callout tone="warn" title="The run is paused, and its work is kept" actions={actions}>
        <p>
          <Sentence text={run.pause?.message ?? ""} />
        </p>
      </Callout>
    );
  }
  if (!run.error) return null;
  if (run.status === "FINISHED" && !agent.projectId) return <Unpublished run={run} error={run.error} />;
  return (
    <Callout
      tone="bad"
      title="The run could not go on"
      actions={
        <Link className="button" href={`/agents/${agent.id}/receipt`}>
          See the logs
        </Link>
      }
    >
      <p className="verbatim">
        <Sentence text={run.error.message} />
      </p>
      {agent.role === "coder" && (
        <p className="muted">Once that is mended, send a follow-up. It goes on from the work that was saved.</p>
      )}
    </Callout>
  );
}

function Unpublished({ run, error }: { run: Run; error: NonNullable<Run["error"]> }) {
  const publish = () => api.POST("/v1/agents/{agentId}/runs/{runId}/publish", ofRun(run));
  const mayPass = !["fork_not_read", "push_withheld"].includes(error.code);
  const actions = mayPass ? (
    <ActionButton look="primary" act={publish}>
      Publish again
    </ActionButton>
  ) : (
    error.code === "fork_not_read" && (
      <FormButton
        label="Push the fork's commits"
        title="Have you read the fork's commits?"
        about="Once they are pushed, the repository's CI runs them with its secrets."
        submit="I have read them; push"
        danger
        act={publish}
      />
    )
  );
  return (
    <Callout tone="bad" title="The work is finished, but not published" actions={actions}>
      <p className="verbatim">
        <Sentence text={error.message} />
      </p>
      {mayPass && <p className="muted">Once that is mended, publish again. No second pull request is opened.</p>}
    </Callout>
  );
}

function Resume({ run }: { run: Run }) {
  const code = run.pause?.code ?? "";
  // It ends when an admin lifts it, and resuming would be refused.
  if (code === "all_paused") return null;
  const capped = ["cost_limit", "step_limit", "token_limit", "time_limit"].includes(code);
  // The cap that was hit is offered doubled.
  const raised = (hit: string, cap: number) => (code === hit ? cap * 2 : cap);
  return (
    <>
      {code === "budget_limit" ? (
        <Link className="button" href="/settings/budgets">
          See the budgets
        </Link>
      ) : (
        !capped && (
          <ActionButton look="primary" act={() => api.POST(RESUME, ofRun(run))}>
            Resume
          </ActionButton>
        )
      )}
      <FormButton
        label={capped ? "Raise the limit" : "Change model or limits"}
        look={capped ? "primary" : ""}
        title="Resume the run"
        submit="Resume"
        act={(form) => {
          const { model, limits } = modelAndBudget(form);
          const caps = {
            maxSteps: form.number("steps"),
            maxTokens: form.number("tokens"),
            maxHours: form.number("hours"),
          };
          return api.POST(RESUME, { ...ofRun(run), body: { model, limits: { ...limits, ...caps } } });
        }}
      >
        <div className="pairs">
          <BudgetField defaultValue={raised("cost_limit", run.limits.maxCostUsd)} />
          <Field
            label="Steps"
            name="steps"
            type="number"
            min={1}
            defaultValue={raised("step_limit", run.limits.maxSteps)}
          />
          <Field
            label="Tokens"
            name="tokens"
            type="number"
            min={1}
            defaultValue={raised("token_limit", run.limits.maxTokens)}
          />
          <Field
            label="Hours"
            name="hours"
            type="number"
            min={0}
            step="any"
            defaultValue={raised("time_limit", run.limits.maxHours)}
          />
        </div>
        <ModelField placeholder={run.model.id} />
      </FormButton>
    </>
  );
}
