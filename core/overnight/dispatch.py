"""Doing an errand once, and saying when to try it again."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import structlog
from sqlmodel import Session, update

from overnight import metrics
from overnight.errors import FORGE_DENIALS, FencedError, OvernightError, TransientError
from overnight.runs import failures
from overnight.runs.learning import cycle
from overnight.runs.learning.weights import training
from overnight.runs.notices import sending
from overnight.runs.platform import Platform
from overnight.runs.projects import conducting as projects
from overnight.runs.search import upkeep
from overnight.runs.sweeping import conducting, files
from overnight.states import DeliveryState
from overnight.store import errands
from overnight.store.database import fenced
from overnight.store.errands import Kind
from overnight.store.tables import Delivery, Repository
from overnight.store.turns import Turn
from overnight.threads import deliveries, looking, polling, reporting, repositories
from overnight.threads.bugbot import posting
from overnight.threads.triage import posting as triaging
from overnight.threads.triage import queue

TRIES = 300
"""About a day."""
_TRIES_AFTER_OUR_OWN_FAULT = 3
_SECONDS_AFTER_A_TAKEOVER = 1
_ON_THREADS = (Kind.LOOK, Kind.REPORT, Kind.REVIEW, Kind.TRIAGE)
_NOTHING = "Nothing has changed."
_HANDLERS: dict[Kind, Callable[[Platform, str], Awaitable[list[str] | None]]] = {
    Kind.REPORT: reporting.report,
    Kind.REVIEW: posting.post,
    Kind.TRIAGE: triaging.post,
    Kind.POLL: polling.poll,
    Kind.TEND: polling.tend,
    Kind.SYNC: repositories.sync,
    Kind.RECOVER: polling.recover,
    Kind.NOTIFY: sending.send,
    Kind.SWEEP: conducting.tend,
    Kind.SCHEDULES: files.read,
    Kind.PROJECT: projects.tend,
    Kind.TRAIN: training.perform,
}
"""Each may return what it changed."""

log = structlog.get_logger(__name__)


async def perform(platform: Platform, name: str) -> float | None:
    """Returns the seconds after which to do it again."""
    turn, asked = await platform.database.write(
        lambda session: (Turn.claim(session, name), deliveries.waiting_for(session, name))
    )
    if not turn:
        return None
    try:
        with fenced(turn.check):
            return await _take(platform, turn, asked)
    except FencedError:
        log.info("errand taken over", errand=name)
        # Temporal ignores the answer of an attempt that it gave up. But that one may have been the later to claim.
        return _SECONDS_AFTER_A_TAKEOVER


async def _take(platform: Platform, turn: Turn, asked: Sequence[Delivery]) -> float | None:
    errand, name, tries = turn.errand, turn.errand.name, 0
    try:
        with structlog.contextvars.bound_contextvars(errand=name):
            delay = await _do(platform, name, asked)
    except FencedError:
        raise
    except Exception as error:
        failure, tries = failures.explain(error), errand.failures + 1
        metrics.FAILURES.labels(failure.code).inc()
        # A delivery that fails can be replayed. What a poll found would be lost.
        waits = not asked and failure.code in FORGE_DENIALS and errands.parse(name)[0] in _ON_THREADS
        delay = _delay(failure, tries, waits_for_a_person=waits)
        if delay is None or waits:
            log.warning("errand failed", errand=name, reason=failure.message)
            await platform.database.write(partial(_record, name=name, asked=asked, failure=failure))

    def end(session: Session) -> None:
        if delay is None:
            errands.finish(session, errand)
        else:
            errands.put_off(session, errand, tries)
        turn.end(session)

    await platform.database.write(end)
    return delay


async def _do(platform: Platform, name: str, asked: Sequence[Delivery]) -> float | None:
    kind, key = errands.parse(name)
    effects: list[str] = []
    match kind:
        case Kind.LOOK:
            return await looking.look(platform, key, asked)
        case Kind.BACKLOG:
            return await queue.advance(platform, key)
        case Kind.LEARN:
            return await cycle.run(platform, key)
        case Kind.INDEX:
            if not isinstance(outcome := await upkeep.refresh(platform, key), list):
                return outcome
            effects = outcome
        case _:
            effects = await _HANDLERS[kind](platform, key) or []
    if asked:
        state = DeliveryState.HANDLED if effects else DeliveryState.IGNORED
        await platform.database.write(lambda session: _settle(session, asked, state, " ".join(effects) or _NOTHING))
    return None


def _delay(failure: OvernightError, tries: int, *, waits_for_a_person: bool) -> float | None:
    limit = _TRIES_AFTER_OUR_OWN_FAULT if failure.code == "internal_error" else TRIES
    if not (waits_for_a_person or isinstance(failure, TransientError)) or tries >= limit:
        return None
    return float(getattr(failure, "retry_after", None) or min(2 ** (tries - 1), failures.MAX_DELAY))


def _record(session: Session, name: str, asked: Sequence[Delivery], failure: OvernightError) -> None:
    _settle(session, asked, DeliveryState.FAILED, failure.message)
    # Where nothing is delivered, the list of repositories is the one place in which people see it.
    key = errands.parse(name)[1].partition("#")[0]
    session.exec(update(Repository).filter_by(key=key).values(problem=failure.message))


def _settle(session: Session, asked: Sequence[Delivery], state: DeliveryState, outcome: str) -> None:
    for delivery in asked:
        deliveries.settle(session, delivery, state, outcome)
