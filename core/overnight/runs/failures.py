"""What a failure means for a run: try again, wait for a person, or end."""

from overnight.contracts import Stage
from overnight.errors import OvernightError, TransientError
from overnight.runs import control
from overnight.store.ledger import Transaction
from overnight.text import clip, storable

MAX_DELAY = 60
MAX_RETRY_AFTER = 3600
TRIES = 7
TRIES_WITH_WORK_AT_STAKE = 12
# More likely a wrong address, or our own bug, than an outage.
_FEW_TRIES = {"model_unreachable": 4, "internal_error": 3}
_MAX_MESSAGE_CHARACTERS = 8000
# A person can mend these and resume; ending the run would throw away what it has paid for.
_MENDABLE = frozenset({"invalid_model", "model_auth", "model_billing", "sandbox_unusable"})


def handle(tx: Transaction, error: OvernightError) -> float:
    """Record the failure. Returns the seconds to wait before the next attempt."""
    run = tx.run
    run.failures += 1
    message = storable(clip(error.message, _MAX_MESSAGE_CHARACTERS))
    at_stake = run.steps > 0 and not run.settled
    passing = isinstance(error, TransientError)
    tries = (
        TRIES_WITH_WORK_AT_STAKE if at_stake and error.code != "internal_error" else _FEW_TRIES.get(error.code, TRIES)
    )
    if isinstance(error, TransientError) and run.failures < tries:
        delay = min(error.retry_after or min(2.0 ** (run.failures - 1), MAX_DELAY), MAX_RETRY_AFTER)
        tx.emit("notice", code="retrying", message=f"{message} Trying again in {delay:.0f} s.")
        return delay
    if at_stake and (passing or error.code in _MENDABLE):
        control.pause(tx, error.code, message)
    else:
        run.error_code, run.error_message = error.code, message
        tx.advance(Stage.CLOSE)
    return 0
