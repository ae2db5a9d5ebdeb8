"""What agents hold while they wait for a person, and how soon a busy one stops.

    .venv/bin/python -m benchmarks.waiting [--agents 1000]

Each agent writes a file and asks a question. The stack is restarted, all are answered, and each reads its file again.
"""

import argparse
import asyncio
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
from temporalio.client import Client

from tests.fakes.model import ModelServer, call, stall, turn
from tests.fixtures.conversation import Handle
from tests.fixtures.repos import commit, git
from tests.fixtures.stack import Cli, processes_of, running, wait_for

AT_ONCE = 4
STOPS = 5


def respond(request):
    number = re.search(r"Agent (\d+)", request.text)[1]
    if not request.last_results and len(request.messages) == 1:
        return turn(call("write", path="mine", content=number), call("ask", question="May I go on?"))
    if f"Yes, {number}." in request.messages[-1].text:
        return call("bash", command="cat mine")
    return call("finish", summary=f"Read {request.last_results[0]}.")


def submit(stack, repo, task):
    body = {"prompt": {"text": task}, "repos": [{"url": str(repo)}]}
    return Handle(stack, stack.api.post("/v1/agents", json=body).raise_for_status().json()["run"])


def begin(stack, repo, number):
    run = submit(stack, repo, f"Agent {number}")
    run.until("waiting")
    return run


def resumes(number, run):
    run.steer(f"Yes, {number}.").raise_for_status()
    done = run.until("done")
    return done["result"] == f"Read {number}." and "git" in done


def held(stack):
    async def open_workflows():
        client = await Client.connect(stack.state()["temporal"])
        return (await client.count_workflows("ExecutionStatus = 'Running'")).count

    return {
        "sandboxes": len(list(stack.home.glob("sandboxes/live/*"))),
        "processes": len(processes_of(stack.home)),
        "open workflows": asyncio.run(open_workflows()),
        "worker's memory, MB": round(psutil.Process(stack.server.pid).memory_info().rss / 2**20),
    }


def seconds_to_stop(stack, server, repo, verb, during):
    asked = len(server.requests)
    server.script(stall("Thinking") if during == "a stalled reply" else call("bash", command="sleep 999.7"))
    run = submit(stack, repo, "Be busy")
    server.wait_for_requests(asked + 1)
    wait_for(lambda: during == "a stalled reply" or running(stack.home, "sleep 999.7"))
    began = time.monotonic()
    stack.api.post(f"{run.path}/{verb}").raise_for_status()
    run.until("done", "paused")
    seconds = time.monotonic() - began
    assert not running(stack.home, "sleep 999.7")
    return seconds


def measure(folder, agents):
    repo = folder / "repo"
    git(folder, "init", "-q", "repo")
    commit(repo, {"README.md": "Questions.\n"})
    with ModelServer() as server, ThreadPoolExecutor(AT_ONCE) as pool:
        server.respond_with(respond)
        cli = Cli(folder / "home", server.environ() | {"OVERNIGHT_URL": ""})
        with cli.up() as stack:
            runs = [begin(stack, repo, 0)]
            print(f"with 1 waiting: {held(stack)}")
            runs += pool.map(partial(begin, stack, repo), range(1, agents))
            print(f"with {len(runs):,} waiting: {held(stack)}")
        with cli.up() as stack:
            print(f"resumed with their file, and published: {sum(pool.map(resumes, range(agents), runs)):,}")
            for verb in ("pause", "cancel"):
                for during in ("a command", "a stalled reply"):
                    slowest = max(seconds_to_stop(stack, server, repo, verb, during) for _ in range(STOPS))
                    print(f"{verb} during {during}, slowest of {STOPS}: {slowest:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--agents", type=int, default=1000)
    agents = parser.parse_args().agents
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), agents)


if __name__ == "__main__":
    main()
