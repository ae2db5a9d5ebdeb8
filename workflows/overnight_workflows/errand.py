"""One errand, until it has nothing left to do."""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from overnight.contracts import DO_ERRAND, ERRAND_WORKFLOW, WAKE_SIGNAL, ErrandRef


@workflow.defn(name=ERRAND_WORKFLOW)
class ErrandWorkflow:
    """Its id is the errand's name, so two of one name never run at once, and many wake-ups become one more turn."""

    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=WAKE_SIGNAL)
    def wake(self) -> None:
        self._woken = True

    @workflow.run
    async def run(self, ref: ErrandRef) -> None:
        while True:
            self._woken = False
            delay: float | None = await workflow.execute_activity(
                DO_ERRAND,
                ref,
                start_to_close_timeout=timedelta(hours=ref.hours),
                heartbeat_timeout=timedelta(seconds=15),
                retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=10)),
            )
            if delay is None and not self._woken:
                return
            if delay:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._woken, timeout=delay)
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(ref)
