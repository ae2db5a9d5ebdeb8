import { AlertIcon, CalendarIcon, CheckCircleIcon, HistoryIcon } from "@primer/octicons-react";
import { Link } from "wouter";
import { api } from "../api/client";
import { LIVE, usePages } from "../api/queries";
import type { Item } from "../api/types";
import { repositoryName, sentence } from "../lib/format";
import { useMe } from "../lib/page";
import { Remove } from "../ui/Dialog";
import { ActionButton } from "../ui/Fields";
import { Records, Row, Section } from "../ui/Section";
import { More } from "../ui/States";
import { type Look, StatusBadge } from "../ui/Status";
import { Badge, Sentence, Time } from "../ui/Text";
import { localTime, type Schedule, ScheduleForm } from "./ScheduleForm";

const LOOKS: Record<Item<"/v1/sweeps">["state"], Look> = {
  scouting: { label: "Scouting", tone: "accent" },
  working: { label: "Working", tone: "accent" },
  done: { label: "Done", tone: "good", icon: CheckCircleIcon },
  failed: { label: "Failed", tone: "bad", icon: AlertIcon },
};

export function Schedules({ repository }: { repository?: string }) {
  const { mayWork } = useMe();
  const schedules = usePages(
    ["schedules", repository],
    (cursor) => api.GET("/v1/schedules", { params: { query: { repository, cursor } } }),
    LIVE,
  );
  const sweeps = usePages(
    ["sweeps", repository],
    (cursor) => api.GET("/v1/sweeps", { params: { query: { repository, cursor, limit: 10 } } }),
    LIVE,
  );
  return (
    <>
      <Section title="Schedules" action={mayWork && <ScheduleForm repository={repository} />}>
        <Records
          query={schedules}
          what="schedules"
          icon={CalendarIcon}
          hint="A schedule looks for work in a repository, and opens a few small, verified pull requests."
          footer={<More pages={schedules} />}
        >
          {(each) => <ScheduleRow key={each.id} schedule={each} />}
        </Records>
      </Section>
      <Section title="Latest sweeps">
        <Records
          query={sweeps}
          what="sweeps"
          icon={HistoryIcon}
          hint="Each time that a schedule fires is listed here."
          footer={<More pages={sweeps} />}
        >
          {(each) => (
            <Row
              key={each.id}
              title={`${each.scheduleName ?? "A removed schedule"}: ${each.found} found, ${each.published} published`}
              note={
                <>
                  {repositoryName(each.repository)} · <Time at={each.createdAt} />
                  <br />
                  <Sentence text={[each.ending, ...each.notes].join(" ")} />
                </>
              }
            >
              {each.agentId && <Link href={`/agents/${each.agentId}`}>Scout</Link>}
              <StatusBadge look={LOOKS[each.state]} />
            </Row>
          )}
        </Records>
      </Section>
    </>
  );
}

function ScheduleRow({ schedule }: { schedule: Schedule }) {
  const { mayWork } = useMe();
  const { id, name, cron, timezone, paused, problem, inFile, nextTimes } = schedule;
  const params = { path: { scheduleId: id } };
  const scouts = [...schedule.scouts, ...(schedule.prompt ? ["prompt"] : [])].map(sentence).join(", ");
  return (
    <Row
      title={name}
      note={
        <>
          {repositoryName(schedule.repository)} · {scouts}
          <br />
          <code>{cron}</code> in {timezone}
          {nextTimes[0] && ` · next ${localTime(nextTimes[0], timezone)}`}
          {problem && (
            <>
              <br />
              <Sentence text={problem} />
            </>
          )}
        </>
      }
    >
      {inFile && <Badge>.overnight.toml</Badge>}
      {paused && <Badge tone="warn">Paused</Badge>}
      {mayWork && (
        <>
          <ActionButton act={() => api.POST("/v1/schedules/{scheduleId}/run", { params })}>Run now</ActionButton>
          <ActionButton
            look="quiet"
            act={() => api.PATCH("/v1/schedules/{scheduleId}", { params, body: { paused: !paused } })}
          >
            {paused ? "Resume" : "Pause"}
          </ActionButton>
        </>
      )}
      {mayWork && !inFile && (
        <>
          <ScheduleForm schedule={schedule} />
          <Remove
            name={name}
            about="A sweep that is under way is stopped. Proposals and pull requests stay."
            act={() => api.DELETE("/v1/schedules/{scheduleId}", { params })}
          />
        </>
      )}
    </Row>
  );
}
