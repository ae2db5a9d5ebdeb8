"""Put a run down, for a while or for good. Its work is saved before anything is removed."""

import structlog

from overnight.contracts import Intent, Stage
from overnight.errors import FencedError, OvernightError
from overnight.runs import views
from overnight.runs.job import Job
from overnight.sandbox.types import SandboxGoneError
from overnight.states import Phase, Status
from overnight.store.ledger import Transaction
from overnight.store.tables import now

log = structlog.get_logger(__name__)


async def hold(job: Job) -> None:
    """End a paused run's processes, and keep its files."""
    if job.run.stage == Stage.PREPARE:
        await job.platform.sandboxes.destroy(job.run.id)
    else:
        await _save_work(job)
        await job.platform.sandboxes.stop(job.sandbox_name)
    await job.ledger.write(lambda tx: tx.enter(Phase.PAUSED) if tx.run.intent == Intent.PAUSE else None)


async def close(job: Job) -> None:
    if await _save_work(job):
        await job.platform.sandboxes.destroy(job.run.id)
    else:
        await job.platform.sandboxes.stop(job.sandbox_name)
    job.platform.take_back(job.run.id)
    await job.ledger.write(_end)


async def _save_work(job: Job) -> bool:
    """Whether the sandbox now holds nothing that is not also in the mirror."""
    if job.run.settled or not job.run.steps:
        return True
    try:
        # A command that is still running would change files under us.
        await job.platform.sandboxes.stop(job.sandbox_name)
        head = await job.take_work()
    except SandboxGoneError:
        return True
    except FencedError:
        raise
    except OvernightError as error:
        log.warning("work not saved", code=error.code)
        message = f"The work could not be saved as a patch, so the sandbox {job.sandbox_name} is kept. {error.message}"
        await job.ledger.emit("notice", code="work_not_saved", message=message)
        return False

    def record(tx: Transaction) -> None:
        tx.run.head_commit = head

    await job.ledger.write(record)
    return True


def _end(tx: Transaction) -> None:
    run = tx.run
    if run.settled:
        run.status = Status.FINISHED
        if run.intent == Intent.CANCEL and run.stage == Stage.PUBLISH:
            run.error_code, run.error_message = "client_cancelled", "The run was cancelled while it was publishing."
    else:
        run.status = Status.CANCELLED if run.intent == Intent.CANCEL else Status.ERROR
    run.finished_at = run.finished_at or now()
    tx.advance(Stage.DONE)
    tx.enter(Phase.DONE)
    view = views.Run.of(tx.agent, run).model_dump(mode="json", exclude_none=True)
    if "error" in view:
        tx.emit("error", **view["error"])
    names = {"id": "runId", "status": "status", "result": "text", "durationMs": "durationMs", "git": "git"}
    tx.emit("result", **{name: view[field] for field, name in names.items() if field in view})
