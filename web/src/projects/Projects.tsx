import { WorkflowIcon } from "@primer/octicons-react";
import { Link } from "wouter";
import { api } from "../api/client";
import { POLL_MS, usePages } from "../api/queries";
import { count, money, repositoryName, whole } from "../lib/format";
import { useMe, useTitle } from "../lib/page";
import { Records, Row } from "../ui/Section";
import { More } from "../ui/States";
import { StatusBadge } from "../ui/Status";
import { Time } from "../ui/Text";
import { PROJECTS } from "./looks";
import { NewProject } from "./NewProject";
import { type Project, taskCount } from "./queries";

export default function Projects() {
  useTitle("Projects");
  const { mayWork } = useMe();
  const projects = usePages(["projects"], (cursor) => api.GET("/v1/projects", { params: { query: { cursor } } }), {
    refetchInterval: POLL_MS,
  });
  return (
    <div className="page">
      <div className="row">
        <h1 className="grow">Projects</h1>
        {mayWork && <NewProject />}
      </div>
      <Records
        query={projects}
        what="projects"
        icon={WorkflowIcon}
        hint="A project gives many agents one goal, such as a migration or a port, on a branch that is never broken."
        footer={<More pages={projects} />}
      >
        {(each) => (
          <Row
            key={each.id}
            title={<Link href={`/projects/${each.id}`}>{each.name}</Link>}
            note={
              <>
                {repositoryName(each.repository)} · {extent(each)} ·{" "}
                {each.costUsd == null ? "cost unknown" : money(each.costUsd)} · <Time at={each.createdAt} />
              </>
            }
          >
            <StatusBadge look={PROJECTS[each.state]} />
          </Row>
        )}
      </Records>
    </div>
  );
}

function extent(project: Project) {
  if (!project.planned) return `best of ${project.attempts}`;
  return `${whole(project.tasks.landed ?? 0)} of ${count(taskCount(project), "task")} landed`;
}
