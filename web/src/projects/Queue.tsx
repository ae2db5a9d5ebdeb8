import { CircleSlashIcon, PauseIcon } from "@primer/octicons-react";
import { Link } from "wouter";
import { api } from "../api/client";
import { usePages } from "../api/queries";
import { count, sentence } from "../lib/format";
import { Section } from "../ui/Section";
import { Loaded, More } from "../ui/States";
import { type Look, StatusBadge, VERDICTS } from "../ui/Status";
import { Sentence, Time } from "../ui/Text";
import { TASKS } from "./looks";
import { type Batch, type Project, partKey, useGraph, whileLive } from "./queries";
import { TaskNames } from "./TaskDetails";

const PAGE = 5;
const TITLES = {
  proof: "Check of the whole branch",
  report: "Update of the pull request",
  accept: "Taking the branch as the base",
};

export function Queue({ project }: { project: Project }) {
  const queued = (useGraph(project).data?.nodes ?? []).filter((node) => node.state === "queued");
  const batches = usePages(
    partKey(project, "batches"),
    (cursor) =>
      api.GET("/v1/projects/{projectId}/batches", {
        params: { path: { projectId: project.id }, query: { cursor, limit: PAGE } },
      }),
    whileLive(project),
  );
  return (
    <Section title="Merge queue">
      <div className="card">
        <Loaded query={batches} what="the batches" rows={2}>
          {(items) => (
            <ul className="records">
              <li>
                {queued.length ? (
                  <TaskNames title="Queued" keys={queued.map((node) => node.key)} />
                ) : (
                  <span className="muted">Nothing is queued.</span>
                )}
              </li>
              {items.map((batch) => (
                <BatchRow key={batch.id} project={project} batch={batch} />
              ))}
            </ul>
          )}
        </Loaded>
        <More pages={batches} />
      </div>
    </Section>
  );
}

function BatchRow({ project, batch }: { project: Project; batch: Batch }) {
  const title = batch.kind === "merge" ? `Batch of ${count(batch.tasks.length, "task")}` : TITLES[batch.kind];
  const decided = new Set([...batch.landed, ...batch.conflicts, ...batch.failures]);
  return (
    <li>
      <div className="grow">
        <strong>
          <Link href={`/agents/${project.queueId}/receipt?run=${batch.id}`}>{title}</Link>
        </strong>
        <small>
          <Time at={batch.createdAt} />
          {batch.verifications > 0 && ` · ${count(batch.verifications, "verification")}`}
          {batch.landed.length > 0 && batch.head && ` · to ${batch.head.slice(0, 7)}`}
        </small>
      </div>
      <StatusBadge look={lookOfBatch(batch)} />
      {(batch.tasks.length > 0 || batch.problem) && (
        <div className="whole-row">
          <TaskNames title="Landed" keys={batch.landed} />
          <TaskNames title="Conflicts" keys={batch.conflicts} />
          <TaskNames title="Failures" keys={batch.failures} />
          <TaskNames
            title={batch.phase === "done" ? "Not decided" : "Under way"}
            keys={batch.tasks.filter((key) => !decided.has(key))}
          />
          {batch.problem && (
            <p className="ink bad">
              <Sentence text={batch.problem} />
            </p>
          )}
        </div>
      )}
    </li>
  );
}

function lookOfBatch({ phase, problem, kind, verdict, landed, tasks, conflicts, failures }: Batch): Look {
  if (phase === "paused") return { label: "Paused", tone: "warn", icon: PauseIcon };
  if (phase !== "done") return { label: sentence(phase), tone: "accent" };
  if (problem) return TASKS.failed;
  if (kind === "report" || kind === "accept") return { ...TASKS.landed, label: "Finished", tone: "plain" };
  if (kind === "proof" && verdict) return VERDICTS[verdict];
  if (landed.length === 0) {
    return conflicts.length + failures.length
      ? TASKS.returned
      : { label: "Stopped", tone: "plain", icon: CircleSlashIcon };
  }
  return landed.length === tasks.length ? TASKS.landed : { ...TASKS.landed, label: "Partly landed", tone: "warn" };
}
