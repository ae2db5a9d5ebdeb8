import { AlertIcon, BeakerIcon, CheckCircleIcon, CircleSlashIcon, XCircleIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { ofAgent, useGet } from "../api/queries";
import type { Agent, Got, Run } from "../api/types";
import { type Look, StatusBadge } from "../ui/Status";
import { Sentence } from "../ui/Text";

const LOOKS: Record<Got<"/v1/exams/{agentId}">["outcome"], Look> = {
  running: { label: "Not scored yet", tone: "plain", icon: BeakerIcon },
  passed: { label: "Hidden tests passed", tone: "good", icon: CheckCircleIcon },
  failed: { label: "Hidden tests failed", tone: "bad", icon: XCircleIcon },
  broken: { label: "The task is broken", tone: "warn", icon: AlertIcon },
  sound: { label: "The task is sound", tone: "good", icon: CheckCircleIcon },
  unfinished: { label: "Not scored", tone: "plain", icon: CircleSlashIcon },
};

/** On every tab, because the receipt's verdict may say the opposite. */
export function Exam({ agent, run }: { agent: Agent; run: Run }) {
  const ask = () => api.GET("/v1/exams/{agentId}", ofAgent(agent.id));
  const { data: exam } = useGet(["agent", agent.id, "exam", run.phase], ask, { enabled: !agent.expiredAt, keep: true });
  return (
    <section className="exam" aria-label="Evaluation">
      <p className="row">
        {exam && <StatusBadge look={LOOKS[exam.outcome]} />}
        <span className="muted">This run is part of an evaluation, and publishes nothing.</span>
      </p>
      {exam?.reason && (
        <p className="reason" title={exam.reason}>
          <Sentence text={exam.reason} />
        </p>
      )}
    </section>
  );
}
