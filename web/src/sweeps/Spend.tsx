import { CreditCardIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { LIVE, usePages } from "../api/queries";
import type { Item } from "../api/types";
import { count, money, repositoryName, sentence } from "../lib/format";
import type { Fields } from "../lib/forms";
import { useMe } from "../lib/page";
import { Figure } from "../ui/Chart";
import { FormButton } from "../ui/Dialog";
import { Check, Field } from "../ui/Fields";
import { Meter, Row, Section } from "../ui/Section";
import { Empty, Loaded, More } from "../ui/States";
import { Badge } from "../ui/Text";

type Budget = Item<"/v1/sweep-budgets">;

export function Spend({ repository }: { repository?: string }) {
  const budgets = usePages(
    ["sweep budgets", repository],
    (cursor) => api.GET("/v1/sweep-budgets", { params: { query: { repository, cursor } } }),
    LIVE,
  );
  return (
    <Loaded query={budgets} what="the spending">
      {(items) =>
        items.length ? (
          <>
            {items.map((each) => (
              <Spending key={each.repository} budget={each} />
            ))}
            <More pages={budgets} />
          </>
        ) : (
          <Empty icon={CreditCardIcon} title="No repository has sweeps">
            Each gets a budget with its first schedule.
          </Empty>
        )
      }
    </Loaded>
  );
}

function Spending({ budget }: { budget: Budget }) {
  const { isAdmin } = useMe();
  const waiting = budget.shares.reduce((sum, each) => sum + each.waiting, 0);
  return (
    <Section title={repositoryName(budget.repository)} action={isAdmin && <Terms budget={budget} />}>
      <dl className="card figures">
        <Figure name="Spent this month" value={money(budget.spentUsd)} note={`of ${money(budget.monthlyUsd)}`} />
        <Figure name="Open" value={`${budget.open} of ${budget.maxOpen}`} note={`At most ${budget.pace}`} />
        <Figure name="Waiting" value={String(waiting)} note={budget.approval ? "Approved" : "No approval needed"} />
        <Figure name="Cap for each" value={money(budget.maxCostUsd)} note="Its agent is stopped there" />
      </dl>
      <ul className="card records">
        {budget.shares.map(({ share, percent, allottedUsd, spentUsd, borrowedUsd, waiting }) => (
          <Row
            key={share}
            title={`${sentence(share)}, ${percent}%`}
            note={
              <>
                {money(spentUsd)} of {money(allottedUsd)}
                {budget.spentUsd > 0 && ` · ${Math.round((100 * spentUsd) / budget.spentUsd)}% of what was spent`}
                {share !== "reserve" && ` · ${count(waiting, "proposal")} waiting`}
                <Meter share={spentUsd && spentUsd / allottedUsd} tone={borrowedUsd ? "warn" : "accent"} />
              </>
            }
          >
            {borrowedUsd > 0 && <Badge tone="warn">Borrowed {money(borrowedUsd)}</Badge>}
          </Row>
        ))}
      </ul>
    </Section>
  );
}

function Terms({ budget }: { budget: Budget }) {
  const save = (form: Fields) =>
    api.PUT("/v1/sweep-budgets", {
      body: {
        repository: budget.repository,
        monthlyUsd: form.number("monthlyUsd"),
        maxCostUsd: form.number("maxCostUsd"),
        maxOpen: form.number("maxOpen"),
        maxPerDay: form.number("maxPerDay"),
        approval: form.checked("approval"),
        split: Object.fromEntries(budget.shares.map(({ share }) => [share, form.number(share) ?? 0])),
      },
    });
  const number = { type: "number", min: 0, required: true };
  return (
    <FormButton label="Change" title="Budget and caps" about="The split adds up to 100." submit="Save" act={save}>
      <div className="pairs">
        <Field {...number} label="Dollars a month" name="monthlyUsd" step="any" defaultValue={budget.monthlyUsd} />
        <Field {...number} label="Dollars a proposal" name="maxCostUsd" step="any" defaultValue={budget.maxCostUsd} />
        <Field {...number} label="Open pull requests" name="maxOpen" defaultValue={budget.maxOpen} />
        <Field {...number} label="New ones a day" name="maxPerDay" defaultValue={budget.maxPerDay} />
        {budget.shares.map(({ share, percent }) => (
          <Field {...number} key={share} label={`${sentence(share)} (%)`} name={share} defaultValue={percent} />
        ))}
      </div>
      <Check label="Each proposal waits for approval" name="approval" defaultChecked={budget.approval} />
    </FormButton>
  );
}
