"""The Temporal worker, and the relay that carries wake-ups from SQL to it."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from sqlmodel import Session
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import Worker

from overnight.contracts import RUN_WORKFLOW, TASK_QUEUE, WAKE_SIGNAL, RunRef
from overnight.errors import InputError
from overnight.runs.platform import Platform
from overnight.store import outbox, queries
from overnight_activities.run import HEARTBEAT_SECONDS, run_activities
from overnight_workflows.run import RunWorkflow

MAX_ACTIVE_RUNS = 500
_CONNECT_SECONDS = 30


async def work(platform: Platform, address: str, on_ready: Callable[[], None]) -> None:
    """Until cancelled."""
    client = await connect(address)
    worker = Worker(
        client,
        task_queue=TASK_QUEUE,
        workflows=[RunWorkflow],
        activities=run_activities(platform),
        max_concurrent_activities=MAX_ACTIVE_RUNS,
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
        # After a crash, tasks wait this long for the worker that no longer exists.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
    )
    await platform.database.write(_wake_active_runs)
    async with worker:
        on_ready()
        await outbox.relay(platform.database, partial(_wake, client))


async def connect(address: str) -> Client:
    deadline = asyncio.get_running_loop().time() + _CONNECT_SECONDS
    while True:
        try:
            client = await Client.connect(address)
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
        except (RuntimeError, ValueError, RPCError) as error:
            if asyncio.get_running_loop().time() > deadline:
                raise InputError(
                    "temporal_unreachable",
                    f"Temporal at {address} does not answer ({error}). Correct OVERNIGHT_TEMPORAL_ADDRESS or unset it.",
                ) from None
            await asyncio.sleep(0.05)
        else:
            return client


def _wake_active_runs(session: Session) -> None:
    """Starts again any whose workflow Temporal has lost."""
    for run_id in queries.active_run_ids(session):
        outbox.add(session, run_id)


async def _wake(client: Client, run_id: str) -> None:
    await client.start_workflow(
        RUN_WORKFLOW, RunRef(run_id), id=run_id, task_queue=TASK_QUEUE, start_signal=WAKE_SIGNAL
    )
