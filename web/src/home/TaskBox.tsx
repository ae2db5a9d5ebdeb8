import type { ChangeEvent } from "react";
import { useLocation } from "wouter";
import { api, body } from "../api/client";
import { once, useInstallation, useRepositories } from "../api/queries";
import type { Prompt } from "../api/types";
import { modelName } from "../lib/format";
import { type Fields, modelAndBudget } from "../lib/forms";
import { useStored } from "../lib/stored";
import { BudgetField, Check, Field, ModelField, RepositoryField } from "../ui/Fields";
import { PromptBox } from "../ui/PromptBox";

const NO_OPTIONS = { branch: "", model: "", budget: "", plan: false };

export function TaskBox() {
  const [, navigate] = useLocation();
  const [chosen, setChosen] = useStored<string | null>("localStorage", "repository", null);
  const known = useRepositories().data?.items;
  const model = useInstallation().data?.model;
  // A draft that came back without its budget or "Plan first" would start a run that nobody asked for.
  const [options, setOptions] = useStored("sessionStorage", "draft.options", NO_OPTIONS);
  const kept = (name: "branch" | "model" | "budget") => ({
    value: options[name],
    onChange: (event: ChangeEvent<HTMLInputElement>) => setOptions({ ...options, [name]: event.target.value }),
  });

  async function start(prompt: Prompt, form: Fields) {
    const task = {
      prompt,
      repos: [{ url: form.text("repository"), startingRef: form.optional("branch") }],
      mode: form.checked("plan") ? ("plan" as const) : undefined,
      autoCreatePR: "auto" as const,
      ...modelAndBudget(form),
    };
    const { agent } = await once(task, (headers) => body(api.POST("/v1/agents", { body: task, headers })));
    setOptions(NO_OPTIONS);
    navigate(`/agents/${agent.id}`);
  }

  return (
    <PromptBox
      id="task"
      draft="task"
      label="Task"
      placeholder="Describe a task. Say what done looks like, and paste screenshots if they help."
      submit="Start agent"
      act={start}
      options={
        <div className="task-options">
          <RepositoryField
            value={chosen ?? (known?.length === 1 ? known[0]?.url : "")}
            onChange={(event) => setChosen(event.target.value)}
          />
          <Field label="Branch" name="branch" placeholder="Default" {...kept("branch")} />
          <ModelField placeholder={model ? modelName(model) : "provider:name"} {...kept("model")} />
          <BudgetField {...kept("budget")} />
        </div>
      }
      extra={
        <Check
          name="plan"
          label="Plan first"
          checked={options.plan}
          onChange={(event) => setOptions({ ...options, plan: event.target.checked })}
        />
      }
    />
  );
}
