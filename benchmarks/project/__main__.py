"""A scripted project. It exits 1 if a head was broken, a task lost or landed twice, or a history too large.

    .venv/bin/python -m benchmarks.project [--tasks 3000] [--width 16] [--kills 60]
    .venv/bin/python -m benchmarks.project --speed-up

The second runs one worker and then sixteen, each with sixteen tasks to do, on a model that takes two seconds.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.project.running import measure

TASKS_FOR_EACH_WORKER = 16

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--tasks", type=int, default=3000)
parser.add_argument("--width", type=int, default=16)
parser.add_argument("--kills", type=int, default=60)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--speed-up", action="store_true")
options = parser.parse_args()


def once(**terms):
    folder = Path(tempfile.mkdtemp(prefix="project-"))
    print(f"Working in {folder}, which is kept if there is a fault.", file=sys.stderr)
    figures, faults = measure(folder, **terms)
    print(json.dumps(terms | figures | {"faults": faults}, indent=2), flush=True)
    if faults:
        sys.exit(1)
    shutil.rmtree(folder)
    return figures["commits"] / figures["seconds of work"]


if options.speed_up:
    one, many = (once(tasks=TASKS_FOR_EACH_WORKER * width, width=width, delay=2) for width in (1, options.width))
    print(f"{options.width} workers land {many / one:.1f} times as many commits a second as one.")
else:
    once(tasks=options.tasks, width=options.width, kills=options.kills, seed=options.seed)
