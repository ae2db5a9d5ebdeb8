"""Accepting, correcting and undoing. Each changes the records of a locked triage, and an errand tells the forge."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlmodel import Session

from overnight.errors import ConflictError, ForbiddenError, InputError
from overnight.states import Deed, DeedState, TriageState
from overnight.store import errands, triage
from overnight.store.errands import Kind
from overnight.store.tables import Issue, Triage, TriageAction
from overnight.text import headline
from overnight.triage import policy
from overnight.triage.policy import Act

_AGAIN = {
    DeedState.UNDONE: DeedState.WANTED,
    DeedState.REFUSED: DeedState.WANTED,
    DeedState.NEEDLESS: DeedState.WANTED,
    DeedState.UNDOING: DeedState.BEGUN,
}
_BACK = {DeedState.WANTED: DeedState.UNDONE, DeedState.BEGUN: DeedState.UNDOING, DeedState.DONE: DeedState.UNDOING}


def want(session: Session, row: Triage, acts: Sequence[Act], by: str | None = None) -> None:
    """Only a person can have a thing done a second time."""
    for deed, value in acts:
        if not (action := session.get(TriageAction, (row.id, deed, value))):
            session.add(TriageAction(triage_id=row.id, deed=deed, value=value, by=by))
        elif by and action.state in _AGAIN:
            action.state, action.by, action.problem = _AGAIN[action.state], by, None
    errands.add(session, Kind.TRIAGE, row.thread_id)


def accept(session: Session, row: Triage, deeds: Collection[Deed], ceiling: Collection[Deed], by: str) -> None:
    _require_result(row)
    if Deed.CLOSE in deeds and not row.value("duplicate_of"):
        raise InputError("validation_error", "Triage closes only duplicates. Say first which issue it repeats.")
    acts = policy.acts(row.judgements, deeds)
    if barred := next((deed for deed, _ in acts if deed not in ceiling), None):
        raise ForbiddenError("role_forbidden", f"Triage may not {barred} here. OVERNIGHT_TRIAGE_MAY_APPLY says so.")
    row.state, row.accepted_by = TriageState.ACCEPTED, by
    want(session, row, acts, by)


def correct(session: Session, row: Triage, values: Mapping[str, Any], by: str) -> None:
    """What triage did on the strength of the old values is taken back."""
    if not values:
        fields = "kind, priority, size, labels, duplicateOf, owner or ready"
        raise InputError("validation_error", f"There is nothing to correct. Give {fields}.")
    checked, original = dict(values), row.value("duplicate_of")
    if "labels" in values:
        checked["labels"] = _labels(row, values["labels"])
    if target := values.get("duplicate_of"):
        _require_earlier(session, row, target)
    overrule(row, checked, by, "A person corrected it.")
    standing = policy.acts(
        row.judgements, set(Deed) - ({Deed.CLOSE} if original != row.value("duplicate_of") else set())
    )
    _take_back(session, row, keep=standing, by=by)


def overrule(row: Triage, values: Mapping[str, Any], by: str, reason: str) -> None:
    settled = {name: {"value": value, "reason": reason, "confidence": 1, "by": by} for name, value in values.items()}
    row.corrections = row.corrections | settled


def undo(session: Session, row: Triage, by: str) -> None:
    _require_rest(row)
    row.state, row.accepted_by = TriageState.DISMISSED, None
    _take_back(session, row, keep=(), by=by)


def _take_back(session: Session, row: Triage, keep: Collection[Act], by: str) -> None:
    for action in triage.actions(session, row.id):
        if (action.deed, action.value) not in keep and action.state in _BACK:
            action.state, action.by, action.problem = _BACK[action.state], by, None
    errands.add(session, Kind.TRIAGE, row.thread_id)


def _labels(row: Triage, names: Sequence[str]) -> list[str]:
    known = {name.lower(): name for name in row.labels}
    if (wrong := next((name for name in names if name.lower() not in known), None)) is not None:
        choice = headline(", ".join(row.labels), 500) or "none yet"
        raise InputError("validation_error", f"Triage may not use the label {wrong!r}. It may use: {choice}.")
    return list(dict.fromkeys(known[name.lower()] for name in names))


def _require_earlier(session: Session, row: Triage, target: int) -> None:
    if target >= row.number:
        fix = "Mark the later one as the duplicate, so that two issues never point at each other"
        raise InputError("validation_error", f"#{target} is not earlier than #{row.number}. {fix}.")
    if not session.get(Issue, (row.repository_key, target)):
        raise InputError("validation_error", f"#{target} is not a known issue of the repository. Check the number.")


def _require_rest(row: Triage) -> None:
    if row.state == TriageState.RUNNING:
        raise ConflictError("triage_busy", f"#{row.number} is being triaged. Wait for that, or cancel its run.")


def _require_result(row: Triage) -> None:
    if not row.assessment or row.state in (TriageState.QUEUED, TriageState.RUNNING, TriageState.FAILED):
        raise ConflictError("triage_busy", f"#{row.number} has no result to accept, as its triage is {row.state}.")
