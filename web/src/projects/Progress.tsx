import { api } from "../api/client";
import { useGet } from "../api/queries";
import { compact, count, money, whole } from "../lib/format";
import { Chart, Figure } from "../ui/Chart";
import { Meter } from "../ui/Section";
import { Loaded } from "../ui/States";
import { ofProject, type Project, partKey, taskCount, whileLive } from "./queries";

const HOUR_MS = 3_600_000;

export function Figures({ project }: { project: Project }) {
  const { landed = 0, failed = 0, queued = 0, merging = 0, returned = 0 } = project.tasks;
  const total = taskCount(project);
  const used = project.costUsd == null ? project.totalTokens / project.maxTokens : project.costUsd / project.maxCostUsd;
  return (
    <dl className="card figures">
      <Figure name="Landed" value={whole(landed)} note={`of ${count(total, "task")}`}>
        <Meter share={total && landed / total} tone="good" />
      </Figure>
      <Figure
        name="Spent"
        value={money(project.costUsd)}
        note={
          project.costUsd == null
            ? `${compact(project.totalTokens)} of ${compact(project.maxTokens)} tokens`
            : `of ${money(project.maxCostUsd)} · ${compact(project.totalTokens)} tokens`
        }
      >
        <Meter share={used} tone={used > 0.8 ? "warn" : "accent"} />
      </Figure>
      <Figure
        name="Workers"
        value={whole(project.agents.filter((agent) => agent.role === "worker").length)}
        note={`Width ${project.width}`}
      />
      <Figure
        name="In the queue"
        value={whole(queued + merging)}
        note={`${whole(returned)} returned, ${whole(failed)} failed`}
      />
    </dl>
  );
}

export function Charts({ project }: { project: Project }) {
  const progress = useGet(
    partKey(project, "progress"),
    () => api.GET("/v1/projects/{projectId}/progress", ofProject(project.id)),
    whileLive(project),
  );
  return (
    <Loaded query={progress} what="the charts" rows={2}>
      {({ points }) => {
        const series = (name: "commits" | "costUsd" | "totalTokens") =>
          points.map((point) => ({ x: Date.parse(point.at), y: point[name] }));
        const commits = series("commits");
        const formatX = clock((commits.at(-1)?.x ?? 0) - (commits[0]?.x ?? 0));
        return (
          <div className="halves">
            <Chart
              title="Commits"
              points={commits}
              formatX={formatX}
              formatY={(number) => (Number.isInteger(number) ? whole(number) : "")}
            />
            {project.costUsd == null ? (
              <Chart
                title={`Tokens, of ${compact(project.maxTokens)}`}
                points={series("totalTokens")}
                formatX={formatX}
                formatY={compact}
              />
            ) : (
              <Chart
                title={`Spend, of ${money(project.maxCostUsd)}`}
                points={series("costUsd")}
                formatX={formatX}
                formatY={money}
              />
            )}
          </div>
        );
      }}
    </Loaded>
  );
}

/** As exact as a span of that length needs. */
function clock(spanMs: number) {
  const format = new Intl.DateTimeFormat(undefined, {
    hour: "numeric",
    minute: "2-digit",
    ...(spanMs < HOUR_MS / 6 && { second: "2-digit" }),
    ...(spanMs > 12 * HOUR_MS && { month: "short", day: "numeric" }),
  });
  return (at: number) => format.format(at);
}
