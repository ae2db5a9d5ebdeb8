import {
  AlertIcon,
  CheckCircleIcon,
  CircleSlashIcon,
  ClockIcon,
  LightBulbIcon,
  PauseIcon,
} from "@primer/octicons-react";
import type { Item } from "../api/types";
import { sentence } from "../lib/format";
import type { Look } from "../ui/Status";
import { Badge } from "../ui/Text";

export type Triage = Item<"/v1/triage">;

export const STATES: Record<Triage["state"], Look> = {
  suggested: { label: "Suggested", tone: "warn", icon: LightBulbIcon },
  accepted: { label: "Accepted", tone: "good", icon: CheckCircleIcon },
  dismissed: { label: "Dismissed", tone: "plain", icon: CircleSlashIcon },
  queued: { label: "Queued", tone: "plain", icon: ClockIcon },
  running: { label: "Running", tone: "accent" },
  held: { label: "Held", tone: "warn", icon: PauseIcon },
  failed: { label: "Failed", tone: "bad", icon: AlertIcon },
};

export function Gist({ triage: { judgements } }: { triage: Triage }) {
  const { kind, priority, duplicateOf, missing, ready } = judgements;
  return (
    <>
      {kind && <Badge>{sentence(kind.value)}</Badge>}
      {priority && (
        <Badge tone={["high", "urgent"].includes(priority.value) ? "bad" : "plain"}>{sentence(priority.value)}</Badge>
      )}
      {duplicateOf?.value ? (
        <Badge tone="warn">Duplicate of #{duplicateOf.value}</Badge>
      ) : ready?.value ? (
        <Badge tone="accent">Ready for an agent</Badge>
      ) : (
        Boolean(missing?.value.length) && <Badge>Needs information</Badge>
      )}
    </>
  );
}
