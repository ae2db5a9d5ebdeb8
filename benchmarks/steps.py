"""What a step costs in Overnight, mini-swe-agent and the OpenHands SDK, on one scripted model.

    .venv/bin/python -m benchmarks.steps [--steps 200] [--rounds 3] [--python python3.12] [--lean]

Each step runs `seq N N+100`. It is timed at the model's endpoint, from one reply to the next request.
Then come the waits that a person meets, as shares of mini-swe-agent's launch.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.small_runs import outcome, small_repository, submit
from overnight.settings import load
from tests.fakes.model import ModelServer, call
from tests.fakes.model.script import Call
from tests.fixtures.stack import Cli

TASK = "Count, as you are told to."
PEERS = Path(__file__).with_name("peers")
QUIET_PEERS = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "OPENHANDS_SUPPRESS_BANNER": "1", "MSWEA_SILENT_STARTUP": "1"}


@dataclass(frozen=True)
class Contender:
    name: str
    shell_tool: str
    finish: Call
    packages: tuple[str, ...] = ()
    driver: str = ""

    def command(self, python=sys.executable):
        if not self.packages:
            return [sys.executable, "-m", "overnight_cli", "run", TASK, "--max-steps=1000000"]
        release = subprocess.check_output([python, "-V"], text=True).split()[1]
        folder = load().cache / "peers" / f"{self.packages[0].replace('==', '-')}-{release}"
        if not (folder / ".complete").exists():
            print(f"Installing {self.name} into {folder}", file=sys.stderr)
            subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([folder / "bin/pip", "install", "--quiet", *self.packages], check=True)
            (folder / ".complete").touch()
        return [folder / "bin/python", "-P", PEERS / self.driver, TASK]


OVERNIGHT = Contender("Overnight", "bash", call("finish", summary="Counted."))
MINI = Contender(
    "mini-swe-agent",
    "bash",
    call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
    ("mini-swe-agent==2.4.6",),
    "mini_swe_agent.py",
)
OPENHANDS = Contender(
    "OpenHands SDK",
    "terminal",
    call("finish", message="Counted."),
    ("openhands-sdk==1.58.2", "openhands-tools==1.58.2"),
    "openhands_sdk.py",
)
LAUNCH = "cold launch to first request, s"


def measure(contender, command, steps):
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        repo = small_repository(scratch)
        server.script(*(call(contender.shell_tool, command=f"seq {n} {n + 100}") for n in range(steps)))
        server.script(contender.finish)
        own_home = {"OVERNIGHT_HOME": f"{scratch}/home", "OVERNIGHT_URL": "", "OVERNIGHT_MAX_TOKENS": str(10**12)}
        environ = (
            os.environ | QUIET_PEERS | server.environ() | (own_home if contender is OVERNIGHT else {"HOME": scratch})
        )
        launched = time.monotonic()
        done = subprocess.run(command, cwd=repo, env=environ, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    requests = server.requests
    if done.returncode or len(requests) != steps + 1:
        sys.exit(f"{contender.name} made {len(requests)} requests. {server.refusals}\n{done.stderr[-3000:]}")
    for n, request in enumerate(requests[1:]):
        if str(n + 99) not in request.last_results[0]:
            sys.exit(f"{contender.name} did not run step {n}: {request.last_results}")
    gaps = [(later.arrived - earlier.answered) * 1000 for earlier, later in pairwise(requests)]
    return {
        "median step, ms": median(gaps),
        "first 20, ms": median(gaps[:20]),
        "last 20, ms": median(gaps[-20:]),
        LAUNCH: requests[0].arrived - launched,
        "first prompt, tokens": len(json.dumps(requests[0].body)) / 4,
    }


def waits(tries):
    """In seconds, on a server that is running."""

    def timed(*words):
        began = time.monotonic()
        stack(*words)
        return time.monotonic() - began

    def to_first_request():
        asked, began = len(server.requests), time.monotonic()
        outcome(stack, submit(stack, repo, TASK))
        return server.requests[asked].arrived - began

    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        repo = small_repository(scratch)
        server.respond_with(lambda _: OVERNIGHT.finish)
        with Cli(Path(scratch, "home"), server.environ() | {"OVERNIGHT_URL": ""}).up() as stack:
            found = {
                "submit to first request, a repository's first run": to_first_request(),
                "submit to first request": median(to_first_request() for _ in range(tries)),
                "overnight --help": median(timed("--help") for _ in range(tries)),
                "overnight ls": median(timed("ls") for _ in range(tries)),
            }
        return found | {
            "overnight ls, with no server": median(timed("ls") for _ in range(tries)),
            "overnight show, which must start the stack": timed("show"),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--python", default="python3.12", help="for OpenHands, which needs 3.12")
    parser.add_argument("--lean", action="store_true", help="leave OpenHands out, which takes most of the time")
    options = parser.parse_args()

    commands = {OVERNIGHT: OVERNIGHT.command(), MINI: MINI.command()}
    commands |= {} if options.lean else {OPENHANDS: OPENHANDS.command(options.python)}
    # pip has compiled the peers. This run does the same for us, and fills the disk's cache for everyone.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for contender, command in commands.items():
        measure(contender, command, 1)
    # Taking turns spreads any change in the machine's load over all of them.
    rounds = [{c: measure(c, commands[c], options.steps) for c in commands} for _ in range(options.rounds)]
    peers = list(commands)[1:]
    print("| | " + " | ".join([*(c.name for c in commands), *(f"Ratio to {peer.name}" for peer in peers)]) + " |")
    print("|---" * (len(commands) + len(peers) + 1) + "|")
    for figure in rounds[0][OVERNIGHT]:
        values = {c: median(results[c][figure] for results in rounds) for c in commands}
        cells = [f"{value:,.{0 if value >= 100 else 1}f}" for value in values.values()]
        print(f"| {figure} | " + " | ".join([*cells, *(f"{values[OVERNIGHT] / values[p]:.2f}" for p in peers)]) + " |")
    launch = median(results[MINI][LAUNCH] for results in rounds)
    print("\n| Wait | Seconds | Ratio to mini-swe-agent's launch |\n|---|---|---|")
    for name, seconds in waits(tries=7).items():
        print(f"| {name} | {seconds:.2f} | {seconds / launch:.2f} |")


if __name__ == "__main__":
    main()
