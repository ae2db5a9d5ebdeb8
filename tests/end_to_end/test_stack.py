"""The embedded stack's life: starting, sharing, stopping and being killed."""

import json
import os
import signal
import socket

import psutil
import pytest

from tests.fakes.model import ModelServer, call, stall, turn
from tests.fixtures.calculator import FINISH, FIX, branch_of
from tests.fixtures.cases import repeat
from tests.fixtures.repos import git
from tests.fixtures.stack import ADMIN_KEY, processes_of, running, wait_for

SLEEP = call("bash", command="sleep 987")


def all_gone(processes):
    def gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return wait_for(lambda: all(map(gone, processes)), 30)


@pytest.mark.usefixtures("unforked")
def test_the_demo_needs_nothing_and_leaves_nothing(fresh):
    done = fresh("demo", "--json")

    run = json.loads(done.stdout)
    assert run["verification"]["verdict"] == "verified"
    assert run["verification"]["failToPass"]["total"] > 0
    assert "recorded" in done.stderr
    assert "bills.py" in git(run["git"]["branches"][0]["repoUrl"], "show", "--stat", branch_of(run))
    assert processes_of(fresh.home) == []
    assert [path.name.partition("-")[0] for path in fresh.home.glob("sandboxes/*/*")] == ["setup"]

    assert fresh.json("ls") == {"items": [run]}
    assert fresh.log().count("stopped") == 1
    # As after a restore.
    (fresh.home / "overnight.db").touch()
    assert fresh.json("ls") == {"items": [run]}
    assert fresh.log().count("stopped") == 2


def test_two_runs_at_once_share_a_stack_and_keep_their_own_models(fresh, model_server, calculator):
    def after_both_asked(other):
        return lambda _: other.wait_for_requests(1, timeout=120) or FIX

    with ModelServer() as second_server:
        model_server.script(after_both_asked(second_server), FINISH)
        second_server.script(after_both_asked(model_server), FINISH)
        commands = [
            fresh.with_env(server.environ()).start("run", "Fix add", "--repo", calculator, "--json")
            for server in (model_server, second_server)
        ]
        runs = [json.loads(command.communicate(timeout=200)[0]) for command in commands]

    assert [run["verification"]["verdict"] for run in runs] == ["verified", "verified"]
    assert len({branch_of(run) for run in runs}) == 2
    assert fresh.log().count("ready") == 1
    assert processes_of(fresh.home) == []


def test_shells_that_share_a_stack_do_not_change_each_others_runs(fresh, model_server, calculator):
    with ModelServer() as second_server:
        first = fresh.with_env(model_server.environ(), OVERNIGHT_MAX_STEPS="1")
        second = fresh.with_env(second_server.environ())
        model_server.script(SLEEP)
        second_server.script(FIX, FINISH)
        busy = first.json("run", "Wait", "--repo", calculator, "--detach")

        assert second.json("run", "Fix add", "--repo", calculator)["usage"]["steps"] == 2

        second("pause", busy["id"])
        model_server.script(call("ask", question="Well?"), FINISH)
        with fresh.up():
            first("resume", busy["id"], "--max-steps", "9", status=3)
            assert second.json("tell", busy["id"], "Go on")["result"].startswith("`add` subtracted")


def test_a_detached_run_finishes_alone_and_the_stack_exits(fresh, model_server, calculator):
    detached = []
    model_server.script(lambda _: wait_for(lambda: detached) and FIX, FINISH)

    detached.append(fresh.with_env(model_server.environ()).json("run", "Fix add", "--repo", calculator, "--detach"))

    all_gone(processes_of(fresh.home))
    assert git(calculator, "branch", "--list", "overnight/*")
    assert fresh.json("show", detached[0]["id"])["verification"]["verdict"] == "verified"


@pytest.mark.parametrize("temporal_loses_its_file", [False, repeat(True)])
def test_a_killed_supervisor_leaves_nothing_and_its_run_goes_on(
    fresh, model_server, calculator, temporal_loses_its_file
):
    overnight = fresh.with_env(model_server.environ())
    once = call("bash", command="echo once >> once.txt; sleep 987")
    model_server.script(turn(FIX, once), FINISH)
    run = overnight.json("run", "Fix add", "--repo", calculator, "--detach")
    wait_for(lambda: running(fresh.home, "sleep 987"))
    family = processes_of(fresh.home)
    assert any(process.name() == "temporal" for process in family)

    os.kill(fresh.state()["pid"], signal.SIGKILL)

    all_gone(family)
    if temporal_loses_its_file:
        for path in fresh.home.glob("temporal.db*"):
            path.unlink()
    overnight("logs", "-f", run["id"])
    done = overnight.json("show", run["id"])
    assert done["verification"]["verdict"] == "verified"
    assert git(calculator, "show", f"{branch_of(done)}:once.txt") == "once"
    assert "outcome unknown" in model_server.requests[1].last_results[1].lower()
    assert len(model_server.requests) == 2


@pytest.mark.usefixtures("unforked")
def test_up_serves_on_its_port_survives_temporal_and_stops_cleanly(fresh, model_server, calculator):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        assert "--port" in fresh("up", "--port", port, status=2).stderr
    model_server.script(FIX, FINISH)

    with fresh.with_env(model_server.environ()).up("--port", port) as stack:
        assert stack.url == f"http://127.0.0.1:{port}"
        assert stack.api.get("/healthz").status_code == 200
        assert "already running" in fresh("up", status=2).stderr
        listening = [c for p in processes_of(fresh.home) for c in p.net_connections() if c.status == "LISTEN"]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}

        next(process for process in processes_of(fresh.home) if process.name() == "temporal").kill()
        remote = fresh.with_env(OVERNIGHT_URL=stack.url, OVERNIGHT_API_KEY=ADMIN_KEY)
        assert remote.json("run", "Fix add", "--repo", calculator)["verification"]["verdict"] == "verified"
        family = processes_of(fresh.home)

    assert stack.server.returncode == 0
    all_gone(family)


@pytest.mark.usefixtures("unforked")
def test_ctrl_c_pauses_and_says_how_to_go_on(overnight, model_server, calculator):
    model_server.script(turn(FIX, SLEEP), FINISH)
    command = overnight.start("run", "Fix add", "--repo", calculator)
    wait_for(lambda: running(overnight.home, "sleep 987"))

    command.send_signal(signal.SIGINT)

    output, _ = command.communicate(timeout=120)
    assert command.returncode == 3
    assert not running(overnight.home, "sleep 987")
    assert "overnight cancel run-" in output
    resume = next(line.split("overnight ")[1] for line in output.splitlines() if "overnight resume" in line)
    assert overnight.json(*resume.split())["verification"]["verdict"] == "verified"


@pytest.mark.parametrize("busy_with", [SLEEP, stall("Let me th")], ids=["command", "model"])
def test_cancel_stops_the_run_and_keeps_its_work(overnight, model_server, calculator, busy_with):
    model_server.script(FIX, busy_with)
    command = overnight.start("run", "Fix add", "--repo", calculator, "--json")
    model_server.wait_for_requests(2)
    wait_for(lambda: busy_with is not SLEEP or running(overnight.home, "sleep 987"))

    cancelled = overnight.json("cancel", overnight.json("show")["id"])

    assert json.loads(command.communicate(timeout=120)[0]) == cancelled
    assert (command.returncode, cancelled["status"]) == (3, "CANCELLED")
    assert not running(overnight.home, "sleep 987")
    assert not list(overnight.home.glob(f"sandboxes/**/{cancelled['id']}*"))
    assert "+    return a + b" in overnight("patch", cancelled["id"]).stdout
    assert "already ended" in overnight("cancel", cancelled["id"], status=2).stderr


def test_a_paused_run_can_be_cancelled(overnight, model_server, calculator):
    model_server.script(stall())
    run = overnight.json("run", "Fix add", "--repo", calculator, "--detach")
    model_server.wait_for_requests(1)

    assert overnight.json("pause", run["id"])["phase"] == "paused"
    assert overnight.json("cancel", run["id"])["status"] == "CANCELLED"


def test_doctor_passes_when_all_is_well_and_notices_a_model_without_tools(fresh, model_server):
    overnight = fresh.with_env(model_server.environ())
    model_server.script(lambda request: call(next(iter(request.tools))), "I have no tools.")

    assert overnight.json("doctor")["ok"]
    assert "✗ model" in overnight("doctor", status=2).stdout
    assert processes_of(fresh.home) == []
