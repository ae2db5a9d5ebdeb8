import { LawIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { LIVE, usePages } from "../api/queries";
import type { Item } from "../api/types";
import { count, percent, repositoryName, sentence } from "../lib/format";
import { useMe } from "../lib/page";
import { FormButton } from "../ui/Dialog";
import { ActionButton, Field, TextField } from "../ui/Fields";
import { Records, Section } from "../ui/Section";
import { More } from "../ui/States";
import { Badge, Outside, type Tone } from "../ui/Text";

type Rule = Item<"/v1/learning/rules">;

const TONES: Record<Rule["state"], Tone> = { live: "good", trial: "accent", unused: "plain", retired: "plain" };

export function Rules({ repository }: { repository?: string }) {
  const rules = usePages(
    ["rules", repository],
    (cursor) => api.GET("/v1/learning/rules", { params: { query: { repository, cursor } } }),
    LIVE,
  );
  return (
    <Section title="Learned rules" about="Coders and reviewers get them. One that stops helping retires.">
      <Records
        query={rules}
        what="rules"
        icon={LawIcon}
        hint="What maintainers ask for, or dismiss, in three pull requests becomes one."
        footer={<More pages={rules} />}
      >
        {(each) => <RuleRow key={each.id} rule={each} />}
      </Records>
    </Section>
  );
}

function RuleRow({ rule }: { rule: Rule }) {
  const { mayWork } = useMe();
  const { state, text, folder, acceptanceRate, sources } = rule;
  const change = (body: { text?: string; folder?: string; retired?: boolean }) =>
    api.PATCH("/v1/learning/rules/{ruleId}", { params: { path: { ruleId: rule.id } }, body });
  return (
    <li>
      <div className="grow">
        <strong className="verbatim">{text}</strong>
        <small>
          {repositoryName(rule.repository)}
          {folder && ` · in ${folder}/`} ·{" "}
          {acceptanceRate == null
            ? "No use yet"
            : `Accepted in ${percent(acceptanceRate)} of ${count(rule.uses, "use")}`}
          {rule.retired && ` · ${rule.retired}`}
        </small>
        <details>
          <summary>{count(sources.length, "source")}</summary>
          {sources.map((each, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: two sources may be alike in every way
            <small key={index} className="verbatim">
              <Outside href={each.url}>{each.path || "Review"}</Outside>: {each.text}
            </small>
          ))}
        </details>
      </div>
      <div className="row">
        <Badge tone={TONES[state]}>{sentence(state)}</Badge>
        {mayWork && (
          <>
            <FormButton
              label="Edit"
              look="quiet"
              title="Edit the rule"
              about="New words start its count of uses again."
              submit="Save"
              act={(form) => change({ text: form.text("text"), folder: form.text("folder") })}
            >
              <TextField label="Rule" name="text" defaultValue={text} maxLength={300} required />
              <Field label="Folder" name="folder" defaultValue={folder} placeholder="Everywhere" />
            </FormButton>
            <ActionButton look="quiet" act={() => change({ retired: state !== "retired" })}>
              {state === "retired" ? "Restore" : "Retire"}
            </ActionButton>
          </>
        )}
      </div>
    </li>
  );
}
