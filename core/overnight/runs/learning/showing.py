"""Letting out what a policy held back."""

from sqlmodel import Session, select

from overnight.errors import ConflictError
from overnight.runs.triaging import deciding
from overnight.settings import Settings
from overnight.states import FindingState, ProposalState, Skill, TriageState
from overnight.store import errands, learning, sweeps
from overnight.store.errands import Kind
from overnight.store.tables import Decision, Finding, Proposal, Triage, now

ASKED_FOR = "asked_for"


def show(session: Session, settings: Settings, decision: Decision, by: str) -> None:
    """Asking for it counts as accepting it, until a later signal says otherwise."""
    if not decision.held:
        return
    if decision.skill == Skill.TRIAGE:
        _apply(session, settings, decision, by)
    else:
        sweeps.lock(session, decision.repository)
    learning.lock(session, decision.repository)
    if not let_out(session, decision) and decision.skill != Skill.TRIAGE:
        raise _moot()
    decision.signal, decision.reward, decision.answered_at = ASKED_FOR, settings.learn_accepted, now()


def let_out(session: Session, decision: Decision) -> bool:
    """Returns whether a finding or a proposal was still waiting."""
    decision.held = False
    if (finding := session.get(Finding, decision.id)) and finding.state == FindingState.HELD:
        finding.state = FindingState.OPEN
        # A pull request that has ended gets no more comments.
        if not finding.outcome:
            errands.add(session, Kind.REVIEW, finding.series)
        return True
    if (proposal := session.get(Proposal, decision.id)) and proposal.state == ProposalState.HELD:
        proposal.state = ProposalState.PROPOSED
        return True
    return False


def _moot() -> ConflictError:
    return ConflictError("nothing_to_show", "It was fixed, answered or replaced while it was held back. Leave it be.")


def _apply(session: Session, settings: Settings, decision: Decision, by: str) -> None:
    row = session.exec(select(Triage).filter_by(agent_id=decision.id).with_for_update()).first()
    if not row or row.state != TriageState.SUGGESTED:
        raise _moot()
    deciding.want(session, row, deciding.unasked(row, settings.triage_may_apply), by)
