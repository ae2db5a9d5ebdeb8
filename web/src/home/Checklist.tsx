import { CheckIcon, PlayIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { api, body } from "../api/client";
import { useRepositories } from "../api/queries";
import type { Got } from "../api/types";
import { focus } from "../lib/keyboard";
import { useMe } from "../lib/page";
import { ActionButton } from "../ui/Fields";

export function Checklist({ installation }: { installation: Got<"/v1/installation"> }) {
  const { isAdmin } = useMe();
  const [, navigate] = useLocation();
  const hasModel = Boolean(installation.model && !installation.modelProblem);
  const hasForge = installation.forges.length > 0;
  // A forge is not enough: an App may be installed nowhere, and a new member reaches nothing.
  const reached = useRepositories().data?.items;
  const hasRepository = hasForge && reached?.length !== 0;
  const needsAccess = !isAdmin && hasForge && !hasRepository;
  const setUp = (section: string, label: string) =>
    isAdmin ? (
      <Link href={`/settings/${section}`} className="button">
        {label}
      </Link>
    ) : (
      <span className="muted">Ask an admin</span>
    );
  return (
    <section className="card checklist" aria-label="Get started">
      <header>
        <div className="grow">
          <h2>Welcome to Overnight</h2>
          <p className="muted">Give an agent a task. It comes back with a branch, and proof that your tests pass.</p>
        </div>
        {installation.demoAvailable && !installation.hasAgents && (
          <ActionButton
            look="primary"
            act={async () => navigate(`/agents/${(await body(api.POST("/v1/demo"))).agent.id}`)}
          >
            <PlayIcon />
            Run the demo
          </ActionButton>
        )}
      </header>
      <ol>
        <Step number={1} done={hasModel} title="Connect a model" action={setUp("models", "Connect a model")}>
          {hasModel
            ? installation.model
            : `Anthropic, OpenAI or a compatible server.${installation.demoAvailable ? " The demo needs none: its replies are recorded." : ""}`}
        </Step>
        <Step
          number={2}
          done={hasRepository}
          title="Connect a repository"
          action={
            needsAccess ? (
              <Link href="/settings/account" className="button">
                Your account
              </Link>
            ) : (
              setUp("github", hasForge ? "Choose repositories" : "Connect GitHub")
            )
          }
        >
          {needsAccess
            ? "You reach none yet. Link your GitHub account, or ask an admin to grant you one."
            : "Connect GitHub for pull requests, or give any git URL with your task."}
        </Step>
        <Step
          number={3}
          done={false}
          title="Start a first task"
          action={
            <button type="button" className="button" onClick={() => focus("task")}>
              Write a task
            </button>
          }
        >
          A small bug with a failing test is a good start.
        </Step>
      </ol>
    </section>
  );
}

function Step({
  number,
  done,
  title,
  action,
  children,
}: {
  number: number;
  done: boolean;
  title: string;
  action: ReactNode;
  children: ReactNode;
}) {
  return (
    <li>
      <span className={done ? "step-number good" : "step-number"}>
        {done ? <CheckIcon aria-label="Done" /> : number}
      </span>
      <div className="grow">
        <strong>{title}</strong>
        <p className="muted">{children}</p>
      </div>
      {!done && action}
    </li>
  );
}
