import {
  AlertIcon,
  CheckCircleIcon,
  CircleSlashIcon,
  ClockIcon,
  GitMergeIcon,
  GitPullRequestClosedIcon,
  type Icon,
  IssueDraftIcon,
  PauseIcon,
  QuestionIcon,
  UndoIcon,
  XCircleIcon,
} from "@primer/octicons-react";
import type { Agent, Verdict } from "../api/types";
import { sentence } from "../lib/format";
import { Badge, type Tone } from "./Text";

export type Look = { label: string; tone: Tone; icon?: Icon };

export const VERDICTS: Record<Verdict, Look> = {
  verified: { label: "Verified", tone: "good", icon: CheckCircleIcon },
  no_worse: { label: "No worse", tone: "good", icon: CheckCircleIcon },
  unchecked: { label: "Unchecked", tone: "plain", icon: IssueDraftIcon },
  flagged: { label: "Flagged", tone: "warn", icon: AlertIcon },
  failed: { label: "Checks failed", tone: "bad", icon: XCircleIcon },
  no_changes: { label: "No changes", tone: "plain", icon: CircleSlashIcon },
};

const OUTCOMES: Record<string, Look> = {
  merged: { label: "Merged", tone: "accent", icon: GitMergeIcon },
  merged_after_edits: { label: "Merged after edits", tone: "accent", icon: GitMergeIcon },
  closed: { label: "Closed", tone: "plain", icon: GitPullRequestClosedIcon },
  reverted: { label: "Reverted", tone: "bad", icon: UndoIcon },
};

export function lookOf({ latestRun: run, pullRequest, role }: Agent): Look {
  if (run.phase === "waiting") return { label: "Waiting for you", tone: "warn", icon: QuestionIcon };
  if (run.phase === "paused") return { label: "Paused", tone: "warn", icon: PauseIcon };
  if (run.phase === "queued") return { label: "Queued", tone: "plain", icon: ClockIcon };
  if (run.phase !== "done") return { label: sentence(run.phase), tone: "accent" };
  const outcome = OUTCOMES[pullRequest?.outcome ?? ""];
  if (outcome) return outcome;
  if (run.status === "ERROR") return { label: "Error", tone: "bad", icon: XCircleIcon };
  if (run.status === "CANCELLED") return { label: "Cancelled", tone: "plain", icon: CircleSlashIcon };
  if (role === "reviewer") return { label: "Reviewed", tone: "plain", icon: CheckCircleIcon };
  if ((role === "worker" || role === "queue") && run.verdict) return VERDICTS[run.verdict];
  if (role !== "coder") return { label: "Finished", tone: "plain", icon: CheckCircleIcon };
  return VERDICTS[run.verdict ?? "unchecked"];
}

export function StatusIcon({ look: { icon: Picture, tone } }: { look: Look }) {
  return <span className={`mark ${tone}`}>{Picture ? <Picture /> : <span className="spinner" />}</span>;
}

export function StatusBadge({ look }: { look: Look }) {
  return (
    <Badge tone={look.tone}>
      <StatusIcon look={look} />
      {look.label}
    </Badge>
  );
}
