import { type ComponentProps, useState } from "react";
import { useLocation } from "wouter";
import { api, body } from "../api/client";
import { once } from "../api/queries";
import type { Fields } from "../lib/forms";
import { FormButton } from "../ui/Dialog";
import { BudgetField, Check, Field, RepositoryField, TextField } from "../ui/Fields";

export function NewProject() {
  const [, navigate] = useLocation();
  async function start(form: Fields) {
    const models = form.lines("models");
    const planned = !form.checked("best");
    const wish = {
      goal: form.text("goal"),
      repo: form.text("repository"),
      startingRef: form.optional("branch"),
      checks: form.lines("checks"),
      maxCostUsd: form.number("budget"),
      width: form.number("width"),
      attempts: form.number("attempts"),
      planned,
      models,
    };
    const project = await body(once(wish, (headers) => api.POST("/v1/projects", { body: wish, headers })));
    navigate(`/projects/${project.id}`);
  }
  return (
    <FormButton label="New project" look="primary" title="Start a project" submit="Start project" act={start}>
      <TextField label="Goal" name="goal" rows={5} required placeholder="Say what done looks like." />
      <div className="pairs">
        <RepositoryField />
        <Field label="Branch" name="branch" placeholder="Default" />
      </div>
      <ChecksField />
      <Manner />
    </FormButton>
  );
}

function Manner() {
  const [best, setBest] = useState(false);
  return (
    <>
      <Check
        label="Best of N: several attempts at one task, with no planner"
        name="best"
        checked={best}
        onChange={(event) => setBest(event.target.checked)}
      />
      <div className="pairs">
        <BudgetField hint="For the whole project." />
        {best ? (
          <Field label="Attempts" name="attempts" type="number" min={2} max={8} defaultValue={3} required />
        ) : (
          <WidthField placeholder="Default" />
        )}
      </div>
      {best && (
        <TextField
          label="Models"
          name="models"
          rows={2}
          spellCheck={false}
          placeholder="The default model"
          hint="One provider:name a line. The attempts take them in turn."
        />
      )}
    </>
  );
}

export function WidthField(input: ComponentProps<"input">) {
  return <Field label="Width" name="width" type="number" min={1} hint="How many agents work at once." {...input} />;
}

export function ChecksField(area: ComponentProps<"textarea">) {
  return (
    <TextField
      label="Checks"
      name="checks"
      rows={2}
      spellCheck={false}
      hint="One command a line. The project is done only when they pass."
      {...area}
    />
  );
}
