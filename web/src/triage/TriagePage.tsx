import { Link } from "wouter";
import { api } from "../api/client";
import { POLL_MS, useGet } from "../api/queries";
import { percent, repositoryName, sentence } from "../lib/format";
import { useMe, useTitle } from "../lib/page";
import { Row, Section } from "../ui/Section";
import { Loaded, Problem } from "../ui/States";
import { StatusBadge } from "../ui/Status";
import { Badge, Output, Outside } from "../ui/Text";
import { Decisions } from "./Decisions";
import { STATES, type Triage } from "./looks";

const JUDGEMENTS = [
  ["kind", "Kind"],
  ["priority", "Priority"],
  ["size", "Size"],
  ["labels", "Labels"],
  ["duplicateOf", "Duplicate of"],
  ["missing", "Missing"],
  ["files", "Likely files"],
  ["owner", "Owner"],
  ["ready", "Ready for an agent"],
] as const;

function shown(value: string | number | boolean | string[] | null | undefined) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return `#${value}`;
  return (Array.isArray(value) ? value.join(" · ") : value) || "none";
}

export default function TriagePage({ id }: { id: string }) {
  const triage = useGet(
    ["triage", id],
    () => api.GET("/v1/triage/{triageId}", { params: { path: { triageId: id } } }),
    {
      refetchInterval: POLL_MS / 2,
    },
  );
  useTitle(triage.data?.title ?? "Triage");
  return (
    <div className="page">
      <Loaded query={triage} what="the triage">
        {(data) => <Issue triage={data} />}
      </Loaded>
    </div>
  );
}

function Issue({ triage }: { triage: Triage }) {
  const { mayWork } = useMe();
  const { judgements, similar, actions, reproduction } = triage;
  return (
    <>
      <div className="row">
        <h1 className="grow verbatim">{triage.title}</h1>
        <span role="status" aria-label="State">
          <StatusBadge look={STATES[triage.state]} />
        </span>
      </div>
      <div className="row muted">
        <Outside href={triage.url}>
          {repositoryName(triage.repository)} #{triage.number}
        </Outside>
        {triage.author && <span>by {triage.author}</span>}
        {triage.author && !triage.trusted && <Badge>Outsider</Badge>}
        {!triage.isOpen && <Badge>Closed</Badge>}
        {triage.agentId && <Link href={`/agents/${triage.agentId}`}>Steps</Link>}
      </div>
      <Problem error={triage.problem ? { message: triage.problem } : null} />
      {mayWork && <Decisions triage={triage} />}
      {/* Not as Markdown, which can hide words from the person who vouches for them. */}
      {triage.body && <Output label="The issue's text" text={triage.body} />}
      {judgements.kind && (
        <Section title="Judgements">
          <ul className="card records">
            {JUDGEMENTS.map(([name, title]) => {
              const each = judgements[name];
              return (
                each && (
                  <Row key={name} title={`${title}: ${shown(each.value)}`} note={each.reason}>
                    <Badge tone={each.by ? "accent" : "plain"}>
                      {each.by ? `By ${each.by}` : `${percent(each.confidence)} sure`}
                    </Badge>
                  </Row>
                )
              );
            })}
          </ul>
        </Section>
      )}
      {actions.length > 0 && (
        <Section title="On the forge">
          <ul className="card records">
            {actions.map(({ deed, value, state, by, problem }) => (
              <Row
                key={`${deed} ${value}`}
                title={`${sentence(deed)} ${value}`}
                note={problem ?? (by ? `By ${by}` : "Automatic")}
              >
                <Badge tone={state === "done" ? "good" : state === "refused" ? "bad" : "plain"}>
                  {sentence(state)}
                </Badge>
              </Row>
            ))}
          </ul>
        </Section>
      )}
      {reproduction && (
        <Section title="Reproduction" about={reproduction.remark}>
          <div className="row">
            <Badge tone={reproduction.state === "reproduced" ? "accent" : "plain"}>
              {sentence(reproduction.state ?? "running")}
            </Badge>
            <Link href={`/agents/${reproduction.agentId}`}>See the attempt</Link>
            {triage.fixerId && <Link href={`/agents/${triage.fixerId}`}>See the fix</Link>}
          </div>
          {reproduction.script && <Output label="The failing test" text={reproduction.script} />}
          {reproduction.output && <Output label="Its output" text={reproduction.output} />}
        </Section>
      )}
      {similar.length > 0 && (
        <Section title="Similar earlier issues">
          <ul className="card records">
            {similar.map(({ number, title, isOpen, likeness, withheld }) => (
              <Row
                key={number}
                title={<Outside href={triage.url.replace(/\d+$/, String(number))}>{title}</Outside>}
                note={`#${number} · ${isOpen ? "open" : "closed"} · ${percent(likeness)} alike in words${withheld ? " · an outsider's, not shown to the triager" : ""}`}
              />
            ))}
          </ul>
        </Section>
      )}
    </>
  );
}
