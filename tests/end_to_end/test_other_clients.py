"""The HTTP API, as a client that someone else wrote for Cursor's sees it."""

import asyncio
import fcntl
import importlib
import subprocess
import tempfile
from pathlib import Path

import pytest

from overnight.programs import Program, provide
from overnight_cli import sample_repo
from tests.fixtures.calculator import FILES
from tests.fixtures.stack import ADMIN_KEY

PIP = Program("pip", "pip")
PACKAGE = "cursorconnect==0.2.0"
SHA256 = "9bdaa7e92c6d04eea8aebb2d8dc3b9a57933a6fbde31c145b1b8244b3927a615"

# Its own `Agent` class calls the deprecated one.
pytestmark = pytest.mark.filterwarnings("ignore:CursorClient is deprecated")


def installed(cache_folder):
    """The client's folder. Its one dependency, requests, comes with the Kubernetes library."""
    folder = cache_folder / "tests" / f"cursorconnect-{SHA256[:12]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            pip = asyncio.run(provide(PIP, cache_folder))
            with tempfile.TemporaryDirectory(dir=folder.parent) as partial:
                Path(partial, "wanted.txt").write_text(f"{PACKAGE} --hash=sha256:{SHA256}")
                command = [pip, "install", "--no-deps", "--only-binary=:all:", "--target=client", "-r", "wanted.txt"]
                done = subprocess.run(command, cwd=partial, capture_output=True, text=True)
                assert done.returncode == 0, f"pip could not fetch {PACKAGE}: {done.stderr}"
                Path(partial, "client").rename(folder)
    return folder


@pytest.fixture
def client(stack, settings, monkeypatch):
    monkeypatch.syspath_prepend(installed(settings.cache))
    client = importlib.import_module("cursorconnect")
    monkeypatch.setattr(client.CursorClient, "BASE_URL", f"{stack.url}/v1")
    monkeypatch.setenv("no_proxy", "*")
    return client


def start(client, repo):
    cloud = client.CloudOptions(repos=[{"url": str(repo), "startingRef": "main"}], autoCreatePR=False)
    created = client.Agent.create(sample_repo.TASK, api_key=ADMIN_KEY, cloud=cloud, model="recorded:demo")
    # `created.initial_run` is empty: the client looks for `latestRunId` beside `agent`, and Cursor puts it inside.
    return client.Agent.get(ADMIN_KEY, created.agent_id).initial_run


def stored(stack, run):
    return stack.api.get(f"/v1/agents/{run.agent_id}/runs/{run.id}").json()


def test_cursorconnect_creates_a_run_and_follows_it_to_its_result(client, stack, tmp_path):
    run = start(client, sample_repo.create(tmp_path))

    events = list(run.stream())

    calls = [event for event in events if event.type is client.types.ToolUseMessage and event.status == "completed"]
    assert [call.name for call in calls] == ["bash", "edit", "bash", "edit", "edit", "bash", "finish"]
    assert "bills.split(1000,3)" in calls[0].args["command"]
    assert "[333, 333, 333]" in calls[0].result
    assert run.status == "FINISHED"
    assert run.wait(timeout=60).status == "FINISHED"
    assert stored(stack, run)["verification"]["verdict"] == "verified"


def test_cursorconnect_cancels_a_run_that_it_is_following(client, stack, make_repo):
    run = start(client, make_repo(FILES | {".overnight.toml": 'setup = ["sleep 600"]\n'}))
    events = run.stream()
    next(event for event in events if run.status == "RUNNING")

    run.cancel()

    assert [event.status for event in events][-1] == "CANCELLED"
    assert stored(stack, run)["status"] == "CANCELLED"
