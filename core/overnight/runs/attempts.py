"""Performing a stage: claim the run, do the work, stop when told to, and say what comes next."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

import structlog

from overnight import logs, metrics, tracing
from overnight.agent import transcript
from overnight.contracts import Intent, Orders, Stage
from overnight.errors import FencedError
from overnight.runs import admission, control, failures
from overnight.runs.examining import stages as examining
from overnight.runs.job import Job
from overnight.runs.platform import Platform
from overnight.runs.projects import advising, merging, ratchet
from overnight.runs.reviewing import settling
from overnight.runs.reviewing import stages as reviewing
from overnight.runs.stages import close, prepare, publish, summarize, verify, work
from overnight.runs.sweeping import confirming
from overnight.runs.sweeping import stages as scouting
from overnight.runs.triaging import endings as triages
from overnight.runs.triaging import reproducing
from overnight.runs.triaging import stages as triaging
from overnight.states import RESTING, Phase, Status, Trade
from overnight.store import spending
from overnight.store.ledger import Ledger, Transaction, stop_topic
from overnight.store.tables import Run

# Notifications make a stop prompt; this only bounds the wait should one be lost.
_CHECK_SECONDS = 10

_PHASES = {
    Stage.PREPARE: Phase.PREPARING,
    Stage.WORK: Phase.WORKING,
    Stage.SUMMARIZE: Phase.SUMMARIZING,
    Stage.VERIFY: Phase.VERIFYING,
    Stage.PUBLISH: Phase.PUBLISHING,
}

Stages = dict[Stage, Callable[[Job], Awaitable[None]]]

_CODING: Stages = {
    Stage.PREPARE: prepare.prepare,
    Stage.WORK: work.work,
    Stage.SUMMARIZE: summarize.summarize,
    Stage.VERIFY: verify.verify,
}
_STAGES: dict[Trade, Stages] = {
    Trade.CODER: _CODING | {Stage.PUBLISH: publish.publish},
    Trade.APPRENTICE: _CODING,
    Trade.EXAMINEE: _CODING | {Stage.PREPARE: examining.prepare, Stage.PUBLISH: examining.mark},
    Trade.WORKER: {
        **_CODING,
        Stage.VERIFY: partial(verify.verify, judge=ratchet.judge_work),
        Stage.PUBLISH: merging.hand_in,
    },
    **{
        trade: {Stage.PREPARE: prepare.prepare, Stage.WORK: advising.work, Stage.SUMMARIZE: summarize.summarize}
        for trade in (Trade.PLANNER, Trade.JUDGE, Trade.REFEREE)
    },
    Trade.QUEUE: {Stage.VERIFY: merging.verify, Stage.PUBLISH: merging.publish},
    Trade.TRIAGER: {Stage.PREPARE: triaging.prepare, Stage.WORK: triaging.work, Stage.SUMMARIZE: triaging.summarize},
    Trade.REPRODUCER: {
        Stage.PREPARE: reproducing.prepare,
        Stage.WORK: reproducing.work,
        Stage.SUMMARIZE: reproducing.summarize,
    },
    Trade.SCOUT: {Stage.PREPARE: scouting.prepare, Stage.WORK: scouting.work, Stage.SUMMARIZE: scouting.summarize},
    Trade.REVIEWER: {
        Stage.PREPARE: reviewing.prepare,
        Stage.WORK: reviewing.work,
        Stage.SUMMARIZE: reviewing.summarize,
        Stage.VERIFY: settling.settle,
    },
}
_IN_A_SWEEP: Stages = {
    **_CODING,
    Stage.VERIFY: partial(verify.verify, judge=confirming.judge),
    Stage.PUBLISH: partial(publish.publish, vet=confirming.require_proof),
}
_ON_END = {Trade.TRIAGER: triages.ended, Trade.REPRODUCER: triages.ended}


async def read_orders(platform: Platform, run_id: str, delay: float = 0) -> Orders:
    run = await platform.database.read(lambda session: session.get_one(Run, run_id))
    return Orders(run.stage, run.intent, delay)


async def hold(platform: Platform, run_id: str) -> Orders:
    async with _claimed(platform, run_id) as job:
        if job.run.intent == Intent.PAUSE and job.run.phase not in RESTING:
            await _put_down(job, close.hold)
    return await read_orders(platform, run_id)


async def perform(platform: Platform, run_id: str, stage: Stage, *, is_repeat: bool = False) -> Orders:
    """Does nothing if the record has moved on, as when an attempt finished but Temporal never heard of it.

    `is_repeat`: the attempt before ended without an answer, perhaps because it could not even record its failure.
    """
    delay = 0.0
    async with _claimed(platform, run_id) as job:
        run = job.run
        if stage == Stage.CLOSE:
            if run.stage == Stage.CLOSE or (run.intent == Intent.CANCEL and run.stage != Stage.DONE):
                await _put_down(job, partial(close.close, on_end=_ON_END.get(job.agent.trade)))
        elif run.stage == stage and run.intent == Intent.GO:
            with (
                structlog.contextvars.bound_contextvars(run=run_id, stage=stage.value),
                tracing.span(stage.value, run_id=run_id),
                metrics.ATTEMPTS.track_inprogress(),
                metrics.STAGES.labels(stage.value).time(),
            ):
                delay = await _attempt(job, stage, is_retry=is_repeat or run.failures > 0)
    return await read_orders(platform, run_id, delay)


@asynccontextmanager
async def _claimed(platform: Platform, run_id: str) -> AsyncIterator[Job]:
    ledger = await Ledger.claim(platform.database, run_id)
    async with platform.exclusive(run_id):
        yield Job(platform, ledger)


async def _put_down(job: Job, how: Callable[[Job], Awaitable[None]]) -> None:
    """There is no other way out of this, so Temporal repeats it until it works. People are told why it is slow."""
    try:
        await how(job)
    except FencedError:
        pass
    except Exception as error:
        failure = failures.explain(error)
        with suppress(FencedError):
            await job.ledger.emit("notice", code="retrying", message=f"The run cannot stop yet. {failure.message}")
        raise failure from None


async def _attempt(job: Job, stage: Stage, *, is_retry: bool) -> float:
    trade = job.agent.trade
    do = (_IN_A_SWEEP if trade == Trade.CODER and job.agent.is_swept else _STAGES[trade])[stage]
    phase = Phase.VERIFYING if do is examining.mark else _PHASES[stage]

    def begin(tx: Transaction) -> float | None:
        """Returns the seconds to wait, unless it may begin."""
        if spending.is_paused(tx.session):
            control.pause(tx, spending.ALL_PAUSED, spending.PAUSED_MESSAGE)
            return 0
        if stage != Stage.PUBLISH and not admission.admit(tx, job.settings):
            return admission.RECHECK_SECONDS
        if is_retry and stage in failures.ASKING_THE_MODEL:
            transcript.require_room(tx)
        tx.run.status = Status.RUNNING
        tx.enter(phase)
        return None

    async def equip_and_do() -> None:
        await job.equip()
        await do(job)

    try:
        if (delay := await job.ledger.write(begin)) is not None:
            return delay
        await _unless_stopped(job, equip_and_do())
    except FencedError:
        await _drop_sandboxes_from_the_future(job)
        return 0
    except Exception as error:
        logs.SECRETS.set(job.ledger.redactor)
        failure = failures.explain(error)
    else:
        return 0
    try:
        return await job.ledger.write(lambda tx: failures.handle(tx, failure, job.fallbacks))
    except FencedError:
        return 0


async def _drop_sandboxes_from_the_future(job: Job) -> None:
    """If only a sandbox knows of a later attempt, the records were restored from a backup, and it holds later work."""
    with suppress(FencedError):
        await job.ledger.write(lambda _: None)
        await job.platform.sandboxes.destroy(job.run.id)


async def _unless_stopped(job: Job, stage: Awaitable[None]) -> None:
    working, stopped = asyncio.ensure_future(stage), asyncio.ensure_future(_stopped(job))
    try:
        done, _ = await asyncio.wait([working, stopped], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        stopped.cancel()
        # Its commands and requests must have ended before anyone tears the sandbox down.
        await asyncio.gather(working, stopped, return_exceptions=True)
    for task in done:
        task.result()


async def _stopped(job: Job) -> None:
    database = job.platform.database
    with database.bus.listen(stop_topic(job.run.id)) as listener:
        while True:
            if not await job.ledger.may_go_on():
                return
            await listener.wait(_CHECK_SECONDS)
