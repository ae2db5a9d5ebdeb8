"""The agent's sandbox: found again, or built anew from set-up and the latest snapshot."""

from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from datetime import timedelta

from overnight.agent.loop import abandon_call
from overnight.agent.moves import Call, next_move
from overnight.agent.transcript import Transcript
from overnight.closing import closing
from overnight.runs import toolsets
from overnight.runs.job import Job
from overnight.sandbox.types import Sandbox, SandboxGoneError
from overnight.states import Trade
from overnight.store.ledger import Transaction
from overnight.store.tables import Snapshot
from overnight.workspace import checkout, packing, recorder, services
from overnight.workspace.environment import SETUP_ADVICE, SetupError
from overnight.workspace.setup_cache import SetupCache

SETUP_LOG = "setup.log"

NEW_SANDBOX = (
    "You are in a new sandbox. The repository's files are as you left them, and set-up is in place. Gone: running "
    "processes, /tmp, ignored files, and anything that you installed by hand."
)
_WITHOUT_SETUP = "The detected set-up failed; going on without"
_RESTARTED = "The sandbox was restarted. All files are kept, but your background processes have ended."
_OUTCOME_UNKNOWN = (
    "Interrupted, outcome unknown: the sandbox was lost before this call's result came back, and it was not run "
    "again. Check what it did before you repeat it."
)


async def attach(job: Job) -> AbstractAsyncContextManager[Sandbox]:
    """With its services running."""
    sandbox = await find(job) or await build(job)
    if problem := await services.start(sandbox, job.environment.recipe.services, job.ledger.progress):
        await job.ledger.write(lambda tx: _without_service(tx, problem))
    return closing(sandbox)


async def find(job: Job) -> Sandbox | None:
    """None only if it is certainly gone. One that cannot be reached raises, because its files may be intact."""
    if not job.run.has_sandbox:
        return None
    if job.run.sandbox_place != job.platform.sandbox_place:
        await _write_off(job, "it was on another machine" if job.run.sandbox_place else "a backup was restored")
        return None
    try:
        sandbox = await job.environment.attach(job.sandbox_name)
    except SandboxGoneError as error:
        await _write_off(job, error.reason)
        return None
    if sandbox.restarted and job.run.has_background:
        await job.ledger.write(_processes_ended)
    return sandbox


async def build(job: Job) -> Sandbox:
    await ensure_image(job)
    environment, start = job.environment, job.run.start_commit
    sandbox = await environment.start(job.sandbox_name)
    if start != environment.base:
        await checkout.start_from(sandbox, job.mirror, environment.base, start)
        await environment.fill_submodules(sandbox, start)
    await packing.begin(sandbox, start)
    restored = await recorder.restore(sandbox, job.ledger, job.platform.blobs) if job.run.snapshot else None
    await job.ledger.write(lambda tx: _move_in(tx, restored, job.platform.sandbox_place))
    return sandbox


async def ensure_image(job: Job) -> None:
    """Run set-up, unless its result is still there."""
    environment = job.environment
    if job.run.setup is not None and await environment.is_prepared():
        return
    lifetime = timedelta(hours=job.settings.setup_cache_hours)
    apart = job.agent.trade == Trade.EXAMINEE
    cache = SetupCache(job.platform.database, environment, job.agent.repo_url, lifetime, apart)
    if (id := job.agent.project_id) and job.trusted_commit != environment.base:
        cache = replace(cache, project=id, accepted=job.trusted_commit)
    try:
        # A project's agents start together, and all but the first can reuse its result.
        async with job.platform.exclusive(f"{id}/{environment.base}") if id else nullcontext():
            log = await cache.prepare(job.ledger.progress)
    except SetupError as error:
        await job.save_log(SETUP_LOG, error.log)
        raise
    if log:
        await job.save_log(SETUP_LOG, log)

    def record(tx: Transaction) -> None:
        tx.run.setup = environment.setup.model_dump(mode="json")
        if problem := environment.setup.problem:
            stale = environment.setup.stale_since
            outcome = f"Set-up failed; going on with its result of {stale}" if stale else _WITHOUT_SETUP
            message = f"{outcome}. {problem}\n{SETUP_ADVICE}"
            tx.emit("notice", code="setup_failed", message=message)

    await job.ledger.write(record)


def move_out(tx: Transaction) -> None:
    """Give the sandbox up. Everything worth keeping must be in a snapshot."""
    tx.run.has_sandbox = tx.run.has_background = False
    tx.tell_model(NEW_SANDBOX)


async def _write_off(job: Job, reason: str) -> None:
    def record(tx: Transaction) -> None:
        move_out(tx)
        tx.tell_model(f"The last sandbox is gone because {reason}.")
        message = f"The sandbox is gone: {reason}. A new one starts from the last snapshot."
        tx.emit("notice", code="sandbox_lost", message=message)

    # A new sandbox has no memory of this call, and would run it a second time.
    transcript = await Transcript.find(job.ledger)
    if transcript and isinstance(move := next_move(transcript.entries), Call):
        tool = toolsets.listed_role(job).tool(move.call.name)
        if tool and tool.effect != "none":
            return await abandon_call(transcript, move, _OUTCOME_UNKNOWN, record)
    return await job.ledger.write(record)


def _without_service(tx: Transaction, problem: str) -> None:
    """The agent's own changes may be the cause, and only it can mend those."""
    tx.emit("notice", code="service_failed", message=problem)
    tx.tell_model(problem)


def _processes_ended(tx: Transaction) -> None:
    tx.run.has_background = False
    tx.tell_model(_RESTARTED)


def _move_in(tx: Transaction, restored: Snapshot | None, place: str) -> None:
    tx.run.sandbox_place = place
    number = restored.number if restored else None
    if number != tx.run.snapshot or tx.run.unsaved:
        since = f"as of {restored.created_at:%Y-%m-%d %H:%M:%S} UTC" if restored else "as at the start of this run"
        cause = "is damaged" if number != tx.run.snapshot else "had failed"
        message = f"The latest backup {cause}, so the files are {since}, and later changes are lost."
        tx.emit("notice", code="snapshot_damaged", message=message)
        tx.tell_model(f"However: {message} Look at `git status` and `git diff`; `recall` has your edits.")
    tx.run.snapshot, tx.run.has_sandbox, tx.run.unsaved = number, True, False
