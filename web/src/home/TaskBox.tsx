import { useRef } from "react";
import { useLocation } from "wouter";
import { api, body } from "../api/client";
import { useInstallation, useRepositories } from "../api/queries";
import type { Prompt } from "../api/types";
import { type Fields, modelAndBudget } from "../lib/forms";
import { useStored } from "../lib/stored";
import { BudgetField, Check, Field, ModelField, RepositoryField } from "../ui/Fields";
import { PromptBox } from "../ui/PromptBox";

export function TaskBox() {
  const [, navigate] = useLocation();
  const [chosen, setChosen] = useStored<string | null>("localStorage", "repository", null);
  const known = useRepositories().data?.items;
  const model = useInstallation().data?.model;
  const attempt = useRef({ sent: "", key: "" });

  async function start(prompt: Prompt, form: Fields) {
    const task = {
      prompt,
      repos: [{ url: form.text("repository"), startingRef: form.optional("branch") }],
      mode: form.checked("plan") ? ("plan" as const) : undefined,
      autoCreatePR: "auto" as const,
      ...modelAndBudget(form),
    };
    // Sending the same task again, after an answer was lost, must not start a second agent.
    const sent = JSON.stringify(task);
    if (attempt.current.sent !== sent)
      attempt.current = { sent, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    const { agent } = await body(
      api.POST("/v1/agents", { body: task, headers: { "Idempotency-Key": attempt.current.key } }),
    );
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
          <Field label="Branch" name="branch" placeholder="Default" />
          <ModelField placeholder={model?.split(":").slice(1).join(":") || "provider:name"} />
          <BudgetField />
        </div>
      }
      extra={<Check name="plan" label="Plan first" />}
    />
  );
}
