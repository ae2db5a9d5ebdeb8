import { Fragment } from "react";
import { Link } from "wouter";
import { api } from "../api/client";
import { useGet } from "../api/queries";
import { count, modelName, whole } from "../lib/format";
import { useMe, useParameter } from "../lib/page";
import { Dialog, Remove } from "../ui/Dialog";
import { Markdown } from "../ui/Markdown";
import { Fact, Row } from "../ui/Section";
import { Loaded } from "../ui/States";
import { StatusBadge, VERDICTS } from "../ui/Status";
import { Badge, Output, Time } from "../ui/Text";
import { TASKS } from "./looks";
import { type Node, ofProject, type Project, partKey, type Task, whileLive } from "./queries";

const MOST_NAMES = 12;
const PAST_DROPPING: Task["state"][] = ["merging", "landed", "dropped"];

/** Keys that open their tasks. */
export function TaskNames({ title, keys, most = MOST_NAMES }: { title?: string; keys: string[]; most?: number }) {
  const [, open] = useParameter("task");
  if (!keys.length) return null;
  return (
    <p className="task-names">
      {title && <span className="muted">{title}: </span>}
      {keys.slice(0, most).map((key) => (
        <Fragment key={key}>
          <button type="button" className="mono" aria-haspopup="dialog" onClick={() => open(key)}>
            {key}
          </button>{" "}
        </Fragment>
      ))}
      {keys.length > most && <span className="muted">and {whole(keys.length - most)} more</span>}
    </p>
  );
}

type Props = { project: Project; taskKey: string; nodes: Node[]; onClose: () => void };

export function TaskDetails({ project, taskKey: key, nodes, onClose }: Props) {
  const found = useGet(
    partKey(project, "task", key),
    () => api.GET("/v1/projects/{projectId}/tasks", { params: { path: { projectId: project.id }, query: { key } } }),
    whileLive(project),
  );
  const later = nodes.filter((node) => node.after.includes(key)).map((node) => node.key);
  return (
    <Dialog wide title={nodes.find((node) => node.key === key)?.title ?? "Task"} onClose={onClose}>
      <Loaded query={found} what="the task">
        {({ items: [task] }) =>
          task ? (
            <About project={project} task={task} later={later} />
          ) : (
            <p className="muted">The project has no such task.</p>
          )
        }
      </Loaded>
    </Dialog>
  );
}

function About({ project, task, later }: { project: Project; task: Task; later: string[] }) {
  const mayDrop = useMe().mayWork && project.planned && !project.finishedAt && !PAST_DROPPING.includes(task.state);
  const role = task.area ? "Planner" : task.state === "comparing" ? "Referee" : "Worker";
  const returns = [
    task.conflicts && count(task.conflicts, "conflict"),
    task.failures && count(task.failures, "failure"),
  ];
  return (
    <>
      <div className="row">
        <StatusBadge look={TASKS[task.state]} />
        {task.area && <Badge>Area</Badge>}
        {task.changesTests && <Badge>May change tests</Badge>}
        <span className="mono muted grow">{task.key}</span>
        {mayDrop && (
          <Remove
            verb="Drop"
            name={task.key}
            about={`${task.area ? "Its unfinished tasks go with it. " : ""}Its agents are stopped, and the planner is told.`}
            act={() => api.POST("/v1/projects/{projectId}/drop", { ...ofProject(project.id), body: { key: task.key } })}
          />
        )}
      </div>
      {task.body && <Markdown text={task.body} />}
      <dl className="facts">
        <Fact name="Check">{task.check && <code className="verbatim">{task.check}</code>}</Fact>
        <Fact name="After">{task.after.length > 0 && <TaskNames keys={task.after} most={100} />}</Fact>
        <Fact name="Before">{later.length > 0 && <TaskNames keys={later} most={100} />}</Fact>
        <Fact name="Came back">{returns.filter(Boolean).join(", ")}</Fact>
        <Fact name="Commit">{task.commit && <code title={task.commit}>{task.commit.slice(0, 7)}</code>}</Fact>
        <Fact name="Landed">{task.landedAt && <Time at={task.landedAt} />}</Fact>
        <Fact name="Agents">
          {task.agents.length > 0 && (
            <div className="row">
              {task.agents.map((id, index) => (
                <Link key={id} href={`/agents/${id}`}>
                  {task.agents.length > 1 ? `Attempt ${index + 1}` : role}
                </Link>
              ))}
            </div>
          )}
        </Fact>
      </dl>
      {task.problem && (
        <section className="stack tight">
          <h2>What went wrong</h2>
          <Output label="The problem" text={task.problem} />
        </section>
      )}
      {task.note && (
        <section className="stack tight">
          <h2>The agent's note</h2>
          <Markdown text={task.note} />
        </section>
      )}
      {task.ranking.length > 0 && (
        <section className="stack tight">
          <h2>Attempts, best first</h2>
          <ol className="card records">
            {task.ranking.map(({ agentId, model, verdict }, index) => (
              <Row key={agentId} title={<Link href={`/agents/${agentId}`}>{`${index + 1}. ${modelName(model)}`}</Link>}>
                {verdict ? <StatusBadge look={VERDICTS[verdict]} /> : <Badge>No verdict</Badge>}
              </Row>
            ))}
          </ol>
          {task.review && <Markdown text={task.review} />}
        </section>
      )}
    </>
  );
}
