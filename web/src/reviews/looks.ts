import { AlertIcon, BugIcon, CheckCircleIcon, CircleSlashIcon } from "@primer/octicons-react";
import type { Review } from "../api/types";
import { count } from "../lib/format";
import type { Look } from "../ui/Status";

export const openFindings = (review: Review) => review.findings.filter((each) => each.state === "open");

export function lookOfReview(review: Review): Look {
  const looks: Record<Review["conclusion"], Look> = {
    running: { label: "Reviewing", tone: "accent" },
    clean: { label: "Clean", tone: "good", icon: CheckCircleIcon },
    findings: { label: count(openFindings(review).length, "finding"), tone: "warn", icon: BugIcon },
    could_not_review: { label: "Could not review", tone: "bad", icon: AlertIcon },
    cancelled: { label: "Superseded or cancelled", tone: "plain", icon: CircleSlashIcon },
  };
  return looks[review.conclusion];
}
