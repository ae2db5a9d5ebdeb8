import { LightBulbIcon } from "@primer/octicons-react";
import { Link } from "wouter";
import { api } from "../api/client";
import { LIVE, usePages } from "../api/queries";
import type { Item } from "../api/types";
import { repositoryName, sentence } from "../lib/format";
import { useMe, useParameter } from "../lib/page";
import { ActionButton } from "../ui/Fields";
import { Records, Section } from "../ui/Section";
import { More } from "../ui/States";
import { Badge, Output, Outside, Sentence, Time, type Tone } from "../ui/Text";

type Proposal = Item<"/v1/proposals">;

const TONES: Record<Proposal["state"], Tone> = {
  proposed: "plain",
  approved: "accent",
  held: "plain",
  needs_person: "warn",
  working: "accent",
  open: "good",
  merged: "accent",
  closed: "plain",
  dismissed: "plain",
  failed: "bad",
  gone: "plain",
};

export function Proposals({ repository }: { repository?: string }) {
  const [only, setOnly] = useParameter("state");
  const state = Object.hasOwn(TONES, only) ? (only as Proposal["state"]) : undefined;
  const proposals = usePages(
    ["proposals", repository, state],
    (cursor) => api.GET("/v1/proposals", { params: { query: { repository, state, cursor } } }),
    LIVE,
  );
  const filter = (
    <select aria-label="Filter by state" value={state ?? ""} onChange={(event) => setOnly(event.target.value)}>
      <option value="">All states</option>
      {Object.keys(TONES).map((each) => (
        <option key={each} value={each}>
          {sentence(each)}
        </option>
      ))}
    </select>
  );
  return (
    <Section title="Proposals" about="What is dismissed, or closed unmerged, is never proposed again." action={filter}>
      <Records
        query={proposals}
        what="proposals"
        icon={LightBulbIcon}
        hint="What scouts find is listed here, with what became of it."
        footer={<More pages={proposals} />}
      >
        {(each) => <ProposalRow key={each.id} proposal={each} />}
      </Records>
    </Section>
  );
}

function ProposalRow({ proposal }: { proposal: Proposal }) {
  const { mayWork } = useMe();
  const { state, title, agentId } = proposal;
  const params = { path: { proposalId: proposal.id } };
  return (
    <li>
      <div className="grow">
        <strong>{agentId ? <Link href={`/agents/${agentId}`}>{title}</Link> : title}</strong>
        <small>
          {repositoryName(proposal.repository)} · {sentence(proposal.share)} · {proposal.source} · value{" "}
          {proposal.value.toFixed(1)}, risk {proposal.risk.toFixed(1)} · <Time at={proposal.createdAt} />
        </small>
        {proposal.reason && (
          <small>
            <Sentence text={proposal.reason} />
          </small>
        )}
        <details>
          <summary>Findings</summary>
          <Output label={title} text={[...proposal.findings, "", proposal.detail].join("\n")} />
        </details>
      </div>
      <div className="row">
        {proposal.prUrl && <Outside href={proposal.prUrl}>Pull request</Outside>}
        <Badge tone={TONES[state]}>{sentence(state)}</Badge>
        {mayWork && ["proposed", "held", "failed"].includes(state) && (
          <ActionButton act={() => api.POST("/v1/proposals/{proposalId}/approve", { params })}>
            {state === "failed" ? "Try again" : "Approve"}
          </ActionButton>
        )}
        {mayWork && ["proposed", "approved", "held", "needs_person", "failed"].includes(state) && (
          <ActionButton look="quiet" act={() => api.POST("/v1/proposals/{proposalId}/dismiss", { params })}>
            Dismiss
          </ActionButton>
        )}
      </div>
    </li>
  );
}
