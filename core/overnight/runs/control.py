"""What a person can do to a run. Each writes the wish down and wakes the workflow, which carries it out."""

from overnight.contracts import Intent, Stage
from overnight.errors import ConflictError
from overnight.runs.submission import Caps
from overnight.states import Phase, Status
from overnight.store.database import notify
from overnight.store.ledger import Transaction

_ENDING = (Stage.CLOSE, Stage.DONE)


def topic(run_id: str) -> str:
    """Notified when a run is told to stop."""
    return f"{run_id}/stop"


def cancel(tx: Transaction) -> None:
    if tx.run.stage in _ENDING:
        raise ConflictError("run_not_cancellable", f"{tx.run.id} has already ended.")
    if tx.run.phase == Phase.PAUSED:
        tx.enter(Phase.QUEUED)
    _stop(tx, Intent.CANCEL)


def pause(tx: Transaction, code: str = "requested", message: str = "The run was paused on request.") -> None:
    if tx.run.stage in _ENDING:
        raise ConflictError("run_not_pausable", f"{tx.run.id} has already ended.")
    if tx.run.intent == Intent.GO:
        tx.run.pause_code, tx.run.pause_message = code, message
        _stop(tx, Intent.PAUSE)


def resume(tx: Transaction, caps: Caps) -> None:
    """Go on, under new caps if any are given. A run that is not paused just gets the caps."""
    run = tx.run
    if run.stage in _ENDING or run.intent == Intent.CANCEL:
        raise ConflictError("run_not_resumable", f"{run.id} has ended. Start a new run.")
    run.max_steps = caps.steps or run.max_steps
    run.max_cost_usd = caps.cost_usd or run.max_cost_usd
    run.max_tokens = caps.tokens or run.max_tokens
    run.intent, run.failures = Intent.GO, 0
    if run.phase == Phase.PAUSED:
        tx.enter(Phase.QUEUED)
    tx.wake()


def publish_again(tx: Transaction) -> None:
    run = tx.run
    if run.stage != Stage.DONE or not run.settled or not run.head_commit:
        raise ConflictError(
            "run_not_publishable", f"Only a run that has ended with a verdict on a change can be published: {run.id}."
        )
    run.status, run.intent = Status.RUNNING, Intent.GO
    run.error_code = run.error_message = None
    tx.advance(Stage.PUBLISH)
    tx.enter(Phase.PUBLISHING)
    tx.wake()


def _stop(tx: Transaction, intent: Intent) -> None:
    tx.run.intent = intent
    notify(tx.session, topic(tx.run.id))
    tx.wake()
