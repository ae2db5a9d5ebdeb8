import { VersionsIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { LIVE, usePages } from "../api/queries";
import type { Item } from "../api/types";
import { count, repositoryName, sentence, signed } from "../lib/format";
import { useMe } from "../lib/page";
import { ActionButton } from "../ui/Fields";
import { Records, Section } from "../ui/Section";
import { More } from "../ui/States";
import { Badge, Output, Sentence, Time, type Tone } from "../ui/Text";
import { Rollouts } from "./Rollouts";

type Version = Item<"/v1/learning/versions">;

const TONES: Record<Version["state"], Tone> = {
  candidate: "plain",
  refused: "bad",
  trial: "accent",
  live: "good",
  rolled_back: "warn",
  superseded: "plain",
};

export function Versions({ repository }: { repository?: string }) {
  const versions = usePages(
    ["versions", repository],
    (cursor) => api.GET("/v1/learning/versions", { params: { query: { repository, cursor } } }),
    LIVE,
  );
  return (
    <>
      <Section title="Versions" about="Each is judged on held-out data, and then in a trial, before it goes live.">
        <Records
          query={versions}
          what="versions"
          icon={VersionsIcon}
          hint="A cycle trains one once people have answered enough."
          footer={<More pages={versions} />}
        >
          {(each) => <VersionRow key={each.id} version={each} />}
        </Records>
      </Section>
      <Rollouts repository={repository} />
    </>
  );
}

function VersionRow({ version }: { version: Version }) {
  const { isAdmin } = useMe();
  const { state, skill, gates, rules, training } = version;
  const [params, title] = [{ path: { versionId: version.id } }, `${sentence(skill)}, version ${version.number}`];
  const weights = Object.entries(version.weights).map(([name, weight]) => `${signed(weight)}  ${name}`);
  return (
    <li>
      <div className="grow">
        <strong>{title}</strong>
        <small>
          {repositoryName(version.repository)} · {skill === "rules" && `${count(rules.length, "rule")} · `}
          from {count(version.examples, "example")} · <Time at={version.createdAt} />
        </small>
        {training && (
          <small>
            {training.adapter} on {training.base} · {count(training.rounds, "round")} ·{" "}
            {count(training.tokens, "token")}
            {training.leftOut > 0 && `, and ${training.leftOut} beyond the length limit`}
            {training.masked > 0 && ` · scrubbed or malformed replies left out: ${training.masked}`}
          </small>
        )}
        {version.reason && (
          <small>
            <Sentence text={version.reason} />
          </small>
        )}
        {gates.map(({ name, passed, candidate, incumbent, error, examples }) => (
          <small key={name}>
            {passed ? "Passed" : <b>Failed</b>} {name.replaceAll("_", " ")}: {candidate.toFixed(2)} against{" "}
            {incumbent.toFixed(2)}, ± {error.toFixed(2)}, on {examples}
          </small>
        ))}
        {weights.length > 0 && (
          <details>
            <summary>Strongest weights</summary>
            <Output label={`Weights of ${version.id}`} text={weights.join("\n")} />
          </details>
        )}
      </div>
      <div className="row">
        <Badge tone={TONES[state]}>{sentence(state)}</Badge>
        {isAdmin && !["live", "candidate"].includes(state) && (
          <ActionButton look="quiet" act={() => api.POST("/v1/learning/versions/{versionId}/promote", { params })}>
            Promote
          </ActionButton>
        )}
        {isAdmin && ["live", "trial"].includes(state) && (
          <ActionButton look="quiet" act={() => api.POST("/v1/learning/versions/{versionId}/roll-back", { params })}>
            Roll back
          </ActionButton>
        )}
      </div>
    </li>
  );
}
