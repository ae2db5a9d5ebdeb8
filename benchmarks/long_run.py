"""Whether a run gets slower, larger or more forgetful as it goes on.

    .venv/bin/python -m benchmarks.long_run [--steps 5000] [--summarize-at 40000]

Each step prints about 4,000 characters, and every tenth changes a file. A person sends a message every 250 steps.
A machine's speed drifts, so the last tenth takes turns, step by step, with the first tenth of a run on a new stack.
"""

import argparse
import asyncio
import json
import tempfile
import threading
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import mean

import psutil
from temporalio.client import Client

from tests.fakes.model import ModelServer, call
from tests.fixtures.conversation import Handle, asks_for_summary
from tests.fixtures.repos import commit, git
from tests.fixtures.stack import Cli, wait_for

TASK = "Count until you are told to stop.\n  Keep *this* <text> & its spacing."
RULE = "Never count backwards."
STEPS_BETWEEN_MESSAGES = 250
PARTS = 10
# The server's defaults for `limit.historyCount.warn` and `limit.historySize.warn`.
WARNING_EVENTS, WARNING_BYTES = 10_240, 10 * 2**20


class Turns:
    """Lets one of two runs work while the other waits for its model."""

    def __init__(self):
        self._changed = threading.Condition()
        self._resting = None
        self._over = False

    def pass_on(self, me, *, last):
        with self._changed:
            self._resting, self._over = me, self._over or last
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._over or self._resting is not me)


class Counting:
    """The model. It judges each request as it comes and keeps none, since together they are gigabytes."""

    def __init__(self, server, stack, steps, turns, takes_turns_from):
        self.server, self.stack, self.steps = server, stack, steps
        self.turns, self.takes_turns_from = turns, takes_turns_from
        self.run = self.previous = None
        self.required = [TASK, RULE]
        self.waits, self.memory = [], []
        self.summaries = self.incomplete = self.tokens = self.repeated = 0

    def respond(self, request):
        step, previous = len(self.waits), self.previous
        self.server.requests[-1], self.previous = None, request
        text = request.text
        self.incomplete += any(words not in text for words in self.required)
        self.tokens += request.tokens
        if previous and _begins_with(request.body, previous.body):
            self.repeated += previous.tokens
        if self.waits:
            self.waits[-1] += request.arrived - previous.answered
        if asks_for_summary(request):
            self.summaries += 1
            return f"Done: counted to {step}. " + "Learned: numbers go up. " * 160
        if step >= self.takes_turns_from:
            self.turns.pass_on(self, last=step == self.steps)
        if step == self.steps:
            return call("finish", summary="Counted.")
        self.waits.append(0)
        self.memory.append(psutil.Process(self.stack.server.pid).memory_info().rss / 2**20)
        if step % STEPS_BETWEEN_MESSAGES == STEPS_BETWEEN_MESSAGES - 1:
            self.required.append(f"At {step}: go on — “as before”.")
            self.run.steer(self.required[-1]).raise_for_status()
        change = f"; echo {step} > count-{step // 10 % 20}" if step % 10 == 0 else ""
        return call("bash", command=f"seq {1_000_000 + step} {1_000_500 + step}{change}")


def _begins_with(body, earlier):
    return body | {"messages": body["messages"][: len(earlier["messages"])]} == earlier


async def _histories(address, run_id):
    client = await Client.connect(address)
    listed = [each async for each in client.list_workflows(f"WorkflowId = '{run_id}'")]
    return [await client.get_workflow_handle(run_id, run_id=each.run_id).fetch_history() for each in listed]


@contextmanager
def counting(home, repo, summarize_at, *script):
    settings = {"OVERNIGHT_SUMMARIZE_AT": str(summarize_at), "OVERNIGHT_MAX_TOKENS": str(10**12), "OVERNIGHT_URL": ""}
    with ModelServer() as server, Cli(home, server.environ() | settings).up() as stack:
        model = Counting(server, stack, *script)
        server.respond_with(model.respond)
        model.run = Handle(stack, stack.json("run", TASK, "--repo", repo, "--detach", "--max-steps=10000000"))
        yield model
        assert "git" in model.run.until("done"), (model.run.get(), server.refusals)


def measure(folder, steps, summarize_at):
    repo, turns, tenth = folder / "repo", Turns(), steps // PARTS
    git(folder, "init", "-q", "repo")
    commit(repo, {"AGENTS.md": f"{RULE}\n"})
    with counting(folder / "old", repo, summarize_at, steps, turns, steps - tenth) as model:
        wait_for(lambda: len(model.waits) == steps - tenth or model.server.refusals, steps)
        with counting(folder / "new", repo, summarize_at, tenth, turns, 0) as young:
            wait_for(lambda: len(young.waits) == tenth or young.server.refusals, steps)
        model.run.until("done")
        histories = asyncio.run(_histories(model.stack.state()["temporal"], model.run.id))
    parts = [slice(*ends) for ends in pairwise(steps * n // PARTS for n in range(PARTS + 1))]
    times = [mean(model.waits[part]) * 1000 for part in parts]
    largest = max(histories, key=lambda history: len(history.events))
    return {
        "steps": len(model.waits),
        "summaries": model.summaries,
        "mean step in each tenth, summaries included, ms": [round(each, 1) for each in times],
        "last tenth / first tenth": round(times[-1] / times[0], 2),
        "last tenth / a new run's first, in turns": round(times[-1] / (mean(young.waits) * 1000), 2),
        "worker's peak memory in each tenth, MB": [round(max(model.memory[part])) for part in parts],
        "largest history / warning size, events": round(len(largest.events) / WARNING_EVENTS, 3),
        "largest history / warning size, bytes": round(sum(e.ByteSize() for e in largest.events) / WARNING_BYTES, 3),
        "messages": len(model.required) - 2,
        "requests without the task, the rule or a message": model.incomplete,
        "input tokens that repeat the whole previous request": round(model.repeated / model.tokens, 3),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--summarize-at", type=int, default=40_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name, value in measure(Path(scratch), options.steps, options.summarize_at).items():
            print(f"{name}: {json.dumps(value)}")


if __name__ == "__main__":
    main()
