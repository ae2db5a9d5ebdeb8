"""What a person can do to a run. Each writes the wish down and wakes the workflow, which carries it out."""

from overnight.contracts import Intent, Stage
from overnight.errors import ConflictError
from overnight.runs.caps import Caps
from overnight.runs.trades import TRAITS
from overnight.states import RESTING, Phase, Status, Trade
from overnight.store import inbox, projects, spending
from overnight.store.database import notify
from overnight.store.ledger import Transaction, stop_topic
from overnight.store.tables import Agent

_ENDING = (Stage.CLOSE, Stage.DONE)
WAITS = {
    inbox.ANSWER: "The agent is waiting for an answer.",
    inbox.APPROVAL: "The agent is waiting for its plan to be approved.",
}
OWN_LIMITS = ("step_limit", "time_limit", "token_limit", "cost_limit", "no_progress")
_NOBODY = "Nobody can answer in this run. Decide for yourself, and go on."


def cancel(tx: Transaction) -> None:
    if tx.run.stage in _ENDING:
        raise ConflictError("run_not_cancellable", f"{tx.run.id} has already ended.")
    if tx.run.phase in RESTING:
        tx.enter(Phase.QUEUED)
    # Or the next failing check would start a run that publishes what was cancelled.
    tx.agent.stopped = True
    _stop(tx, Intent.CANCEL)


def halt(tx: Transaction) -> bool:
    """End whatever the agent is doing. Returns whether it was doing anything."""
    if tx.run.stage not in _ENDING:
        cancel(tx)
    # A run that is closing would start another for its unread messages.
    tx.agent.stopped |= tx.run.stage != Stage.DONE
    return tx.run.stage != Stage.DONE


def pause(tx: Transaction, code: str = "requested", message: str = "The run was paused on request.") -> None:
    if tx.run.stage in _ENDING:
        raise ConflictError("run_not_pausable", f"{tx.run.id} has already ended.")
    if tx.run.intent == Intent.GO:
        tx.run.pause_code, tx.run.pause_message = code, message
        _stop(tx, Intent.PAUSE)


def run_out(tx: Transaction, code: str, message: str) -> None:
    """At a cap or a budget. An exam's caps are among its terms, so its work is judged as it stands.

    Nor does a project wait for a person because one of its agents has gone on for too long.
    """
    if TRAITS[tx.agent.trade].judged_at_cap and code in OWN_LIMITS:
        tx.run.pause_code, tx.run.stopped_early = code, message
        tx.advance(Stage.VERIFY)
    elif tx.agent.project_id and code in OWN_LIMITS:
        cut_short(tx, message)
    else:
        pause(tx, code, message)


def cut_short(tx: Transaction, reason: str) -> None:
    """End a run that has no change to verify."""
    tx.run.result = tx.run.stopped_early = reason
    tx.settle()


def wait(tx: Transaction) -> None:
    """Rest until a person speaks, unless one just has."""
    if tx.run.waiting_for and tx.agent.trade == Trade.EXAMINEE:
        inbox.add(tx, _NOBODY, "overnight")
    elif reason := tx.run.waiting_for:
        pause(tx, reason, WAITS[reason])


def release(tx: Transaction) -> None:
    """End a rest that a person's message is the cure for."""
    if tx.run.intent == Intent.PAUSE and tx.run.pause_code in (*WAITS, "no_progress"):
        _go(tx)


def resume(tx: Transaction, caps: Caps, model: str | None = None) -> None:
    """Go on, under new caps if any are given. A run that is not paused just gets the caps."""
    run = tx.run
    if run.stage in _ENDING or run.intent == Intent.CANCEL:
        raise ConflictError("run_not_resumable", f"{run.id} has ended. To go on, send its agent a follow-up.")
    if spending.is_paused(tx.session):
        raise ConflictError("run_not_resumable", "An admin has paused all work. They must lift that first.")
    if run.intent == Intent.PAUSE and run.pause_code in WAITS:
        verb = "tell" if run.pause_code == inbox.ANSWER else "approve"
        raise ConflictError("run_not_resumable", f"{run.pause_message} Use `overnight {verb}`.")
    if tx.agent.project_id and projects.get(tx.session, tx.agent.project_id).pause_code:
        raise ConflictError("run_not_resumable", "Its project is paused. Use `overnight project resume`.")
    if caps.columns() or model not in (None, tx.agent.model):
        require_unscored(tx.agent, "given another model or other limits")
    run.sqlmodel_update(caps.columns())
    if model and model != tx.agent.model:
        tx.agent.model, run.overflowed_at, run.fallback_until = model, None, None
    run.progress_step, run.overflows = run.steps, 0
    _go(tx)


def require_unscored(agent: Agent, done: str) -> None:
    if agent.trade == Trade.EXAMINEE:
        message = f"This run is scored in an evaluation, so it cannot be {done}. Start another evaluation, or a run."
        raise ConflictError("agent_is_exam", message)


def publish_again(tx: Transaction) -> None:
    run = tx.run
    require_unscored(tx.agent, "published")
    if not (run.stage == Stage.DONE and run.settled and run.head_commit and TRAITS[tx.agent.trade].takes_follow_ups):
        raise ConflictError(
            "run_not_publishable", f"Only a run that has ended with a verdict on a change can be published: {run.id}."
        )
    if run.id != tx.agent.latest_run_id or tx.agent.expired_at or tx.agent.archived:
        raise ConflictError(
            "run_not_publishable", f"{run.id} has expired or is archived, or a later run has taken its work over."
        )
    tx.agent.vouched_for |= run.error_code == "fork_not_read"
    tx.agent.stopped = False
    run.status, run.intent = Status.RUNNING, Intent.GO
    run.error_code = run.error_message = None
    tx.advance(Stage.PUBLISH)
    tx.enter(Phase.PUBLISHING)
    tx.wake()


def _go(tx: Transaction) -> None:
    tx.run.intent, tx.run.failures = Intent.GO, 0
    if tx.run.phase in RESTING:
        tx.enter(Phase.QUEUED)
    tx.wake()


def _stop(tx: Transaction, intent: Intent) -> None:
    # Saving its work gets tries of its own.
    tx.run.intent, tx.run.failures = intent, 0
    notify(tx.session, stop_topic(tx.run.id))
    tx.wake()
