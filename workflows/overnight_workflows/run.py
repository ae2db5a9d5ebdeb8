"""One run, from its first stage to its end."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from overnight.contracts import HOLD, READ_ORDERS, RUN_WORKFLOW, WAKE_SIGNAL, Intent, Orders, RunRef, Stage

# Stages deal with their own failures, so Temporal retries only for a lost worker or database, and never gives up.
_RETRY = RetryPolicy(maximum_interval=timedelta(seconds=10))
_HEARTBEAT_TIMEOUT = timedelta(seconds=15)
_LONGEST_STAGE = timedelta(days=30)


@workflow.defn(name=RUN_WORKFLOW)
class RunWorkflow:
    """Holds no state of its own: a signal only says that the run's record has changed.

    So it simply ends when the run rests. Every wake-up starts it if need be, and a wait of weeks costs nothing.
    """

    def __init__(self) -> None:
        self._woken = False
        self._resting = False

    @workflow.signal(name=WAKE_SIGNAL)
    def wake(self) -> None:
        self._woken = True

    @workflow.run
    async def run(self, ref: RunRef) -> None:
        orders = await self._read_orders(ref)
        while self._woken or not (orders.stage == Stage.DONE or self._resting):
            if workflow.info().is_continue_as_new_suggested() and (self._woken or not orders.delay):
                workflow.continue_as_new(ref)
            orders = await self._read_orders(ref) if self._woken else await self._carry_out(ref, orders)

    async def _read_orders(self, ref: RunRef) -> Orders:
        self._woken = self._resting = False
        return await _execute(READ_ORDERS, ref)

    async def _carry_out(self, ref: RunRef, orders: Orders) -> Orders:
        if orders.intent == Intent.CANCEL or orders.stage == Stage.CLOSE:
            return await _execute(Stage.CLOSE, ref)
        if orders.intent == Intent.PAUSE:
            orders = await _execute(HOLD, ref)
            self._resting = orders.intent == Intent.PAUSE
            return orders
        if orders.delay:
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: self._woken, timeout=orders.delay)
            return replace(orders, delay=0)
        return await _execute(orders.stage, ref)


async def _execute(activity: str, ref: RunRef) -> Orders:
    orders: Orders = await workflow.execute_activity(
        str(activity),
        ref,
        result_type=Orders,
        start_to_close_timeout=_LONGEST_STAGE,
        heartbeat_timeout=_HEARTBEAT_TIMEOUT,
        retry_policy=_RETRY,
    )
    return orders
