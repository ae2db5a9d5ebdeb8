"""Put a run down, for a while or for good. Its work is saved before anything is removed."""

from collections.abc import Callable

from sqlmodel import select

from overnight import metrics
from overnight.agent import summary
from overnight.agent.transcript import Transcript
from overnight.closing import closing
from overnight.contracts import Intent, Stage
from overnight.errors import FencedError, TransientError
from overnight.runs import admission, artifacts, checkpoints, control, failures, frictions, messages, views, workplace
from overnight.runs.job import Job, keep_work
from overnight.runs.notices import news
from overnight.runs.trades import TRAITS
from overnight.states import InputState, Phase, Status
from overnight.store import errands, inbox, snapshots, spending
from overnight.store.errands import Kind
from overnight.store.ledger import Transaction
from overnight.store.tables import Input, Thread, now
from overnight.text import clip
from overnight.workspace.recorder import Recorder

_TRIES = 8
"""About a minute, for a store or a cluster that is briefly down."""
_LOG_TOKENS = 500
_RESULT_CHARACTERS = 4000


async def hold(job: Job) -> None:
    """A paused run keeps its sandbox's files, until the reaper takes them. A waiting one keeps no sandbox."""
    sandboxes, waits = job.platform.sandboxes, job.run.pause_code in control.WAITS
    if job.run.stage == Stage.PREPARE:
        await sandboxes.destroy(job.run.id)
    elif await _save_work(job, may_build=False) and waits:
        await job.ledger.write(workplace.move_out)
        await sandboxes.destroy(job.sandbox_name)
    else:
        await sandboxes.stop(job.sandbox_name)

    def rest(tx: Transaction) -> None:
        if tx.run.intent == Intent.PAUSE:
            tx.enter(Phase.WAITING if tx.run.pause_code in control.WAITS else Phase.PAUSED)
            admission.release(tx, job.settings)
            if tx.run.pause_code not in ("requested", spending.ALL_PAUSED):
                news.announce(tx, "needsPerson", job.settings)

    await job.ledger.write(rest)


async def close(job: Job, on_end: Callable[[Transaction], None] | None = None) -> None:
    platform, takes_follow_ups = job.platform, TRAITS[job.agent.trade].takes_follow_ups
    if await _save_work(job):
        await platform.sandboxes.destroy(job.run.id)
    else:
        await platform.sandboxes.stop(job.sandbox_name)
    await snapshots.prune(job.ledger, platform.blobs)
    transcript = await Transcript.find(job.ledger)

    def record(tx: Transaction) -> None:
        if transcript and tx.run.steps and not tx.run.finished_at:
            result = clip(tx.run.result or "The run was stopped here.", _RESULT_CHARACTERS)
            parts = (transcript.conversation.summary, summary.latest_steps(transcript, _LOG_TOKENS), result)
            checkpoints.mark(tx, transcript, "\n\n".join(filter(None, parts)), checkpoints.END)
        _end(tx)
        frictions.record(tx)
        if on_end:
            on_end(tx)
        admission.release(tx, job.settings)
        if not tx.run.verify_only and takes_follow_ups:
            news.announce(tx, "statusChange", job.settings)
        # Whatever happened on its threads while it worked has been left for now.
        for thread in tx.session.exec(select(Thread).filter_by(agent_id=tx.agent.id, is_open=True)).all():
            errands.add(tx.session, Kind.LOOK, thread.id)
        if takes_follow_ups and (late := _too_late(tx)):
            following = messages.next_run(tx, messages.FollowUp("\n\n".join(given.text for given in late)))
            platform.lend(following.run.id, job.settings.overrides())

    await job.ledger.write(record)
    platform.take_back(job.run.id)
    metrics.RUNS_ENDED.labels(job.run.status, (job.run.verification or {}).get("verdict", "none")).inc()


def _too_late(tx: Transaction) -> list[Input]:
    """Messages that this run will never read. Its own prompt is not among them, or a failure would repeat for ever."""
    run = tx.run
    unread = inbox.unread(tx.session, tx.agent.id)
    return [given for given in unread if run.settled or (given.run_id == run.id and given.text != run.prompt)]


async def _save_work(job: Job, *, may_build: bool = True) -> bool:
    """Whether the sandbox now holds nothing that is not also in a snapshot."""
    run = job.run
    if run.settled or run.planning or not TRAITS[job.agent.trade].keeps_work or not (run.steps or run.snapshot):
        return True
    try:
        await job.equip()
        # A command that is still running would change files under us.
        await job.platform.sandboxes.stop(job.sandbox_name)
        found = await workplace.find(job)
        if not found and (run.saved_snapshot == run.snapshot or not may_build):
            return True
        async with closing(found or await workplace.build(job)) as sandbox:
            recorder = await Recorder.open(sandbox, job.ledger, job.platform.blobs)
            await job.ledger.write(await recorder.capture())
            head = await job.take_work(sandbox)
            await artifacts.collect(job, sandbox)
    except FencedError:
        raise
    except Exception as error:
        failure = failures.explain(error)
        passing = isinstance(failure, TransientError) and failure.code != "internal_error"

        def record(tx: Transaction) -> bool:
            if passing and tx.run.failures < _TRIES:
                tx.run.failures += 1
                return True
            tx.run.unsaved |= tx.run.has_sandbox
            kept = f"The sandbox {job.sandbox_name} is kept" if tx.run.has_sandbox else "A follow-up starts from it"
            tx.emit(
                "notice",
                code="work_not_saved",
                message=f"The work could not be saved as a patch. {failure.message} {kept}.",
            )
            return False

        if await job.ledger.write(record):
            raise failure from None
        return not job.run.has_sandbox
    await job.ledger.write(lambda tx: keep_work(tx, head))
    return not job.run.unsaved


def _end(tx: Transaction) -> None:
    run = tx.run
    cancelled = run.intent == Intent.CANCEL
    if run.settled:
        run.status = Status.FINISHED
        if cancelled and run.stage == Stage.PUBLISH:
            run.error_code, run.error_message = "client_cancelled", "The run was cancelled while it was publishing."
    else:
        run.status = Status.CANCELLED if cancelled else Status.ERROR
    if not run.settled and run.overflows and inbox.withdraw_unanswered(tx):
        message = "The model could not take the latest message, so follow-ups leave it out. Put long text in a file."
        tx.emit("notice", code="message_withdrawn", message=message)
    finished = run.settled and not run.stopped_early
    inbox.close(tx, InputState.DONE if finished else InputState.UNFINISHED, withdraw=cancelled or tx.agent.stopped)
    run.finished_at = run.finished_at or now()
    run.has_sandbox, run.waiting_for, run.question = False, None, None
    tx.advance(Stage.DONE)
    tx.enter(Phase.DONE)
    view = views.Run.of(tx.agent, run).model_dump(mode="json", exclude_none=True)
    if "error" in view:
        tx.emit("error", **view["error"])
    names = {"id": "runId", "status": "status", "result": "text", "durationMs": "durationMs", "git": "git"}
    tx.emit("result", **{name: view[field] for field, name in names.items() if field in view})
