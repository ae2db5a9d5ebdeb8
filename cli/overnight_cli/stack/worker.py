"""The Temporal worker, and the relay that carries wake-ups from SQL to it."""

import asyncio
import logging
import resource
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cache, partial
from typing import Any

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from overnight import __version__
from overnight.contracts import (
    ERRAND_WORKFLOW,
    RUN_WORKFLOW,
    TASK_QUEUE,
    TRAINING_QUEUE,
    WAKE_SIGNAL,
    ErrandRef,
    RunRef,
)
from overnight.errors import InputError
from overnight.runs import reaper
from overnight.runs.learning.weights import training
from overnight.runs.platform import Platform
from overnight.settings import Settings
from overnight.store import errands, outbox
from overnight_activities.errand import errand_activity
from overnight_activities.guarding import HEARTBEAT_SECONDS
from overnight_activities.run import run_activities
from overnight_activities.schedule import schedule_activity
from overnight_cli.stack import memory
from overnight_workflows.errand import ErrandWorkflow
from overnight_workflows.run import RunWorkflow
from overnight_workflows.schedule import ScheduleWorkflow

# The contracts hold no state, and would otherwise be imported anew for every workflow.
_WORKFLOW_RUNNER = SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_modules("overnight.contracts"))
_CONNECT_SECONDS = 30
_FIRST_REQUEST_SECONDS = 1.5
"""A stack that a command started puts its chores off this long, so that they do not delay its run's first request."""
_TURN_SECONDS = 0.0005
_DESCRIPTORS = 65_536
_TRAINING_HOURS = 168
"""The most that OVERNIGHT_WEIGHTS_HOURS allows. The trainer enforces that."""


async def work(
    platform: Platform, address: str, on_ready: Callable[[], None], *, alone: bool, listens: bool = True
) -> None:
    """Until cancelled. `alone`: no other worker uses this Temporal. `listens`: it takes up work unasked."""
    settings = platform.settings
    _allow_many_descriptors()
    # A transaction gives up the interpreter's lock for each statement, and by default waits 5 ms to get it back.
    sys.setswitchinterval(_TURN_SECONDS)
    client = await connect(settings, address)
    worker = Worker(
        client,
        task_queue=TASK_QUEUE,
        # Given none, the library hashes every module that is loaded, which takes most of a second.
        build_id=__version__,
        workflows=[RunWorkflow, ErrandWorkflow, ScheduleWorkflow],
        activities=[*run_activities(platform), errand_activity(platform), schedule_activity(platform, sweeps=listens)],
        max_concurrent_activities=settings.worker_runs,
        workflow_runner=_WORKFLOW_RUNNER,
        # An embedded stack's sandboxes stop with it, and a person is waiting for it to go.
        graceful_shutdown_timeout=timedelta(seconds=0 if platform.embedded else settings.drain_seconds),
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
        # After a crash, tasks wait this long for the worker that no longer exists.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
    )
    if alone:
        # Their attempts died with the last worker, which Temporal would take a heartbeat's timeout to notice.
        for id in await platform.database.read(reaper.unfinished):
            with suppress(RPCError):  # The reaper will get to it.
                await _start(client, id, WorkflowIDConflictPolicy.TERMINATE_EXISTING)
    async with worker:
        on_ready()
        try:
            await asyncio.gather(
                memory.keep_tidy(),
                *([_listen(platform, client)] if listens else []),
                outbox.relay(platform.database, partial(_wake, client)),
                _patrol(platform, client, after=0 if listens else _FIRST_REQUEST_SECONDS),
            )
        finally:
            platform.draining = True


async def _patrol(platform: Platform, client: Client, after: float) -> None:
    await asyncio.sleep(after)
    await reaper.patrol(platform, partial(_start, client, if_running=WorkflowIDConflictPolicy.USE_EXISTING))


async def _listen(platform: Platform, client: Client) -> None:
    # A stack that a command started never gets here, and a person waits for its imports.
    from overnight.threads import listening
    from overnight_cli.stack import schedules

    await asyncio.gather(listening.listen(platform), schedules.keep(platform, client))


async def train(platform: Platform, address: str, on_ready: Callable[[], None] = lambda: None) -> None:
    """Serve the trainers' queue until cancelled. A round takes all of a GPU, so there is one at a time."""
    async with Worker(
        await connect(platform.settings, address),
        task_queue=TRAINING_QUEUE,
        build_id=__version__,
        workflows=[ErrandWorkflow],
        activities=[errand_activity(platform)],
        max_concurrent_activities=1,
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
    ):
        on_ready()
        await training.keep_clearing(platform)


async def serving(client: Client, name: str) -> list[str]:
    """A queue's workers that were heard from in the last few minutes. A busy one still asks for workflows' tasks."""
    queue, kind = TaskQueue(name=name), TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW
    request = DescribeTaskQueueRequest(namespace=client.namespace, task_queue=queue, task_queue_type=kind)
    try:
        described = await client.workflow_service.describe_task_queue(
            request, timeout=timedelta(seconds=_CONNECT_SECONDS)
        )
    except RPCError as error:
        message = f"Temporal answers, but cannot hand out work ({error}), so runs stay queued. Read its log."
        raise InputError("temporal_unreachable", message) from None
    return sorted({each.identity for each in described.pollers})


async def connect(settings: Settings, address: str) -> Client:
    """The other Temporal settings apply only with `OVERNIGHT_TEMPORAL_ADDRESS`."""
    options = _options(settings) if settings.temporal_address else {}
    options |= {"runtime": _logging_runtime()} if settings.log_format == "json" else {}
    deadline, pause = asyncio.get_running_loop().time() + _CONNECT_SECONDS, 0.05
    while True:
        try:
            client = await Client.connect(address, identity=f"overnight@{socket.gethostname()}", **options)
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
        except (RuntimeError, ValueError, RPCError) as error:
            if getattr(error, "status", None) in (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED):
                message = (
                    f"Temporal at {address} refuses us ({error}). Check OVERNIGHT_TEMPORAL_API_KEY and the namespace."
                )
                raise InputError("temporal_refused", message) from None
            # The embedded server answers a moment before it has made its namespace.
            if settings.temporal_address and getattr(error, "status", None) == RPCStatusCode.NOT_FOUND:
                raise InputError(
                    "temporal_unreachable",
                    f"Temporal at {address} has no namespace {settings.temporal_namespace}. Make it with "
                    f"`temporal operator namespace create -n {settings.temporal_namespace}`, "
                    "or set OVERNIGHT_TEMPORAL_NAMESPACE.",
                ) from None
            if asyncio.get_running_loop().time() > deadline:
                raise InputError(
                    "temporal_unreachable",
                    f"Temporal at {address} does not answer ({error}). "
                    "Check OVERNIGHT_TEMPORAL_ADDRESS, and the namespace and TLS settings beside it.",
                ) from None
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, 2) if settings.temporal_address else pause
        else:
            return client


def _allow_many_descriptors() -> None:
    """Each agent at work holds several, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):  # macOS refuses more than its kernel's own limit.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@cache
def _logging_runtime() -> Runtime:
    """The usual one writes its warnings to standard output by itself, in colour."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio.core"))
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(LoggingConfig.default.filter, forwarding)))


def _options(settings: Settings) -> dict[str, Any]:
    files = (settings.temporal_tls_ca, settings.temporal_tls_cert, settings.temporal_tls_key)
    authority, certificate, key = (path.read_bytes() if path else None for path in files)
    tls = TLSConfig(server_root_ca_cert=authority, client_cert=certificate, client_private_key=key)
    api_key = settings.temporal_api_key.get_secret_value() if settings.temporal_api_key else None
    secure = settings.temporal_tls or api_key or any(files)
    return {"namespace": settings.temporal_namespace, "api_key": api_key, "tls": tls if secure else False}


async def _start(client: Client, id: str, if_running: WorkflowIDConflictPolicy) -> None:
    await client.start_workflow(*_workflow(id), id=id, task_queue=_queue(id), id_conflict_policy=if_running)


async def _wake(client: Client, id: str) -> None:
    await client.start_workflow(*_workflow(id), id=id, task_queue=_queue(id), start_signal=WAKE_SIGNAL)


def _queue(id: str) -> str:
    return TRAINING_QUEUE if id.startswith(f"{errands.Kind.TRAIN}:") else TASK_QUEUE


def _workflow(id: str) -> tuple[str, object]:
    if _queue(id) == TRAINING_QUEUE:
        return ERRAND_WORKFLOW, ErrandRef(id, _TRAINING_HOURS)
    return (ERRAND_WORKFLOW, ErrandRef(id)) if errands.is_errand(id) else (RUN_WORKFLOW, RunRef(id))
