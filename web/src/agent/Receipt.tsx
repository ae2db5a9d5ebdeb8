import { AlertIcon, CheckIcon, DashIcon, ShieldCheckIcon, XIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { ofRun, useGet } from "../api/queries";
import type { Agent, Receipt, Run } from "../api/types";
import { count, duration, sentence, whole } from "../lib/format";
import { useParameter } from "../lib/page";
import { LogButton } from "../ui/Log";
import { Empty, Loaded } from "../ui/States";
import { StatusIcon, VERDICTS } from "../ui/Status";
import { Badge, Output, Sentence } from "../ui/Text";

type Check = NonNullable<Receipt["checks"]>[number];

const MARKS = {
  passed: { label: "Passed", tone: "good", icon: CheckIcon },
  failed: { label: "Failed", tone: "bad", icon: XIcon },
  no_worse: { label: "No worse", tone: "warn", icon: DashIcon },
  unchecked: { label: "Unchecked", tone: "plain", icon: DashIcon },
} as const;

export function ReceiptTab({ agent, runs }: { agent: Agent; runs: Run[] }) {
  const [chosen, choose] = useParameter("run");
  const listed = chosen ? runs.find((each) => each.id === chosen) : runs[0];
  // A merge queue has far more runs than are listed.
  const older = useGet(
    ["agent", agent.id, "run", chosen],
    () => api.GET("/v1/agents/{agentId}/runs/{runId}", ofRun({ agentId: agent.id, id: chosen })),
    { enabled: !listed },
  );
  const run = listed ?? older.data;
  if (!run)
    return (
      <Loaded query={older} what="that run">
        {() => null}
      </Loaded>
    );
  return (
    <>
      {runs.length > 1 && (
        <select aria-label="Run" value={run.id} onChange={(event) => choose(event.target.value)}>
          {!listed && <option value={run.id}>An earlier run: {run.prompt.slice(0, 70)}</option>}
          {runs.map((each, index) => (
            <option key={each.id} value={each.id}>
              Run {runs.length - index}: {each.prompt.slice(0, 70)}
            </option>
          ))}
        </select>
      )}
      {run.verification ? (
        <Proof receipt={run.verification} />
      ) : (
        <Empty icon={ShieldCheckIcon} title={run.phase === "done" ? "This run has no receipt" : "No receipt yet"}>
          {run.phase === "done"
            ? `It ended before its work was checked. ${agent.role === "coder" ? "Send a follow-up to finish it." : ""}`
            : "When the agent finishes, Overnight runs the checks on its commit in a fresh sandbox."}
        </Empty>
      )}
      <Logs run={run} />
    </>
  );
}

export function Proof({ receipt }: { receipt: Receipt }) {
  const look = VERDICTS[receipt.verdict];
  const { checks = [], flags = [], flagsTotal = 0 } = receipt;
  return (
    <>
      <section className={`callout stack tight ${look.tone}`}>
        <h2 className="row">
          <StatusIcon look={look} />
          {look.label}
        </h2>
        <p>
          <Sentence text={receipt.reason} />
        </p>
        {receipt.commit && receipt.baseCommit && (
          <p className="muted">
            Overnight checked <code>{receipt.commit.slice(0, 7)}</code> against{" "}
            <code>{receipt.baseCommit.slice(0, 7)}</code>, in fresh sandboxes.
          </p>
        )}
      </section>
      {flags.map((flag) => (
        <section key={`${flag.code} ${flag.path} ${flag.message}`} className="card padded stack tight">
          <h2 className="row">
            <span className="mark warn">
              <AlertIcon />
            </span>
            {sentence(flag.code)} {flag.path && <code>{flag.path}</code>}
          </h2>
          <p>
            <Sentence text={flag.message} />
          </p>
          <Names title="Tests" of={flag.tests} />
        </section>
      ))}
      {flagsTotal > flags.length && <p className="muted">And {count(flagsTotal - flags.length, "more flag")}.</p>}
      {receipt.setupOutput && <Output label="Output of set-up" text={receipt.setupOutput} />}
      {checks.map((check) => (
        <CheckCard key={`${check.source} ${check.command}`} check={check} />
      ))}
      {checks.length > 0 && !receipt.failToPass?.total && (
        <p className="muted">No test fails without the change and passes with it.</p>
      )}
    </>
  );
}

function CheckCard({ check }: { check: Check }) {
  const look = MARKS[check.status];
  return (
    <section className="card padded stack">
      <div>
        <h2 className="check-title">
          <StatusIcon look={look} />
          <span className="mono verbatim grow">{check.command}</span>
          {check.source === "goal" && <Badge>Goal</Badge>}
          <span className={`ink ${look.tone}`}>{look.label}</span>
        </h2>
        {check.note && check.note !== "passed" && (
          <p className="muted">
            It <Sentence text={check.note} />.
          </p>
        )}
        {check.source === "goal" && check.status !== "passed" && (
          <p className="muted">A check of the project's goal may fail until the end, but never get worse.</p>
        )}
      </div>
      <dl className="pairs outcomes">
        <div>
          <dt>On the base commit</dt>
          <dd>{figures(check.base)}</dd>
        </div>
        <div>
          <dt>With the change</dt>
          <dd>{figures(check)}</dd>
        </div>
      </dl>
      <Names title="Fails without the change and passes with it" of={check.failToPass} />
      <Names title="Failing" of={check.failing} />
      <Names title="Failing on the base too" of={check.alreadyFailing} />
      <Names title="Flaky" of={check.flaky} />
      {check.output && <Output label="Output of the check" text={check.output} />}
    </section>
  );
}

function figures(outcome: Check["base"]) {
  if (!outcome) return "Not run";
  const ending = outcome.exitCode == null ? sentence(outcome.ending ?? "stopped") : `Exit ${outcome.exitCode}`;
  const counts = Object.entries(outcome.tests ?? {})
    .filter(([, number]) => number)
    .map(([name, number]) => `${whole(number)} ${name}`);
  return [ending, ...counts, duration(outcome.seconds)].join(" · ");
}

function Names({ title, of: { names = [], total = 0 } = {} }: { title: string; of: Check["failing"] }) {
  if (!total) return null;
  return (
    <div>
      <small>{title}</small>
      <ul className="mono">
        {names.map((name) => (
          <li key={name}>{name}</li>
        ))}
      </ul>
      {total > names.length && <small>And {whole(total - names.length)} more.</small>}
    </div>
  );
}

function Logs({ run }: { run: Run }) {
  const logs = useGet(["agent", run.agentId, "logs", run.id], () =>
    api.GET("/v1/agents/{agentId}/runs/{runId}/logs", ofRun(run)),
  );
  return (
    <Loaded query={logs} what="the logs" rows={1}>
      {({ items }) =>
        items.length > 0 && (
          <section className="stack tight">
            <h2>Logs</h2>
            <div className="row">
              {items.map((name) => (
                <LogButton key={name} agentId={run.agentId} runId={run.id} name={name} />
              ))}
            </div>
          </section>
        )
      }
    </Loaded>
  );
}
