import { Link, useLocation } from "wouter";
import { api, body } from "../api/client";
import type { Finding } from "../api/types";
import { ShowButton } from "../learning/ShowButton";
import { sentence } from "../lib/format";
import { useMe } from "../lib/page";
import { ActionButton } from "../ui/Fields";
import { Markdown } from "../ui/Markdown";
import { Badge, Output } from "../ui/Text";

export function Labels({ finding: { severity, reproduced, state, outcome } }: { finding: Finding }) {
  const fate = state === "held" ? "held back" : (outcome ?? state);
  return (
    <>
      <Badge tone={["high", "critical"].includes(severity) ? "bad" : "plain"}>{sentence(severity)}</Badge>
      <Badge tone={reproduced ? "accent" : "plain"}>{reproduced ? "Reproduced" : "Reasoned"}</Badge>
      <Badge tone={fate === "fixed" ? "good" : fate === "open" ? "warn" : "plain"}>{sentence(fate)}</Badge>
    </>
  );
}

export function FixButton({ reviewId, ids, label }: { reviewId: string; ids: string[]; label: string }) {
  const [, navigate] = useLocation();
  async function fix() {
    const params = { path: { agentId: reviewId } };
    const { agent } = await body(api.POST("/v1/reviews/{agentId}/fix", { params, body: { findingIds: ids } }));
    navigate(`/agents/${agent.id}`);
  }
  return <ActionButton act={fix}>{label}</ActionButton>;
}

export function FindingCard({ finding }: { finding: Finding }) {
  const { mayWork } = useMe();
  const { id, reviewId, reproduction, suggestion, line, endLine } = finding;
  const path = { agentId: reviewId, findingId: id };
  return (
    <article className="card padded stack" aria-label={finding.title}>
      <div className="stack tight">
        <h2>{finding.title}</h2>
        <div className="row">
          <span className="mono verbatim">
            {finding.path}:{line}
            {endLine > line && `–${endLine}`}
          </span>
          <Labels finding={finding} />
        </div>
      </div>
      <Markdown text={finding.body} />
      {suggestion && (
        <div>
          <small>Suggested in its place</small>
          <Output label={`Suggestion for ${id}`} text={suggestion} />
        </div>
      )}
      {reproduction && (
        <div className="stack tight">
          <small>
            {finding.reproduced ? "Reproduction. " : "Its script proves nothing. "}
            {reproduction.remark}
          </small>
          {finding.reproduced && <Output label={`Script of ${id}`} text={reproduction.command} />}
          {finding.reproduced && reproduction.output && <Output label={`Output of ${id}`} text={reproduction.output} />}
        </div>
      )}
      <div className="row">
        {mayWork && ["open", "held"].includes(finding.state) && (
          <>
            {finding.state === "held" ? (
              <ShowButton id={id} />
            ) : (
              <FixButton reviewId={reviewId} ids={[id]} label="Fix" />
            )}
            <ActionButton
              act={() => api.POST("/v1/reviews/{agentId}/findings/{findingId}/dismiss", { params: { path } })}
            >
              Dismiss
            </ActionButton>
          </>
        )}
        {finding.fixer && (
          <Link href={`/agents/${finding.fixer}`} className="button quiet">
            See the fix
          </Link>
        )}
        {finding.fixedIn && <span className="muted">Fixed in {finding.fixedIn.slice(0, 12)}</span>}
        {finding.state === "dismissed" && <span className="muted">Dismissed by {finding.dismissedBy}</span>}
      </div>
    </article>
  );
}
