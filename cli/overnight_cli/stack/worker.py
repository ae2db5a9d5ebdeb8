"""The Temporal worker, and the relay that carries wake-ups from SQL to it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError
from temporalio.worker import Worker

from overnight.contracts import RUN_WORKFLOW, TASK_QUEUE, WAKE_SIGNAL, RunRef
from overnight.errors import InputError
from overnight.runs import reaper
from overnight.runs.platform import Platform
from overnight.store import outbox, queries
from overnight_activities.run import HEARTBEAT_SECONDS, run_activities
from overnight_cli.stack import memory
from overnight_workflows.run import RunWorkflow

MAX_ACTIVE_RUNS = 500
_CONNECT_SECONDS = 30


async def work(platform: Platform, address: str, on_ready: Callable[[], None], *, alone: bool) -> None:
    """Until cancelled. `alone`: no other worker uses this Temporal."""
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
    if alone:
        # Their attempts died with the last worker, which Temporal would take a heartbeat's timeout to notice.
        for run_id in await platform.database.read(queries.active_run_ids):
            with suppress(RPCError):  # The reaper will get to it.
                await _start(client, run_id, WorkflowIDConflictPolicy.TERMINATE_EXISTING)
    async with worker:
        on_ready()
        await asyncio.gather(
            memory.keep_tidy(),
            outbox.relay(platform.database, partial(_wake, client)),
            reaper.patrol(platform, partial(_start, client, if_running=WorkflowIDConflictPolicy.USE_EXISTING)),
        )


async def connect(address: str) -> Client:
    deadline = asyncio.get_running_loop().time() + _CONNECT_SECONDS
    while True:
        try:
            client = await Client.connect(address, identity="overnight")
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


async def _start(client: Client, run_id: str, if_running: WorkflowIDConflictPolicy) -> None:
    await client.start_workflow(
        RUN_WORKFLOW, RunRef(run_id), id=run_id, task_queue=TASK_QUEUE, id_conflict_policy=if_running
    )


async def _wake(client: Client, run_id: str) -> None:
    await client.start_workflow(
        RUN_WORKFLOW, RunRef(run_id), id=run_id, task_queue=TASK_QUEUE, start_signal=WAKE_SIGNAL
    )
