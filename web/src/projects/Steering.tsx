import { PauseIcon } from "@primer/octicons-react";
import { Link } from "wouter";
import { api } from "../api/client";
import { useAction } from "../api/queries";
import type { Fields } from "../lib/forms";
import { submitOnModEnter } from "../lib/keyboard";
import { useMe } from "../lib/page";
import { useStored } from "../lib/stored";
import { FormButton } from "../ui/Dialog";
import { ActionButton, BudgetField, Check, Field, TextField } from "../ui/Fields";
import { Markdown } from "../ui/Markdown";
import { Callout } from "../ui/Section";
import { Problem } from "../ui/States";
import { Sentence } from "../ui/Text";
import { PROJECTS } from "./looks";
import { ChecksField, WidthField } from "./NewProject";
import { ofProject, type Project, tellProject } from "./queries";

const RESUME = "/v1/projects/{projectId}/resume";

type Props = { project: Project };

export function Controls({ project }: Props) {
  const { id, question, state } = project;
  return (
    <>
      {/* A message would be taken for the answer. */}
      {!question && (
        <FormButton
          label="Steer"
          title="Steer the project"
          about="Every agent of the project reads this, now or when it starts."
          submit="Send"
          act={(form) => tellProject(id, form.text("message"))}
        >
          <TextField label="Message" name="message" rows={5} required />
        </FormButton>
      )}
      {state !== "paused" && (
        <>
          <Terms project={project} label="Change terms" submit="Save" />
          <ActionButton act={() => api.POST("/v1/projects/{projectId}/pause", ofProject(id))}>
            <PauseIcon />
            Pause
          </ActionButton>
        </>
      )}
      <FormButton
        label="Cancel project"
        title="Cancel this project?"
        about="All its agents stop, and it cannot be resumed. What has landed stays on the branch."
        submit="Cancel project"
        danger
        act={() => api.POST("/v1/projects/{projectId}/cancel", ofProject(id))}
      />
    </>
  );
}

/** What the project needs from a person, or how it ended. */
export function Standing({ project }: Props) {
  const { mayWork } = useMe();
  const { pause, question, result, finishedAt, state } = project;
  return (
    <>
      {finishedAt && result && (
        <Callout tone={PROJECTS[state].tone} title="Result">
          <Markdown text={result} />
        </Callout>
      )}
      {!finishedAt && pause && (
        <Callout tone="warn" title="The project is paused, and its work is kept" actions={<Resume project={project} />}>
          <p className="verbatim">
            <Sentence text={pause.message} />
          </p>
        </Callout>
      )}
      {!finishedAt && question && (
        <Callout tone="warn" title="The project has a question">
          <Markdown text={question} />
          {mayWork && <Answer project={project} />}
        </Callout>
      )}
      {project.notices.map((notice) => (
        <p key={notice} className="muted">
          <Sentence text={notice} />
        </p>
      ))}
    </>
  );
}

function Answer({ project }: Props) {
  const [text, setText] = useStored("sessionStorage", `draft.${project.id}`, "");
  const action = useAction(() => tellProject(project.id, text).then(() => setText("")));
  return (
    <form
      className="stack tight"
      onSubmit={(event) => {
        event.preventDefault();
        if (text.trim() && !action.isPending) action.mutate();
      }}
    >
      <textarea
        aria-label="Your answer"
        placeholder="Every agent of the project reads your answer"
        rows={2}
        required
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={submitOnModEnter}
      />
      <div className="row end">
        <button type="submit" className="button primary" aria-busy={action.isPending}>
          Answer
        </button>
        <Problem error={action.error} />
      </div>
    </form>
  );
}

type Cap = "maxCostUsd" | "maxTokens";

const CAP_TO_RAISE: Record<string, Cap> = {
  project_budget: "maxCostUsd",
  project_tokens: "maxTokens",
  // A model without a price goes on once it is given a cap in tokens.
  project_unpriced: "maxTokens",
};

function Resume({ project }: Props) {
  const code = project.pause?.code;
  // These two end when an admin lifts them.
  if (code === "all_paused") return null;
  if (code === "budget_limit") {
    return (
      <Link className="button" href="/settings/budgets">
        See the budgets
      </Link>
    );
  }
  const hit = CAP_TO_RAISE[code ?? ""];
  if (hit) return <Terms project={project} label="Raise the budget" submit="Resume" hit={hit} />;
  return (
    <>
      <ActionButton look="primary" act={() => api.POST(RESUME, ofProject(project.id))}>
        Resume
      </ActionButton>
      <Terms project={project} label="Change terms" submit="Resume" />
    </>
  );
}

function Terms({ project, label, submit, hit }: Props & { label: string; submit: string; hit?: Cap }) {
  const offered = (cap: Cap) => project[cap] * (cap === hit ? 2 : 1);
  function save(form: Fields) {
    // Whoever sets a budget pays from then on, so what was left as it is must not be sent.
    const changed = <T,>(now: T, before: T) => (JSON.stringify(now) === JSON.stringify(before) ? undefined : now);
    const body = {
      maxCostUsd: changed(form.number("budget"), project.maxCostUsd),
      maxTokens: changed(form.number("tokens"), project.maxTokens),
      width: changed(form.number("width"), project.width),
      checks: changed(form.lines("checks"), project.checks),
      accept: form.checked("accept"),
    };
    return api.POST(RESUME, { ...ofProject(project.id), body });
  }
  return (
    <FormButton
      label={label}
      look={hit ? "primary" : ""}
      title="The project's terms"
      about="The budget is for the project's whole life, with what it has spent."
      submit={submit}
      act={save}
    >
      <div className="pairs">
        <BudgetField required defaultValue={offered("maxCostUsd")} />
        <Field label="Tokens" name="tokens" type="number" min={1} required defaultValue={offered("maxTokens")} />
        <WidthField required defaultValue={project.width} />
      </div>
      <ChecksField defaultValue={project.checks.join("\n")} />
      {project.branch && (
        <Check
          name="accept"
          label="I have read the branch. Take its set-up, checks and rules in place of the base's."
        />
      )}
    </FormButton>
  );
}
