"""Many agents at work at once, on a model that takes its time.

    .venv/bin/python -m benchmarks.crowd [--agents 200] [--seconds 40] [--reply 5]

Each step runs `seq N N+100`, and every fifth also changes a file. Steps are counted once all agents have begun.
Memory is the proportional set size of the whole stack, sandboxes and Temporal included.
"""

import argparse
import os
import re
import subprocess
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import mean

import psutil

from benchmarks.small_runs import outcome, small_repository, submit
from benchmarks.steps import MINI, QUIET_PEERS
from tests.fakes.model import ModelServer, call
from tests.fixtures.stack import Cli, wait_for

AT_ONCE = 2
PEER_STEPS = 10


def step(number):
    return call("bash", command=f"seq {number} {number + 100}" + (" | tee counted" if number % 5 == 4 else ""))


def megabytes(pid):
    total, root = 0, psutil.Process(pid)
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**20


def processor_seconds(pid):
    """So far, with those of children that have ended."""
    server, spent = psutil.Process(pid), Counter()
    spent["the server"] = sum(server.cpu_times()[:2])
    spent["the scripted model"] = sum(psutil.Process().cpu_times()[:2])
    for process in server.children(recursive=True):
        with suppress(psutil.Error):
            spent["Temporal" if process.name() == "temporal" else "sandboxes"] += sum(process.cpu_times()[:4])
    return spent


def peer_megabytes():
    def weigh(_):
        weights.append(megabytes(peer.pid))
        return MINI.finish

    command, weights = MINI.command(), []
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        server.script(*map(step, range(PEER_STEPS)), weigh)
        environ = os.environ | QUIET_PEERS | server.environ() | {"HOME": scratch}
        peer = subprocess.Popen(command, cwd=scratch, env=environ, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        peer.wait(300)
    return weights[0]


class SlowModel:
    def __init__(self, seconds):
        self.seconds = seconds
        self.asked = defaultdict(list)
        self.enough = threading.Event()

    def __call__(self, request):
        times = self.asked[re.search(r"Agent (\d+)", request.text)[1]]
        times.append(request.arrived)
        time.sleep(max(0, request.arrived + self.seconds - time.monotonic()))
        return call("finish", summary="Counted.") if self.enough.is_set() else step(len(times))

    def step_seconds(self, start, end):
        """Of the steps that began in this time."""
        return [b - a for times in self.asked.values() for a, b in pairwise(times) if start <= a < end]

    def is_past(self, moment):
        return all(times[-1] >= moment for times in self.asked.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--reply", type=float, default=5, help="the seconds that the model takes")
    options = parser.parse_args()
    peer, model = peer_megabytes(), SlowModel(options.reply)
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server, ThreadPoolExecutor(AT_ONCE) as pool:
        repo = small_repository(scratch)
        server.respond_with(model)
        with Cli(Path(scratch, "home"), server.environ() | {"OVERNIGHT_URL": ""}).up() as stack:
            began = time.monotonic()
            paths = list(pool.map(lambda number: submit(stack, repo, f"Agent {number}"), range(options.agents)))
            wait_for(lambda: len(model.asked) == options.agents, 900)
            start = time.monotonic()
            print(f"all {options.agents} agents had begun after {start - began:.0f} s", flush=True)
            before = processor_seconds(stack.server.pid)
            time.sleep(options.seconds)
            end, spent = time.monotonic(), processor_seconds(stack.server.pid) - before
            wait_for(lambda: model.is_past(end))
            steps, ours = model.step_seconds(start, end), megabytes(stack.server.pid) / options.agents
            print(f"share of the ideal step rate: {options.reply / mean(steps):.1%}, over {len(steps):,} steps")
            shares = (f"{name} {seconds / len(steps) * 1000:.0f}" for name, seconds in spent.most_common())
            print(f"processor time for a step, ms: {', '.join(shares)}")
            print(
                f"memory for an agent: {ours:.1f} MB; {MINI.name}: {peer:.0f} MB; ratio {ours / peer:.3f}", flush=True
            )
            model.enough.set()
            runs = [outcome(stack, path) for path in paths]
            print(f"runs that did not finish: {sum(run['status'] != 'FINISHED' or 'error' in run for run in runs)}")
            complaints = re.findall(r"(?m)^.*\[(?:warning|error|critical) *\].*$", stack.log())
            print(f"refused requests: {len(server.refusals)}; warnings and errors in the log: {len(complaints)}")
            print(*complaints[:10], sep="\n")


if __name__ == "__main__":
    main()
