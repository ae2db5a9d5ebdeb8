import { api } from "../api/client";
import { sentence } from "../lib/format";
import type { Fields } from "../lib/forms";
import { FormButton } from "../ui/Dialog";
import { ActionButton, Check, Choice, Field, TextField } from "../ui/Fields";
import type { Triage } from "./looks";

const CHOICES = {
  kind: ["bug", "feature", "question", "docs", "chore", "spam"],
  priority: ["low", "medium", "high", "urgent"],
  size: ["small", "medium", "large"],
} as const;
const NAMES = ["kind", "priority", "size"] as const;

const of = (triage: Triage) => ({ params: { path: { triageId: triage.id } } });

export function Decisions({ triage }: { triage: Triage }) {
  const { state, number, url, reproduction } = triage;
  const hasResult = ["suggested", "accepted", "dismissed"].includes(state);
  const repo = url.replace(/\/issues\/\d+$/, "");
  return (
    <div className="row">
      {hasResult && <Accept triage={triage} />}
      {hasResult && <Correct triage={triage} />}
      {(state !== "dismissed" || reproduction?.state === "running") && (
        <ActionButton act={() => api.POST("/v1/triage/{triageId}/undo", of(triage))}>
          {triage.actions.some((each) => each.state === "done") ? "Undo all" : "Dismiss"}
        </ActionButton>
      )}
      {!["queued", "running"].includes(state) && (
        <ActionButton act={() => api.POST("/v1/triage", { body: { repo, number } })}>
          {hasResult ? "Triage again" : "Triage now"}
        </ActionButton>
      )}
      {triage.author && triage.isOpen && reproduction?.state !== "running" && (
        <FormButton
          label="Reproduce"
          title="Try to reproduce it?"
          about="An agent with a shell, and no secrets, gets the issue's text. Read that first."
          submit="Start"
          act={(form) =>
            api.POST("/v1/triage/{triageId}/reproduce", { ...of(triage), body: { fix: form.checked("fix") } })
          }
        >
          <Check label="Hand the failing test to a coding agent" name="fix" defaultChecked />
        </FormButton>
      )}
      {triage.isOpen && reproduction?.state === "reproduced" && !triage.fixerId && (
        <FormButton
          label="Fix"
          title="Have it fixed?"
          about="A coding agent, with the repository's secrets, gets the issue and the failing test. Read both first."
          submit="Start"
          act={() => api.POST("/v1/triage/{triageId}/fix", of(triage))}
        />
      )}
    </div>
  );
}

function Accept({ triage }: { triage: Triage }) {
  const { labels, owner, duplicateOf } = triage.judgements;
  const deeds = [
    ["label", labels?.value.length && `Add the labels: ${labels.value.join(", ")}`],
    ["assign", /^@[^/]+$/.test(owner?.value ?? "") && `Assign ${owner?.value}`],
    ["comment", "Comment with the result"],
    ["close", duplicateOf?.value && `Close it as a duplicate of #${duplicateOf.value}`],
  ] as const;
  function accept(form: Fields) {
    const apply = deeds.map(([deed]) => deed).filter(form.checked);
    return api.POST("/v1/triage/{triageId}/accept", { ...of(triage), body: { apply } });
  }
  return (
    <FormButton
      label="Accept"
      look="primary"
      title="Accept this triage"
      about="If it is ready for an agent, a sweep may then take it. All that you apply can be undone."
      submit="Apply"
      act={accept}
    >
      {deeds.map(([deed, label]) =>
        label ? <Check key={deed} label={label} name={deed} defaultChecked={deed === "label"} /> : null,
      )}
    </FormButton>
  );
}

function Correct({ triage }: { triage: Triage }) {
  const { judgements } = triage;
  const owner = judgements.owner?.value ?? "";
  function correct(form: Fields) {
    const given = {
      ...Object.fromEntries(NAMES.map((name) => [name, form.text(name)])),
      labels: form.lines("labels"),
      duplicateOf: form.number("duplicateOf") ?? null,
      owner: form.optional("owner") ?? null,
      ready: form.checked("ready"),
    };
    // Only what was changed, since a correction stands against every later triage.
    const before = (name: string) =>
      judgements[name as keyof typeof judgements]?.value ?? (name === "labels" ? [] : null);
    const changed = Object.entries(given).filter(
      ([name, value]) => JSON.stringify(value) !== JSON.stringify(before(name)),
    );
    return api.PATCH("/v1/triage/{triageId}", { ...of(triage), body: Object.fromEntries(changed) });
  }
  return (
    <FormButton
      label="Correct"
      title="Correct this triage"
      about="No later triage changes what you set."
      submit="Save"
      act={correct}
    >
      <div className="pairs">
        {NAMES.map((name) => (
          <Choice key={name} label={sentence(name)} name={name} defaultValue={judgements[name]?.value}>
            {CHOICES[name].map((value) => (
              <option key={value} value={value}>
                {sentence(value)}
              </option>
            ))}
          </Choice>
        ))}
        <Field
          label="Duplicate of"
          name="duplicateOf"
          type="number"
          min="1"
          defaultValue={judgements.duplicateOf?.value ?? ""}
        />
      </div>
      <Field label="Owner" name="owner" placeholder="@login" defaultValue={owner} />
      <TextField
        label="Labels"
        name="labels"
        hint={`One a line, of: ${triage.labelChoices.slice(0, 30).join(", ") || "none"}`}
        defaultValue={judgements.labels?.value.join("\n")}
      />
      <Check label="Ready for an agent" name="ready" defaultChecked={judgements.ready?.value} />
    </FormButton>
  );
}
