"""The processor time of one small whole run, in every process that works for it.

    .venv/bin/python -m benchmarks.small_runs [--runs 20]

Each run writes a file, runs a command and finishes. It has one check, and is published to a local repository.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from tests.fakes.model import ModelServer, call
from tests.fixtures.repos import commit, git
from tests.fixtures.stack import Cli

STEPS = (call("write", path="mine", content="1\n"), call("bash", command="cat mine"), call("finish", summary="Done."))


def respond(request):
    return STEPS[len(request.messages) // 2]


def small_repository(folder):
    git(folder, "init", "-q", "repo")
    commit(Path(folder, "repo"), {"README.md": "Numbers.\n"})
    return Path(folder, "repo")


def submit(stack, repo, task, **more):
    body = {"prompt": {"text": task}, "repos": [{"url": str(repo)}], **more}
    run = stack.api.post("/v1/agents", json=body).raise_for_status().json()["run"]
    return f"/v1/agents/{run['agentId']}/runs/{run['id']}"


def outcome(stack, path):
    """Waits on the run's stream, since polling would be counted as its cost."""
    with stack.api.stream("GET", f"{path}/stream") as stream:
        for _ in stream.iter_raw():
            pass
    return stack.api.get(path).json()


def whole_run(stack, repo, number):
    began = time.monotonic()
    run = outcome(stack, submit(stack, repo, f"Task {number}", checks=["test -s mine"]))
    assert run["verification"]["verdict"] == "verified", run
    assert run["git"], run
    return time.monotonic() - began


def processor_seconds(stack):
    server = psutil.Process(stack.server.pid)
    own = server.cpu_times()
    return {
        "server": own.user + own.system,
        "Temporal": sum(sum(child.cpu_times()[:2]) for child in server.children()),
        "git and sandboxes": own.children_user + own.children_system,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=20)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        repo = small_repository(scratch)
        server.respond_with(respond)
        with Cli(Path(scratch, "home"), server.environ() | {"OVERNIGHT_URL": ""}).up() as stack:
            for number in range(2):
                whole_run(stack, repo, number)
            before = processor_seconds(stack)
            seconds = [whole_run(stack, repo, number) for number in range(runs)]
            spent = {name: (total - before[name]) / runs for name, total in processor_seconds(stack).items()}
    for name, each in (spent | {"all": sum(spent.values())}).items():
        print(f"processor time of a run, {name}: {each * 1000:.0f} ms")
    print(f"from submission to the end, median: {median(seconds) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
