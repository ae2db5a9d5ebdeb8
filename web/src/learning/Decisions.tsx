import { MuteIcon } from "@primer/octicons-react";
import { Link } from "wouter";
import { api } from "../api/client";
import { LIVE, usePages } from "../api/queries";
import type { Item } from "../api/types";
import { percent, repositoryName, sentence, signed } from "../lib/format";
import { useMe, useParameter } from "../lib/page";
import { Check } from "../ui/Fields";
import { Records, Row, Section } from "../ui/Section";
import { More } from "../ui/States";
import { Badge, Time } from "../ui/Text";
import { ShowButton } from "./ShowButton";

type Decision = Item<"/v1/learning/decisions">;

export function Decisions({ repository }: { repository?: string }) {
  const [only, setOnly] = useParameter("only");
  const held = only === "held";
  const decisions = usePages(
    ["decisions", repository, held],
    (cursor) => api.GET("/v1/learning/decisions", { params: { query: { repository, held, cursor } } }),
    LIVE,
  );
  const filter = <Check label="Only held back" checked={held} onChange={() => setOnly(held ? "" : "held")} />;
  return (
    <Section title="Decisions" about="A reproduced bug of high severity is never held back." action={filter}>
      <Records
        query={decisions}
        what="decisions"
        icon={MuteIcon}
        hint="Each finding, triage and proposal of a repository that learns is shown or held back."
        footer={<More pages={decisions} />}
      >
        {(each) => <DecisionRow key={each.id} decision={each} />}
      </Records>
    </Section>
  );
}

function DecisionRow({ decision }: { decision: Decision }) {
  const { mayWork } = useMe();
  const { skill, title, version, held, signal, reward, reviewId, triageId } = decision;
  const proposals = skill === "proposals" && `/sweeps/proposals${held ? "?state=held" : ""}`;
  const href = (reviewId && `/reviews/${reviewId}`) || (triageId && `/triage/${triageId}`) || proposals;
  const maker = `${version ? `version ${version}` : "the prior"} would show it ${percent(decision.probability)} of the time`;
  return (
    <Row
      title={href ? <Link href={href}>{title}</Link> : title}
      note={
        <>
          {repositoryName(decision.repository)} · {sentence(skill)} · {version == null ? "no policy had a say" : maker}{" "}
          · <Time at={decision.createdAt} />
        </>
      }
    >
      {signal && reward != null ? (
        <Badge tone={reward > 0 ? "good" : "warn"}>
          {sentence(signal)} {signed(reward)}
        </Badge>
      ) : (
        <Badge>{held ? "Held back" : "Shown"}</Badge>
      )}
      {mayWork && held && <ShowButton id={decision.id} />}
    </Row>
  );
}
