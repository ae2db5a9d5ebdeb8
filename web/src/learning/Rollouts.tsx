import { Link } from "wouter";
import { api } from "../api/client";
import { LIVE, usePages } from "../api/queries";
import { sentence, signed } from "../lib/format";
import { Row, Section } from "../ui/Section";
import { More } from "../ui/States";
import { Badge } from "../ui/Text";

/** Most installations train no weights, and are shown nothing. */
export function Rollouts({ repository }: { repository?: string }) {
  const rollouts = usePages(
    ["rollouts", repository],
    (cursor) => api.GET("/v1/learning/rollouts", { params: { query: { repository, cursor } } }),
    LIVE,
  );
  if (!rollouts.data?.length) return null;
  return (
    <Section title="Rollouts" about="Tries at earlier tasks, on which weights are trained and evaluated.">
      <ul className="card records">
        {rollouts.data.map(({ id, name, batch, signal, reward, problem }) => (
          <Row key={id} title={<Link href={`/agents/${id}`}>{name}</Link>} note={problem ?? batch}>
            <Badge tone={reward == null ? "plain" : reward > 0 ? "good" : "warn"}>
              {sentence(signal ?? "working")}
              {reward != null && ` ${signed(reward)}`}
            </Badge>
          </Row>
        ))}
      </ul>
      <More pages={rollouts} />
    </Section>
  );
}
