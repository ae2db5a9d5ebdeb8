"""What a step costs in Overnight, mini-swe-agent and the OpenHands SDK, on one scripted model.

    .venv/bin/python -m benchmarks.steps [--steps 200] [--rounds 3] [--python python3.12]

Each step runs `seq N N+100`. It is timed at the model's endpoint, from one reply to the next request.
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

from overnight.settings import load
from tests.fakes.model import ModelServer, call
from tests.fakes.model.script import Call
from tests.fixtures.repos import commit, git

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

    def command(self, python):
        if not self.packages:
            return [sys.executable, "-m", "overnight_cli", "run", TASK, "--max-steps=1000000"]
        folder = load().cache / "peers" / self.packages[0].replace("==", "-")
        if not (folder / ".complete").exists():
            print(f"Installing {self.name} into {folder}", file=sys.stderr)
            subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([folder / "bin/pip", "install", "--quiet", *self.packages], check=True)
            (folder / ".complete").touch()
        return [folder / "bin/python", "-P", PEERS / self.driver, TASK]


OVERNIGHT = Contender("Overnight", "bash", call("finish", summary="Counted."))
CONTENDERS = (
    OVERNIGHT,
    Contender(
        "mini-swe-agent",
        "bash",
        call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
        ("mini-swe-agent==2.4.6",),
        "mini_swe_agent.py",
    ),
    Contender(
        "OpenHands SDK",
        "terminal",
        call("finish", message="Counted."),
        ("openhands-sdk==1.58.2", "openhands-tools==1.58.2"),
        "openhands_sdk.py",
    ),
)


def measure(contender, command, steps):
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        repo = Path(scratch, "repo")
        git(scratch, "init", "-q", "repo")
        commit(repo, {"README.md": "Numbers.\n"})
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
        "launch to first request, s": requests[0].arrived - launched,
        "first prompt, tokens": len(json.dumps(requests[0].body)) / 4,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--python", default="python3.12", help="for the peers; OpenHands needs 3.12")
    options = parser.parse_args()

    commands = {contender: contender.command(options.python) for contender in CONTENDERS}
    # Taking turns spreads any change in the machine's load over all three.
    rounds = [{c: measure(c, commands[c], options.steps) for c in CONTENDERS} for _ in range(options.rounds)]
    peers = CONTENDERS[1:]
    print("| | " + " | ".join([*(c.name for c in CONTENDERS), *(f"Ratio to {peer.name}" for peer in peers)]) + " |")
    print("|---" * (len(CONTENDERS) + len(peers) + 1) + "|")
    for figure in rounds[0][OVERNIGHT]:
        values = {c: median(results[c][figure] for results in rounds) for c in CONTENDERS}
        cells = [f"{value:,.{0 if value >= 100 else 1}f}" for value in values.values()]
        print(f"| {figure} | " + " | ".join([*cells, *(f"{values[OVERNIGHT] / values[p]:.2f}" for p in peers)]) + " |")


if __name__ == "__main__":
    main()
