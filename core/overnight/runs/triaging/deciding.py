"""Accepting, correcting and undoing. Each changes the records of a locked triage, and an errand tells the forge."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlmodel import Session

from overnight.errors import ConflictError, ForbiddenError, InputError
from overnight.runs.triaging import endings
from overnight.states import Deed, DeedState, TriageState
from overnight.store import errands, triage
from overnight.store.errands import Kind
from overnight.store.tables import Issue, Triage, TriageAction
from overnight.text import headline
from overnight.triage import policy
from overnight.triage.policy import Act
from overnight.triage.types import Similar
from overnight.workspace.recipe import TriageTerms

_AGAIN = {
    DeedState.UNDONE: DeedState.WANTED,
    DeedState.REFUSED: DeedState.WANTED,
    DeedState.NEEDLESS: DeedState.WANTED,
    DeedState.UNDOING: DeedState.BEGUN,
}
_BACK = {DeedState.WANTED: DeedState.UNDONE, DeedState.BEGUN: DeedState.UNDOING, DeedState.DONE: DeedState.UNDOING}
_CLOSED = "A person had it closed as one."


def offered(row: Triage) -> list[Similar]:
    """The earlier issues that the triager is shown."""
    return [each for each in map(Similar.model_validate, row.similar) if not each.withheld]


def unasked(row: Triage, ceiling: Collection[Deed]) -> list[Act]:
    terms = TriageTerms.model_validate(row.terms)
    return policy.unasked(row.judgements, terms, ceiling, offered(row), trusted=row.trusted)


def want(session: Session, row: Triage, acts: Sequence[Act], by: str | None = None) -> None:
    """Only a person can have a thing done a second time."""
    for deed, value in acts:
        if not (action := session.get(TriageAction, (row.id, deed, value))):
            session.add(TriageAction(triage_id=row.id, deed=deed, value=value, by=by))
        elif by and action.state in _AGAIN:
            action.state, action.by, action.problem = _AGAIN[action.state], by, None
        elif by:
            # It is theirs now, and no later triage takes it back.
            action.by = action.by or by
    errands.add(session, Kind.TRIAGE, row.thread_id)


def reassess(session: Session, row: Triage, assessment: dict[str, Any]) -> None:
    """What an earlier triage did unasked is taken back, unless this one is sure of it too."""
    original, terms = row.value("duplicate_of"), TriageTerms.model_validate(row.terms)
    row.assessment, row.state, row.problem = assessment, TriageState.SUGGESTED, None
    asked = [(each.deed, each.value) for each in triage.actions(session, row.id) if each.by]
    _take_back(session, row, keep=asked + _standing(policy.sure(row.judgements, terms), original), by=None)


def accept(session: Session, row: Triage, deeds: Collection[Deed], ceiling: Collection[Deed], by: str) -> None:
    _require_result(row)
    if Deed.CLOSE in deeds and not row.value("duplicate_of"):
        raise InputError("validation_error", "Triage closes only duplicates. Say first which issue it repeats.")
    acts = policy.acts(row.judgements, deeds)
    if barred := next((deed for deed, _ in acts if deed not in ceiling), None):
        raise ForbiddenError("role_forbidden", f"Triage may not {barred} here. OVERNIGHT_TRIAGE_MAY_APPLY says so.")
    if Deed.CLOSE in deeds and "duplicate_of" not in row.corrections:
        # The comment must go on saying why it is closed, however unsure this triage or a later one is.
        overrule(row, {"duplicate_of": row.value("duplicate_of")}, by, _CLOSED)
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
    _take_back(session, row, keep=_standing(row.judgements, original), by=by)


def overrule(row: Triage, values: Mapping[str, Any], by: str, reason: str) -> None:
    settled = {name: {"value": value, "reason": reason, "confidence": 1, "by": by} for name, value in values.items()}
    row.corrections = row.corrections | settled


def undo(session: Session, triage_id: str, by: str) -> None:
    """It takes the lock itself, once the issue's agents are stopped."""
    endings.halt(session, triage_id)
    row = triage.get(session, triage_id, lock=True)
    row.state, row.accepted_by, row.problem = TriageState.DISMISSED, None, None
    row.corrections = {name: each for name, each in row.corrections.items() if each["reason"] != _CLOSED}
    _take_back(session, row, keep=(), by=by)


def _standing(judgements: policy.Judgements, original: int | None) -> list[Act]:
    """`original`: the issue in whose favour it may have been closed."""
    is_same = judgements.get("duplicate_of", {}).get("value") == original
    return policy.acts(judgements, [deed for deed in Deed if deed != Deed.CLOSE or is_same])


def _take_back(session: Session, row: Triage, keep: Collection[Act], by: str | None) -> None:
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


def _require_result(row: Triage) -> None:
    if not row.assessment or row.state in (TriageState.QUEUED, TriageState.RUNNING, TriageState.FAILED):
        raise ConflictError("triage_busy", f"#{row.number} has no result to accept, as its triage is {row.state}.")
