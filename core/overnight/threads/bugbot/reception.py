"""What people made of the findings: thumbs, replies, resolved threads, and how each stood at the end."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlmodel import Session, col, update

from overnight.contracts import Intent
from overnight.errors import InputError, OvernightError, TransientError
from overnight.forge.markdown import is_marked
from overnight.forge.rest import RefusedError
from overnight.forge.types import PullState, Reception, Remark
from overnight.review import identity
from overnight.review.change import Change
from overnight.runs import control
from overnight.states import FindingOutcome, FindingState, Phase
from overnight.store import errands
from overnight.store.errands import Kind
from overnight.store.ledger import Transaction
from overnight.store.reviews import Record
from overnight.store.tables import Finding
from overnight.threads.bugbot import triggers
from overnight.threads.visit import Visit

_OUTCOMES = {FindingState.FIXED: FindingOutcome.FIXED, FindingState.DISMISSED: FindingOutcome.DISMISSED}


async def notice(visit: Visit, pull: PullState, remarks: Sequence[Remark]) -> None:
    found = await visit.findings()
    if pull.state == "open" and any(each.outcome for each in found):
        await visit.write(lambda s: s.exec(update(Finding).filter_by(series=visit.thread.id).values(outcome=None)))
    if pull.state == "open" or not all(each.outcome for each in found):
        await _read_threads(visit, [each for each in found if each.comment_id], remarks)
    if pull.state != "open":
        await _conclude(visit, pull, [each for each in found if not each.outcome])


async def _read_threads(visit: Visit, found: Sequence[Finding], remarks: Sequence[Remark]) -> None:
    """Only those who may write count. The author of a fork can resolve a thread too."""
    receptions: dict[int, Reception] = {}
    with suppress(InputError, RefusedError):
        ids = [each.comment_id for each in found if each.comment_id]
        receptions = await visit.forge.receptions(visit.thread.number, ids) if ids else {}
    writers: dict[str, bool] = {}

    async def among(logins: Sequence[str]) -> list[str]:
        for login in set(logins) - writers.keys():
            writers[login] = await visit.forge.access(login) == "write"
        return [login for login in logins if writers[login]]

    changes: dict[str, dict[str, Any]] = {}
    for each in found:
        if not (now := receptions.get(each.comment_id or 0)):
            continue
        replies = [one for one in remarks if one.place and one.place.thread == each.comment_id]
        against = await among(now.disliked_by)
        facts: dict[str, Any] = {"liked": len(await among(now.liked_by)), "disliked": len(against)}
        facts["answered"] = bool(await among([one.author.login for one in replies if not is_marked(one.text)]))
        closers = await among([now.resolved_by] if now.resolved_by and not each.thread_resolved else [])
        if each.state == FindingState.OPEN and (by := [*closers, *against]):
            facts |= {"dismissed_by": f"{visit.forge.name}:{by[0]}".lower()}
        if any(getattr(each, name) != value for name, value in facts.items()):
            changes[each.id] = facts

    def record(session: Session) -> None:
        for id, facts in changes.items():
            row = session.get_one(Finding, id).sqlmodel_update(facts)
            if row.dismissed_by and row.state == FindingState.OPEN:
                row.state = FindingState.DISMISSED
                errands.add(session, Kind.REVIEW, visit.thread.id)

    if changes:
        await visit.write(record)


async def _conclude(visit: Visit, pull: PullState, found: Sequence[Finding]) -> None:
    series = await visit.reviews()
    running = [each for each in series if each.run.phase != Phase.DONE and not each.run.settled]
    running = [each for each in running if each.run.intent != Intent.CANCEL]
    last = next((each for each in reversed(series) if each.run.settled), None)
    unfixed = [each for each in found if each.state != FindingState.FIXED]
    is_late = pull.state == "merged" and last and last.head != pull.head and unfixed
    mended = await _mended(visit, pull, last, unfixed) if last and is_late else []

    def record(session: Session) -> None:
        for review in running:
            control.halt(Transaction.on_latest_run(session, review.agent.id))
            visit.hear(session, [triggers.cut_off_key(review.agent.id)], f"Cancelled {review.run.id}.")
        fixed = {"state": FindingState.FIXED, "fixed_in": pull.head}
        session.exec(update(Finding).where(col(Finding.id).in_(mended)).values(fixed))
        for each in found:
            row = session.get_one(Finding, each.id, populate_existing=True)
            otherwise = FindingOutcome.REACTED if row.liked or row.answered else FindingOutcome.IGNORED
            row.outcome = _OUTCOMES.get(row.state, otherwise) if pull.state == "merged" else FindingOutcome.ABANDONED
        if mended:
            errands.add(session, Kind.REVIEW, visit.thread.id)

    if running or found:
        await visit.write(record)
        visit.effects.append("Recorded what became of its findings.")


async def _mended(visit: Visit, pull: PullState, last: Record, unfixed: Sequence[Finding]) -> list[str]:
    """People often merge right after the fix, before a review has seen it. A line that has changed counts as fixed."""
    origin = visit.origin
    try:
        await origin.fetch_pull(pull.number, pull.head)
        if not await origin.mirror.has(last.agent.base_commit):
            await origin.recover(last.agent.base_commit)
        change = await Change.read(origin.mirror, last.agent.base_commit, pull.head)
    except OvernightError as error:
        # The head of a pull request that has ended may be gone for good.
        if isinstance(error, TransientError) and error.code != "pr_resolution_failed":
            raise
        return []
    places = {each.id: await identity.follow(change, each.path, each.line, each.surroundings) for each in unfixed}
    return [id for id, place in places.items() if not (place and place.is_intact)]
