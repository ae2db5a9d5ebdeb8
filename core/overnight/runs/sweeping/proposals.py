"""The ledger. A finding that any proposal holds, in whatever state, is never proposed again."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlmodel import Session

from overnight.errors import ConflictError, NotFoundError
from overnight.redaction import Redactor
from overnight.runs.sweeping import outcomes, schedules
from overnight.runs.sweeping.schedules import APPROVAL
from overnight.runs.sweeping.scouts import Survey
from overnight.states import ProposalState as State
from overnight.store import sweeps
from overnight.store.tables import Proposal, Schedule, Sweep, now
from overnight.sweeps import identity
from overnight.sweeps.analysers import OWN
from overnight.sweeps.types import Lead, Spot
from overnight.text import headline, storable

MAX_WAITING = 25
"""From one source. The rest wait in the code."""
MAX_HELD = 100
"""So many that are held back take up none of that room."""
WAITING = (State.PROPOSED, State.APPROVED, State.HELD, State.NEEDS_PERSON)
REFUSED = (State.CLOSED, State.DISMISSED)


def spots_of(proposal: Proposal) -> list[Spot]:
    return list(map(Spot.model_validate, proposal.spots))


def worth(proposal: Proposal | Lead) -> float:
    return proposal.value / proposal.risk


def record(session: Session, sweep: Sweep, survey: Survey, redactor: Redactor) -> None:
    ledger = sweeps.ledger(session, sweep.repository)
    known = [each for each in ledger if each.source == survey.source]
    if survey.source.endswith(OWN):
        # What people refused stays refused when the repository gives its analyser another name.
        known += [
            each
            for each in ledger
            if each.source != survey.source and each.source.endswith(OWN) and each.state in REFUSED
        ]
    seen, new = _recognise(known, survey.spots)
    for proposal in known:
        now_at = seen[proposal.id]
        if proposal.state not in (*WAITING, State.GONE):
            proposal.spots = [now_at.get(n, spot).model_dump() for n, spot in enumerate(spots_of(proposal))]
        elif now_at:
            # Its code may have been moved to several files, and each is then a proposal of its own.
            first, *others = survey.leads_of(list(now_at.values()))
            _describe(proposal, sweep, first, redactor)
            new += [spot for lead in others for spot in lead.spots]
        elif proposal.state != State.GONE:
            proposal.state, proposal.ended_at = State.GONE, now()
    held = min(sum(each.state == State.HELD for each in known), MAX_HELD)
    room = max(MAX_WAITING + held - sum(each.state in WAITING for each in known), 0)
    for lead in sorted(survey.leads_of(new), key=worth, reverse=True)[:room]:
        add(session, sweep, lead, redactor)


def add(session: Session, sweep: Sweep, lead: Lead, redactor: Redactor) -> Proposal:
    blank: dict[str, Any] = {"state": State.GONE, "paths": []}
    proposal = Proposal(id=f"prop-{uuid.uuid4().hex[:12]}", repository=sweep.repository, **blank)
    _describe(proposal, sweep, lead, redactor)
    session.add(proposal)
    sweep.found += 1
    return proposal


def get(session: Session, proposal_id: str) -> Proposal:
    if proposal := session.get(Proposal, proposal_id):
        return proposal
    raise missing(proposal_id)


def missing(proposal_id: str) -> NotFoundError:
    message = f"There is no proposal {proposal_id!r}. `overnight sweep proposals` lists them."
    return NotFoundError("proposal_not_found", message)


def approve(session: Session, proposal_id: str, by: str) -> Proposal:
    """A sweep begins at once, which checks that it is still wanted, and keeps to the caps."""
    outcomes.adopt(session, get(session, proposal_id).repository)
    proposal = _take(session, proposal_id, (State.PROPOSED, State.APPROVED, State.HELD, State.FAILED), "approved")
    proposal.state, proposal.decided_by, proposal.ended_at = State.APPROVED, by, None
    if schedule := session.get(Schedule, session.get_one(Sweep, proposal.sweep_id).schedule_id):
        schedules.begin(session, schedule, APPROVAL, proposal)
    return proposal


def dismiss(session: Session, proposal_id: str, by: str) -> Proposal:
    proposal = _take(session, proposal_id, (*WAITING, State.FAILED, State.GONE, State.DISMISSED), "dismissed")
    proposal.state, proposal.decided_by, proposal.ended_at = State.DISMISSED, by, now()
    return proposal


def _take(session: Session, proposal_id: str, allowed: Sequence[State], verb: str) -> Proposal:
    sweeps.lock(session, (proposal := get(session, proposal_id)).repository)
    session.refresh(proposal)
    if proposal.state not in allowed:
        states = ", ".join(state for state in allowed if state != verb)
        raise ConflictError("proposal_decided", f"It is `{proposal.state}`. Only these can be {verb}: {states}.")
    return proposal


def _recognise(known: Sequence[Proposal], found: list[Spot]) -> tuple[dict[str, dict[int, Spot]], list[Spot]]:
    """Where each proposal's spots are now, by their index, and the findings that none holds."""
    held = [(proposal, number, spot) for proposal in known for number, spot in enumerate(spots_of(proposal))]
    mended = {index for index, (proposal, _, _) in enumerate(held) if proposal.state in (State.MERGED, State.GONE)}
    pairs = identity.match([spot for _, _, spot in held], found, mended)
    seen: dict[str, dict[int, Spot]] = defaultdict(dict)
    for old, new in sorted(pairs.items()):
        seen[held[old][0].id][held[old][1]] = found[new]
    taken = set(pairs.values())
    return seen, [spot for index, spot in enumerate(found) if index not in taken]


def _describe(proposal: Proposal, sweep: Sweep, lead: Lead, redactor: Redactor) -> None:
    if proposal.state == State.GONE:
        proposal.state, proposal.ended_at = State.NEEDS_PERSON if lead.needs_person else State.PROPOSED, None
    proposal.source, proposal.share, proposal.sweep_id = lead.source, lead.share, sweep.id
    proposal.title, proposal.detail = headline(redactor.text(lead.title), 100), storable(redactor.text(lead.detail))
    proposal.spots = [spot.model_dump() for spot in lead.spots]
    # An earlier try has shown which other files the work needs.
    proposal.paths = sorted({*lead.paths, *(proposal.paths if proposal.agent_id else ())})
    proposal.value, proposal.risk, proposal.issue = lead.value, lead.risk, lead.issue
    proposal.check = lead.check and storable(redactor.text(lead.check))
