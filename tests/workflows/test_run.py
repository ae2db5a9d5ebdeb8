"""The run workflow on a Temporal server that asks for a new history very early.

`RECORD_HISTORIES=1` adds this version's histories to those that every later one must replay.
"""

import asyncio
import gzip
import os
import threading
from pathlib import Path

import pytest
from temporalio.client import Client
from temporalio.worker import Replayer

from overnight import __version__, programs
from overnight_cli.stack.temporal import DevServer
from overnight_workflows.run import RunWorkflow
from tests.fakes.model import call, failure, turn
from tests.fixtures.calculator import FINISH, FIX
from tests.fixtures.conversation import Handle, summarizing
from tests.fixtures.stack import wait_for

HISTORIES = Path(__file__).with_name("histories")


@pytest.fixture
async def temporal(settings, tmp_path):
    program = await programs.provide(programs.TEMPORAL, settings.cache)
    flags = ("--dynamic-config-value=limit.historyCount.suggestContinueAsNew=40",)
    server = DevServer(program, tmp_path / "temporal.db", tmp_path / "temporal.log", flags)
    yield await server.start()
    await server.stop()


def drive(cli, model_server, repo, messages):
    """A wake-up for each message, and a worker that is killed halfway through them."""
    all_sent, half = threading.Event(), len(messages) // 2

    def keep_busy():
        yield from (FIX, failure(503, retry_after=0.1))
        for number in range(10**6):
            if all_sent.is_set():
                break
            yield call("bash", command=f"echo {number}; sleep 0.1")
        yield turn(call("ask", question="Is that all?"), input_tokens=90_000)
        yield from (call("ask", question="Really?"), FINISH, FINISH)

    def send(run, texts):
        for text in texts:
            for _ in range(2):
                assert run.steer(text, key=text).status_code == 202
            assert cli.api.post(f"{run.path}/resume").status_code == 200

    model_server.respond_with(summarizing(then=keep_busy()))
    with cli.up():
        run = Handle(cli, cli.json("run", "Fix add", "--repo", repo, "--detach"))
        wait_for(lambda: len(model_server.requests) > 3)
        send(run, messages[:half])
        cli.server.kill()
    with cli.up():
        send(run, messages[half - 10 :])
        all_sent.set()
        while run.until("waiting", "done")["phase"] == "waiting":
            run.steer("Yes")
    return run.id


async def test_messages_arrive_once_across_new_histories_and_a_restart(
    temporal, fresh, model_server, calculator, every_case
):
    messages = [f"Message {number:03}." for number in range(200 if every_case else 40)]
    cli = fresh.with_env(model_server.environ(), OVERNIGHT_TEMPORAL_ADDRESS=temporal, OVERNIGHT_SUMMARIZE_AT="80000")

    run_id = await asyncio.to_thread(drive, cli, model_server, calculator, messages)

    last = model_server.requests[-1].text
    assert "your_progress" in last
    assert [last.count(text) for text in messages] == [1] * len(messages)
    assert sorted(messages, key=last.index) == messages
    client = await Client.connect(temporal)
    executions = [each async for each in client.list_workflows(f"WorkflowId = '{run_id}'")]
    assert "CONTINUED_AS_NEW" in {each.status.name for each in executions}
    replayer, shapes = Replayer(workflows=[RunWorkflow]), {}
    for execution in executions:
        history = await client.get_workflow_handle(run_id, run_id=execution.run_id).fetch_history()
        await replayer.replay_workflow(history)
        names = {event.activity_task_scheduled_event_attributes.activity_type.name for event in history.events}
        shapes["-".join([*sorted(names - {"", "read_orders"}), execution.status.name.lower()])] = history
    for shape, history in shapes.items() if os.environ.get("RECORD_HISTORIES") else ():
        (HISTORIES / f"{__version__}-{shape}.json.gz").write_bytes(gzip.compress(history.to_json().encode(), mtime=0))
