"""What things were worth. Each reward is a function of the records as they are, so a late signal revises it."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta

from overnight.learning import advantages
from overnight.states import DeedState, FindingOutcome, FindingState, Outcome, ProposalState, TriageState
from overnight.store.tables import Finding, Proposal, Triage, TriageAction

KEPT = timedelta(days=7)
"""What triage did unasked counts as accepted once it has stood this long."""
OUTCOMES = {Outcome.MERGED: 1, Outcome.MERGED_AFTER_EDITS: 0.5, Outcome.CLOSED: -0.5, Outcome.REVERTED: -1.5}
VERDICTS = {each: advantages.reward_of(each) for each in ("verified", "no_changes", "failed", "flagged")}
VERDICTS |= {"no_worse": 0.15, "unchecked": 0}
CORRECTION, MOST_CORRECTIONS = -0.15, 3
ACCEPTED = frozenset(("fixed", "liked", "accepted", "kept", "approved", "merged", "asked_for"))
"""The signals that count as yes. Any other counts as no."""

_CORRECTS = re.compile(
    r"^(?:Review comment \d+, by |\W{0,5}(?:no|nope|wrong)\b)|\b(?:revert|undo|instead|you (?:broke|forgot|missed)"
    r"|still (?:fails?|failing|broken|wrong)|(?:is|that'?s|it'?s) (?:wrong|incorrect|not (?:right|what))"
    r"|(?:does|did)(?:n'?t| not) (?:work|fix)|should(?:n'?t| not) have)\b",
    re.IGNORECASE | re.MULTILINE,
)


def of_finding(finding: Finding) -> str | None:
    if finding.dismissed_by or finding.disliked:
        return "dismissed"
    if finding.state == FindingState.HELD:
        return None
    # An agent's fix is nobody's opinion until a person merges it.
    if finding.state == FindingState.FIXED and (not finding.fixer or finding.outcome == FindingOutcome.FIXED):
        return "fixed"
    if finding.liked:
        return "liked"
    return "ignored" if finding.posted and finding.outcome == FindingOutcome.IGNORED else None


def of_triage(triage: Triage, actions: Sequence[TriageAction], age: timedelta) -> str | None:
    said = triage.assessment or {}
    if triage.state == TriageState.DISMISSED or any(each.state == DeedState.UNDONE and each.by for each in actions):
        return "undone"
    if any(each["value"] != said.get(name, {}).get("value") for name, each in triage.corrections.items()):
        return "corrected"
    if triage.state == TriageState.ACCEPTED:
        return "accepted"
    return "kept" if age >= KEPT and any(each.state == DeedState.DONE for each in actions) else None


def of_proposal(proposal: Proposal) -> str | None:
    if proposal.state in (ProposalState.MERGED, ProposalState.CLOSED, ProposalState.DISMISSED):
        return proposal.state.value
    return "approved" if proposal.decided_by else None


def is_corrective(follow_up: str) -> bool:
    """A review comment is, and so are English words that say the work was wrong. More work to do is not."""
    return _CORRECTS.search(follow_up[:4000].replace("\u2019", "'")) is not None


def of_coder(verdicts: Sequence[str], outcome: str | None, follow_ups: Sequence[str]) -> Mapping[str, float]:
    """Its reward is the sum."""
    parts: dict[str, float] = {}
    if verdicts:
        verdict = advantages.standing(verdicts)
        parts[verdict] = VERDICTS[verdict]
    if outcome:
        parts[outcome] = OUTCOMES[Outcome(outcome)]
    if corrections := min(sum(map(is_corrective, follow_ups)), MOST_CORRECTIONS):
        parts["corrections"] = round(CORRECTION * corrections, 2)
    return parts
