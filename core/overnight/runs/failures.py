"""What a failure means for a run: try again, wait for a person, or end."""

from collections.abc import Sequence
from datetime import timedelta

import structlog

from overnight import metrics
from overnight.contracts import Stage
from overnight.errors import NO_ROOM, OvernightError, TransientError, UnavailableError, disk_full
from overnight.runs import control
from overnight.store import projects
from overnight.store.ledger import Transaction
from overnight.store.tables import now
from overnight.text import clip, storable

MAX_DELAY = 300
MAX_RETRY_AFTER = 3600
OUTAGE_DELAY = 15
LONGEST_OUTAGE = timedelta(hours=8)
TRIES = 7
TRIES_WITH_WORK_AT_STAKE = 100
"""About eight hours."""
TRIES_BEFORE_FALLBACK = 2
TRIES_WHEN_EXHAUSTED = 2
FALLBACK_PERIOD = timedelta(minutes=15)
ASKING_THE_MODEL = (Stage.WORK, Stage.SUMMARIZE)
# More likely a wrong address, or our own bug, than an outage.
_FEW_TRIES = {"model_unreachable": 4, "internal_error": 3}
_OUTAGES = ("model_unavailable", "model_unreachable")
_MAX_MESSAGE_CHARACTERS = 8000
# A person can mend these and resume; ending the run would throw away what it has paid for.
_MENDABLE = frozenset(
    {"model_auth", "model_billing", "model_not_found", "model_rejected", "context_overflow"}
    | {"sandbox_unusable", "sandbox_pending", "image_unusable", "setup_failed", "service_failed", "workspace_failed"}
    | {"repository_access", "secret_damaged", "signing_failed"}
)

log = structlog.get_logger(__name__)


def explain(error: Exception) -> OvernightError:
    """Call it while the error is being handled, so that an unexpected one is logged with its traceback."""
    if isinstance(error, OvernightError):
        log.info("attempt failed", code=error.code)
        return error
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return disk_full()
    log.exception("attempt failed unexpectedly")
    message = f"Overnight failed unexpectedly ({type(error).__name__}). The server's log has the details."
    return TransientError("internal_error", message)


def handle(tx: Transaction, error: OvernightError, fallbacks: Sequence[str]) -> float:
    """Record the failure. Returns the seconds to wait before the next attempt."""
    run = tx.run
    run.failures, run.held_usd = run.failures + 1, 0
    message = storable(clip(tx.redactor.text(error.message), _MAX_MESSAGE_CHARACTERS))
    metrics.FAILURES.labels(error.code).inc()
    has_spent = bool(tx.agent.project_id and projects.spent(tx.session, tx.agent.project_id).tokens)
    at_stake = has_spent or (run.steps > 0 and not run.settled)
    # The next attempt finds the sandbox gone, and builds another.
    passing = isinstance(error, TransientError) or error.code == "sandbox_gone"
    # Our own stores worked when the task was accepted. Their outage must not use up the few tries of other faults.
    # Where a try may pay for a reply that cannot be stored, it does count, and the tries grow further apart.
    is_outage = isinstance(error, UnavailableError)
    if is_outage and not at_stake and run.stage not in ASKING_THE_MODEL:
        run.failures -= 1
        if now() - run.created_at < LONGEST_OUTAGE:
            return _retry(tx, message, OUTAGE_DELAY)
        control.pause(tx, error.code, message)
        return 0
    is_patient = is_outage or (at_stake and error.code != "internal_error")
    tries = TRIES_WITH_WORK_AT_STAKE if is_patient else _FEW_TRIES.get(error.code, TRIES)
    # An agent is told, and can do otherwise. Set-up and checks are the same each time.
    if getattr(error, "exhausted", False) and run.stage != Stage.WORK:
        tries = TRIES_WHEN_EXHAUSTED
    if error.code in _OUTAGES:
        tries = max(tries, TRIES_BEFORE_FALLBACK + len(fallbacks))
    if passing and run.failures < tries:
        if error.code in _OUTAGES and _change_model(tx, message, fallbacks):
            return 0
        delay = min(getattr(error, "retry_after", None) or min(2.0 ** (run.failures - 1), MAX_DELAY), MAX_RETRY_AFTER)
        return _retry(tx, message, delay)
    # The model was accepted with the task, so its settings were lent to a stack that has since restarted.
    if error.code == "invalid_model" or is_outage or (at_stake and (passing or error.code in _MENDABLE)):
        control.pause(tx, error.code, message)
    else:
        run.error_code, run.error_message = error.code, message
        tx.advance(Stage.CLOSE)
    return 0


def _retry(tx: Transaction, message: str, delay: float) -> float:
    tx.emit("notice", code="retrying", message=f"{message} Trying again in {delay:.0f} s.")
    return float(delay)


def _change_model(tx: Transaction, message: str, fallbacks: Sequence[str]) -> bool:
    """Whether to try the next fallback at once. After the last, the first choice has its turn again, with back-off."""
    run = tx.run
    if run.failures < TRIES_BEFORE_FALLBACK:
        return False
    tried = run.fallback if run.fallback_until and run.fallback_until > now() else 0
    if tried >= len(fallbacks):
        run.fallback_until = None
        return False
    run.fallback, run.fallback_until = tried + 1, now() + FALLBACK_PERIOD
    tx.emit("notice", code="fallback_model", message=f"{message} Going on with {fallbacks[tried]} for a while.")
    return True
