import { GitPullRequestIcon, ShieldCheckIcon } from "@primer/octicons-react";
import { Redirect } from "wouter";
import { Proof } from "../agent/Receipt";
import { ApiError } from "../api/client";
import { compact, modelName, money, repositoryName } from "../lib/format";
import { useMe, useTitle } from "../lib/page";
import { Fact, Section } from "../ui/Section";
import { Empty, Loaded, NoSuch } from "../ui/States";
import { StatusBadge } from "../ui/Status";
import { Tab } from "../ui/Tabs";
import { Outside, Time } from "../ui/Text";
import { Agents, Rounds } from "./Crew";
import { PROJECTS } from "./looks";
import { Charts, Figures } from "./Progress";
import "./projects.css";
import { Queue } from "./Queue";
import { type Project, useProject } from "./queries";
import { Controls, Standing } from "./Steering";
import { Tasks } from "./Tasks";

const TABS = [
  { name: "", title: "Overview", Page: Overview },
  { name: "receipt", title: "Receipt", Page: Receipt },
  { name: "goal", title: "Goal", Page: Goal },
];

type Props = { project: Project };

export default function ProjectPage({ id, tab }: { id: string; tab: string }) {
  const found = useProject(id);
  useTitle(found.data?.name ?? "Project");
  const page = TABS.find(({ name }) => name === tab);
  if (!page) return <Redirect to={`/projects/${id}`} replace />;
  if (found.error instanceof ApiError && found.error.status === 404) {
    return (
      <NoSuch what="project" list="projects">
        Check the address. If you have no access to its repository, an admin can grant that.
      </NoSuch>
    );
  }
  return (
    <div className="page project">
      <Loaded query={found} what="the project" rows={6}>
        {(project) => (
          <>
            <Head project={project} />
            {found.error && (
              <p className="banner warn" role="status">
                The server does not answer, so this may be out of date.
              </p>
            )}
            <Standing project={project} />
            <nav className="tabs" aria-label="Project">
              {TABS.map(({ name, title }) => (
                <Tab key={name} href={`/projects/${id}${name && `/${name}`}`} current={name === tab}>
                  {title}
                </Tab>
              ))}
            </nav>
            <page.Page project={project} />
          </>
        )}
      </Loaded>
    </div>
  );
}

function Head({ project }: Props) {
  const { mayWork } = useMe();
  return (
    <header className="stack tight">
      <div className="row">
        <div className="agent-title">
          <h1 title={project.name}>{project.name}</h1>
          <span role="status" aria-label="State">
            <StatusBadge look={PROJECTS[project.state]} />
          </span>
        </div>
        <div className="row">
          {project.prUrl && (
            <Outside href={project.prUrl} className="button">
              <GitPullRequestIcon />
              Pull request
            </Outside>
          )}
          {mayWork && !project.finishedAt && <Controls project={project} />}
        </div>
      </div>
      <p className="muted">
        {repositoryName(project.repository)} ·{" "}
        {project.branch ? (
          <>
            <code>{project.branch}</code> at <code>{project.head.slice(0, 7)}</code>
          </>
        ) : (
          "nothing has landed"
        )}{" "}
        · started by {project.createdBy} <Time at={project.createdAt} />
      </p>
    </header>
  );
}

function Overview({ project }: Props) {
  return (
    <>
      <Figures project={project} />
      <Tasks project={project} />
      <div className="halves">
        <Queue project={project} />
        <div className="stack">
          <Agents project={project} />
          {project.planned && <Rounds project={project} />}
        </div>
      </div>
      <Charts project={project} />
    </>
  );
}

function Receipt({ project }: Props) {
  if (!project.verification) {
    return (
      <Empty icon={ShieldCheckIcon} title={project.finishedAt ? "This project has no receipt" : "No receipt yet"}>
        At the end of each round, Overnight checks the whole branch against its base.
      </Empty>
    );
  }
  return (
    <>
      {project.verification.commit && project.verification.commit !== project.head && (
        <p className="muted">This is the latest round's receipt. The branch has moved since.</p>
      )}
      <Proof receipt={project.verification} />
    </>
  );
}

function Goal({ project }: Props) {
  return (
    <>
      <p className="card padded verbatim">{project.goal}</p>
      <dl className="card padded facts">
        <Fact name="Checks">
          {project.checks.length
            ? project.checks.map((check) => (
                <p key={check} className="mono verbatim">
                  {check}
                </p>
              ))
            : "Only the repository's own"}
        </Fact>
        <Fact name="Repository">{project.repoUrl}</Fact>
        <Fact name="From">
          <code>{project.baseCommit.slice(0, 7)}</code>
        </Fact>
        <Fact name="Models">{project.models.map(modelName).join(", ")}</Fact>
        <Fact name="Attempts">{project.attempts} at each task</Fact>
        <Fact name="Budget">
          {money(project.maxCostUsd)} and {compact(project.maxTokens)} tokens
        </Fact>
        <Fact name="Ended">{project.finishedAt && <Time at={project.finishedAt} full />}</Fact>
      </dl>
      {project.messages.length > 0 && (
        <Section title="What people have said since">
          <ol className="card records">
            {project.messages.map((message, index) => (
              // biome-ignore lint/suspicious/noArrayIndexKey: messages are only ever appended
              <li key={index} className="verbatim">
                {message}
              </li>
            ))}
          </ol>
        </Section>
      )}
    </>
  );
}
