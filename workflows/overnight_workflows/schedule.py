"""What a Temporal schedule starts. It only tells the records that a time has come; an errand does the sweep."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy, SearchAttributeKey

from overnight.contracts import FIRE, SCHEDULE_WORKFLOW, Firing, ScheduleRef

_DUE = SearchAttributeKey.for_datetime("TemporalScheduledStartTime")


@workflow.defn(name=SCHEDULE_WORKFLOW)
class ScheduleWorkflow:
    @workflow.run
    async def run(self, ref: ScheduleRef) -> None:
        due = workflow.info().typed_search_attributes.get(_DUE) or workflow.now()
        await workflow.execute_activity(
            FIRE,
            Firing(ref.schedule_id, due.timestamp()),
            start_to_close_timeout=timedelta(seconds=30),
            retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=10)),
        )
