import { CheckIcon, GitPullRequestIcon, KebabHorizontalIcon, PauseIcon, WorkflowIcon } from "@primer/octicons-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { api } from "../api/client";
import { ofAgent, ofRun } from "../api/queries";
import type { Agent, Run } from "../api/types";
import { useMe } from "../lib/page";
import { FormButton, FormDialog } from "../ui/Dialog";
import { ActionButton } from "../ui/Fields";
import { Item, Menu } from "../ui/Menu";
import { lookOf, StatusBadge } from "../ui/Status";
import { Outside } from "../ui/Text";

const AFTER_CANCELLING: Partial<Record<Agent["role"], string>> = {
  coder: "What it has changed is kept, and a follow-up can go on from there.",
  worker: "Unless another attempt succeeds, its task fails.",
};

export function Header({ agent, run }: { agent: Agent; run: Run }) {
  const { mayWork } = useMe();
  return (
    <header>
      <div className="agent-title">
        <h1 title={agent.name}>{agent.name}</h1>
        <span role="status" aria-label="State">
          <StatusBadge look={lookOf(agent)} />
        </span>
      </div>
      <div className="row">
        {agent.pullRequest && (
          <Outside href={agent.pullRequest.url} className="button">
            <GitPullRequestIcon />
            Pull request
          </Outside>
        )}
        {agent.role === "reviewer" && (
          <Link href={`/reviews/${agent.id}`} className="button">
            Findings
          </Link>
        )}
        {agent.projectId && (
          <Link href={`/projects/${agent.projectId}`} className="button">
            <WorkflowIcon />
            Project
          </Link>
        )}
        {mayWork && <Controls agent={agent} run={run} />}
      </div>
    </header>
  );
}

function Controls({ agent, run }: { agent: Agent; run: Run }) {
  const [, navigate] = useLocation();
  const [deleting, setDeleting] = useState(false);
  const ended = run.phase === "done";
  async function remove() {
    await api.DELETE("/v1/agents/{agentId}", ofAgent(agent.id));
    navigate("/");
  }
  return (
    <>
      {agent.role !== "examinee" && !["done", "paused", "waiting"].includes(run.phase) && (
        <ActionButton act={() => api.POST("/v1/agents/{agentId}/runs/{runId}/pause", ofRun(run))}>
          <PauseIcon />
          Pause
        </ActionButton>
      )}
      {!ended && (
        <FormButton
          label="Cancel run"
          title="Cancel this run?"
          about={`It stops at once. ${AFTER_CANCELLING[agent.role] ?? ""}`}
          submit="Cancel run"
          danger
          act={() => api.POST("/v1/agents/{agentId}/runs/{runId}/cancel", ofRun(run))}
        />
      )}
      {ended &&
        agent.role === "coder" &&
        (agent.status === "ARCHIVED" ? (
          <ActionButton act={() => api.POST("/v1/agents/{agentId}/unarchive", ofAgent(agent.id))}>Reopen</ActionButton>
        ) : (
          <ActionButton act={() => api.POST("/v1/agents/{agentId}/archive", ofAgent(agent.id))}>
            <CheckIcon />
            Mark done
          </ActionButton>
        ))}
      {(run.hasPatch || !agent.projectId) && (
        <Menu label="More actions" face={<KebabHorizontalIcon />}>
          {run.hasPatch && (
            <Item asChild>
              <a href={`/v1/agents/${agent.id}/runs/${run.id}/patch`} download="overnight.patch">
                Download the patch
              </a>
            </Item>
          )}
          {!agent.projectId && (
            <Item className="ink bad" onSelect={() => setDeleting(true)}>
              Delete the agent
            </Item>
          )}
        </Menu>
      )}
      {deleting && (
        <FormDialog
          title="Delete this agent?"
          about="Its history and files are removed for good. Its branch and pull request stay."
          submit="Delete"
          danger
          act={remove}
          onClose={() => setDeleting(false)}
        />
      )}
    </>
  );
}
