import {
  CheckCircleIcon,
  CircleSlashIcon,
  ClockIcon,
  GitMergeIcon,
  GitMergeQueueIcon,
  IssueDraftIcon,
  PauseIcon,
  QuestionIcon,
  SyncIcon,
  UndoIcon,
  XCircleIcon,
} from "@primer/octicons-react";
import type { Look } from "../ui/Status";
import type { Project, TaskState } from "./queries";

export const PROJECTS: Record<Project["state"], Look> = {
  working: { label: "Working", tone: "accent" },
  waiting: { label: "Waiting for you", tone: "warn", icon: QuestionIcon },
  paused: { label: "Paused", tone: "warn", icon: PauseIcon },
  done: { label: "Done", tone: "good", icon: CheckCircleIcon },
  failed: { label: "Failed", tone: "bad", icon: XCircleIcon },
  cancelled: { label: "Cancelled", tone: "plain", icon: CircleSlashIcon },
};

/** None has a spinner: a graph would hold dozens, and they would turn while the project is paused. */
export const TASKS: Record<TaskState, Look> = {
  draft: { label: "Draft", tone: "plain", icon: IssueDraftIcon },
  waiting: { label: "Waiting", tone: "plain", icon: ClockIcon },
  working: { label: "Working", tone: "accent", icon: SyncIcon },
  comparing: { label: "Comparing", tone: "accent", icon: SyncIcon },
  queued: { label: "Queued", tone: "accent", icon: GitMergeQueueIcon },
  merging: { label: "Merging", tone: "accent", icon: GitMergeIcon },
  returned: { label: "Returned", tone: "warn", icon: UndoIcon },
  landed: { label: "Landed", tone: "good", icon: CheckCircleIcon },
  failed: { label: "Failed", tone: "bad", icon: XCircleIcon },
  dropped: { label: "Dropped", tone: "plain", icon: CircleSlashIcon },
};

export const DECISIONS: Record<Project["rounds"][number]["decision"], Look> = {
  go_on: { label: "Go on", tone: "accent", icon: SyncIcon },
  replan: { label: "Plan again", tone: "warn", icon: UndoIcon },
  ask: { label: "Asked", tone: "warn", icon: QuestionIcon },
  done: { label: "Done", tone: "good", icon: CheckCircleIcon },
};
