import { CreditCardIcon } from "@primer/octicons-react";
import { useState } from "react";
import { api } from "../api/client";
import { useAll, useGet, useInstallation } from "../api/queries";
import type { Item } from "../api/types";
import { money } from "../lib/format";
import { useMe } from "../lib/page";
import { FormButton, Remove } from "../ui/Dialog";
import { ActionButton, Choice, Field, RepositoryField } from "../ui/Fields";
import { Meter, Records, Row, Section } from "../ui/Section";
import { Badge } from "../ui/Text";

type Budget = Item<"/v1/budgets">;

const put = (scope: Budget["scope"], key: string, monthlyUsd: number | null) =>
  api.PUT("/v1/budgets", { body: { scope, key, monthlyUsd } });

function Amount({ initial }: { initial?: number | null }) {
  return (
    <Field
      label="Dollars a month"
      name="amount"
      type="number"
      min={0}
      step="any"
      required
      defaultValue={initial ?? undefined}
    />
  );
}

export function Budgets() {
  const { isAdmin } = useMe();
  const budgets = useGet(["budgets"], () => api.GET("/v1/budgets"));
  const action = isAdmin && (
    <FormButton
      label="Set a budget"
      look="primary"
      title="Set a monthly budget"
      submit="Save"
      act={(form) => put(form.text("scope") as Budget["scope"], form.text("key"), form.number("amount") ?? null)}
    >
      <Scope />
      <Amount />
    </FormButton>
  );
  return (
    <>
      <Section
        title="Budgets"
        about="Checked before each model call. A run that would pass one pauses. Months are by UTC."
        action={action}
      >
        <Records
          query={budgets}
          what="budgets"
          icon={CreditCardIcon}
          hint={`Each run still has a cap of its own. ${isAdmin ? "Set" : "An admin can set"} a budget to limit the month.`}
        >
          {(budget) => <Spending key={`${budget.scope} ${budget.key}`} budget={budget} />}
        </Records>
      </Section>
      {isAdmin && <PauseSwitch />}
    </>
  );
}

function Scope() {
  const [scope, setScope] = useState("installation");
  return (
    <>
      <Choice label="For" name="scope" value={scope} onChange={(event) => setScope(event.target.value)}>
        <option value="installation">The whole installation</option>
        <option value="repository">A repository</option>
        <option value="person">A person</option>
      </Choice>
      {scope === "repository" && <RepositoryField name="key" />}
      {scope === "person" && <Person />}
    </>
  );
}

function Person() {
  const members = useAll(["all members"], (cursor) =>
    api.GET("/v1/members", { params: { query: { cursor, limit: 100 } } }),
  );
  return <Field label="Person" name="key" required options={members.data?.map((member) => member.name)} />;
}

function Spending({ budget: { scope, key, monthlyUsd, spentUsd } }: { budget: Budget }) {
  const { isAdmin } = useMe();
  const name = key || "The whole installation";
  const share = monthlyUsd ? spentUsd / monthlyUsd : 1;
  const tone = share >= 1 ? "bad" : share >= 0.8 ? "warn" : "accent";
  return (
    <Row
      title={name}
      note={
        <>
          {money(spentUsd)} of {money(monthlyUsd)} this month
          <span className="budget">
            <Meter share={share} tone={tone} />
          </span>
        </>
      }
    >
      {tone !== "accent" && <Badge tone={tone}>{tone === "bad" ? "Used up" : "Nearly used up"}</Badge>}
      {isAdmin && (
        <>
          <FormButton
            label="Change"
            look="quiet"
            title={name}
            submit="Save"
            act={(form) => put(scope, key, form.number("amount") ?? null)}
          >
            <Amount initial={monthlyUsd} />
          </FormButton>
          <Remove name="this budget" about="Runs that it has paused go on." act={() => put(scope, key, null)} />
        </>
      )}
    </Row>
  );
}

function PauseSwitch() {
  const paused = useInstallation().data?.paused;
  const set = (paused: boolean) => api.PUT("/v1/pause", { body: { paused } });
  return (
    <ul className="card records">
      <Row
        title={paused ? "Everything is paused" : "Pause everything"}
        note="Every run stops and keeps its work. New ones wait."
      >
        {paused ? (
          <ActionButton act={() => set(false)}>Resume everything</ActionButton>
        ) : (
          <FormButton
            label="Pause everything"
            title="Pause every agent?"
            about="Commands and model requests stop at once, for everyone, until an admin resumes them."
            submit="Pause"
            danger
            act={() => set(true)}
          />
        )}
      </Row>
    </ul>
  );
}
