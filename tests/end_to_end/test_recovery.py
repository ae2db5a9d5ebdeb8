"""Sandboxes and workflows that are lost, and what is cleared away."""

import asyncio
import fcntl
import os
import shutil

import pytest
from temporalio.client import Client

from tests.fakes.model import call, turn
from tests.fixtures.calculator import FINISH, FIX, branch_of
from tests.fixtures.conversation import Handle
from tests.fixtures.repos import git
from tests.fixtures.stack import kill_sandbox, running, wait_for

LONG = call("bash", command="echo half > half.txt; sleep 999.5")


def test_a_deleted_sandbox_is_rebuilt_and_the_model_is_told(start, stack, model_server, calculator):
    model_server.script(turn(FIX, LONG, call("bash", command="ls; git diff")), FINISH)
    run = start()
    wait_for(lambda: running(stack.home, "sleep 999.5"))

    kill_sandbox(*run.sandboxes(), delete=True)

    assert git(calculator, "diff", "--name-only", "main", branch_of(run.until("done"))) == "calc.py"
    _, interrupted, looked = model_server.requests[1].last_results
    assert "outcome unknown" in interrupted
    assert "+    return a + b" in looked
    assert "Gone: running processes" in model_server.requests[1].messages[-1].text


def test_a_sandbox_that_only_stopped_keeps_all_its_files(start, stack, model_server):
    server = call("bash", command="echo kept > /tmp/scratch; sleep 999.4 &")
    model_server.script(turn(server, LONG, call("bash", command="cat half.txt /tmp/scratch")), FINISH)
    run = start()
    wait_for(lambda: running(stack.home, "sleep 999.5"))

    kill_sandbox(*run.sandboxes())

    run.until("done")
    assert model_server.requests[1].last_results[2].split() == ["half", "kept"]
    assert "background processes have ended" in model_server.requests[1].messages[-1].text


def test_a_sandbox_that_cannot_be_reached_is_not_replaced(start, overnight, stack, model_server):
    model_server.script(call("bash", command="echo kept > /tmp/scratch"))
    run = start("--max-steps", "1")
    run.until("paused")
    model_server.script(call("bash", command="cat /tmp/scratch"), FINISH)

    with (run.sandboxes()[0] / "lock").open("wb") as held_by_another:
        fcntl.flock(held_by_another, fcntl.LOCK_EX)
        overnight("resume", run.id, "--max-steps", "9", "--detach")
        wait_for(lambda: overnight("logs", run.id).stdout.count("cannot be reached") >= 2)

    run.until("done")
    assert model_server.requests[-1].last_results == ["kept"]


def test_a_damaged_snapshot_is_never_trusted(overnight, stack, model_server, calculator):
    model_server.script(turn(FIX, call("write", path="late.txt", content="x"), call("ask", question="Well?")))
    waiting = overnight.json("run", "Fix add", "--repo", calculator, status=3)
    newest = max((stack.home / "blobs/snapshots" / waiting["id"]).iterdir(), key=lambda path: path.stat().st_mtime_ns)
    newest.write_bytes(newest.read_bytes() + b"extra")
    model_server.script(FINISH)

    run = overnight.json("tell", waiting["id"], "Go on")

    assert "backup is damaged" in model_server.requests[1].text
    assert git(calculator, "diff", "--name-only", "main", branch_of(run)) == "calc.py"


def test_snapshots_that_are_all_missing_are_waited_for(overnight, stack, model_server, calculator):
    model_server.script(turn(FIX, call("ask", question="Well?")), FINISH)
    run = Handle(stack, overnight.json("run", "Fix add", "--repo", calculator, status=3))
    folder = stack.home / "blobs/snapshots" / run.id
    away = folder.rename(folder.with_suffix(".away"))

    run.steer("Go on")
    wait_for(lambda: "none of this run's snapshots" in overnight("logs", run.id).stdout)
    away.rename(folder)

    assert run.until("done")["verification"]["verdict"] == "verified"


def test_a_failing_blob_store_is_named_and_a_follow_up_has_the_last_snapshot(
    start, overnight, stack, model_server, calculator
):
    def break_the_store(_):
        (folder,) = stack.home.glob(f"blobs/snapshots/{stack.api.get('/v1/runs').json()['items'][0]['id']}")
        folder.rename(folder.with_suffix(".away"))
        folder.touch()
        return call("write", path="late.txt", content="x")

    model_server.script(FIX, break_the_store, FINISH)
    run = start()
    wait_for(lambda: "Could not use" in overnight("logs", run.id).stdout)

    assert overnight.json("cancel", run.id)["status"] == "CANCELLED"

    folder = stack.home / "blobs/snapshots" / run.id
    folder.unlink()
    folder.with_suffix(".away").rename(folder)
    assert git(calculator, "diff", "--name-only", "main", branch_of(overnight.json("tell", run.id, "Go"))) == "calc.py"


@pytest.fixture
def eager(fresh, model_server):
    """A stack whose reaper passes all the time."""
    return fresh.with_env(model_server.environ(), OVERNIGHT_REAP_INTERVAL="0.2", OVERNIGHT_IDLE_SANDBOX_HOURS="1e-9")


def test_the_reaper_revives_a_terminated_run_and_takes_idle_sandboxes(eager, model_server, calculator):
    async def terminate():
        client = await Client.connect(eager.state()["temporal"])
        await client.get_workflow_handle(run.id).terminate()

    once = call("bash", command="echo once >> count; until [ -e /tmp/go ]; do sleep 0.0513; done")
    model_server.script(turn(FIX, once))
    with eager.up():
        orphan = eager.home / "sandboxes/live/run-00000000-0000-0000-0000-000000000000-work"
        orphan.mkdir(parents=True)
        run = Handle(eager, eager.json("run", "Fix add", "--repo", calculator, "--detach", "--max-steps", "1"))
        wait_for(lambda: running(eager.home, "0.0513"))

        asyncio.run(terminate())
        (run.sandboxes()[0] / "tmp/go").touch()

        run.until("paused")
        wait_for(lambda: not list(eager.home.glob("sandboxes/*/run-*")))
        model_server.script(FINISH)
        done = eager.json("resume", run.id, "--max-steps", "9")

    assert git(calculator, "show", f"{branch_of(done)}:count") == "once"


def test_a_run_goes_on_after_temporal_has_lost_everything(fresh, model_server, calculator):
    cli = fresh.with_env(model_server.environ())
    model_server.script(turn(FIX, LONG), FINISH)
    with cli.up():
        run = cli.json("run", "Fix add", "--repo", calculator, "--detach")
        wait_for(lambda: running(cli.home, "sleep 999.5"))
    for path in cli.home.glob("temporal.db*"):
        path.unlink()
    shutil.rmtree(cli.home / "sandboxes")

    with cli.up():
        assert Handle(cli, run).until("done")["verification"]["verdict"] == "verified"


def test_retention_clears_an_idle_agent_and_spares_a_waiting_one(eager, model_server, calculator, make_repo):
    model_server.script(FIX, FINISH, turn(call("write", path="b", content="b"), call("ask", question="Well?")), FINISH)
    with eager.with_env(OVERNIGHT_RETENTION_DAYS="1e-9").up() as stack:
        old = Handle(stack, stack.json("run", "Fix add", "--repo", calculator, "--detach"))
        old.until("done")
        waiting = stack.json("run", "Add b", "--repo", make_repo({"a": "a"}), status=3)

        for mirror in list(stack.home.glob("mirrors/*")):
            os.utime(mirror, (0, 0))
        wait_for(lambda: len(list(stack.home.glob("mirrors/*"))) == 1)

        assert {path.name for path in stack.home.glob("blobs/*/*")} == {waiting["id"], waiting["agentId"]}
        assert stack.api.get(f"{old.path}/stream").json()["error"]["code"] == "stream_expired"
        assert old.steer("More").status_code == 410
        assert stack.api.get(f"{old.agent}/checkpoints").json() == {"items": []}
        assert old.get()["verification"]["verdict"] == "verified"
        Handle(stack, waiting).steer("Go on")
        assert "git" in Handle(stack, waiting).until("done")
