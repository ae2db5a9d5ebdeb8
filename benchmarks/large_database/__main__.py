"""Lists, streams and the reaper's queries on a large PostgreSQL database, beside a small one.

    .venv/bin/python -m benchmarks.large_database [--agents 100000] [--keep FOLDER] [--only PATTERN]

Each database has its own `overnight serve`, and they take turns, so that a busy machine slows both alike.
Waiting for a core still blurs the clock, so each case is also measured in CPU time.
"""

import argparse
import asyncio
import re
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.large_database import cases, sides, streams
from benchmarks.large_database.filling import Size
from tests.fixtures.postgres import Postgres
from tests.fixtures.redis import Redis

SMALL = Size(agents=500, working=25, repositories=10, people=10)
_ENOUGH_MS = 2000
"""Of CPU. A case that is this slow needs no more tries."""
_CROWD = "many streams"


def timed(case, side, processes):
    """Milliseconds by the clock, and of the processes' CPU."""
    used, began = sides.cpu_seconds(processes), time.perf_counter()
    case(side)
    return 1000 * (time.perf_counter() - began), 1000 * (sides.cpu_seconds(processes) - used)


def compare(title, case, both, tries):
    """Returns the ratios by the clock and by CPU."""
    # This also fills the caches.
    sizes = [case(side) for side in both]
    times, processes = {side: [] for side in both}, {side: side.processes() for side in both}
    for number in range(tries):
        for side in both[:: -1 if number % 2 else 1]:
            times[side].append(timed(case, side, processes[side]))
        if sum(cpu for _, cpu in times[both[1]]) > _ENOUGH_MS:
            break
    pairs = list(zip(*(map(statistics.median, zip(*each, strict=True)) for each in times.values()), strict=True))
    figures = "   CPU".join(f"{small:7.1f} {large:7.1f} ms {large / small:5.2f}x" for small, large in pairs)
    answers = f"{sizes[0]:>8,} and {sizes[1]:,} bytes" if sizes[0] else ""
    print(f"{title:<58} {figures} {answers}", flush=True)
    return [large / small for small, large in pairs]


def measure(both, only, tries):
    counts = both[1].ask("SELECT (SELECT count(*) FROM agent), (SELECT count(*) FROM event)")[0]
    print("The large database has {:,} agents and {:,} events.".format(*counts))
    if left_out := cases.left_out(both[0]):
        raise SystemExit(f"Add these lists to benchmarks/large_database/cases.py: {', '.join(left_out)}")
    for section, found in cases.sections().items():
        chosen = {title: case for title, case in found.items() if re.search(only, f"{section} {title}")}
        compared = [compare(title, case, both, tries) for title, case in chosen.items()]
        for by, ratios in zip(("the clock", "CPU"), zip(*compared, strict=True), strict=False):
            within = f"{sum(ratio <= 2 for ratio in ratios)} of {len(ratios)} within 2x"
            print(f"== {section}, by {by}: {within}, median {statistics.median(ratios):.2f}x, worst {max(ratios):.2f}x")
    if re.search(only, _CROWD):
        asyncio.run(streams.hold(both[1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--agents", type=int, default=100_000)
    parser.add_argument("--streams", type=int, default=500, help="How many agents are at work when it is filled.")
    parser.add_argument("--tries", type=int, default=15)
    parser.add_argument("--keep", type=Path, help="A folder in which the databases are kept for the next time.")
    parser.add_argument("--only", default="", help=f"A pattern for sections and titles, or `{_CROWD}`.")
    options = parser.parse_args()
    large = Size(options.agents, options.streams, repositories=200, people=500)
    with ExitStack() as stack:
        folder = (options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        postgres, redis = Postgres(folder), Redis(folder)
        for server in (postgres, redis):
            server.start()
            stack.callback(server.kill)
        sizes = {"small": SMALL, "large": large}
        both = [stack.enter_context(sides.opened(postgres, redis, folder, *each)) for each in sizes.items()]
        # Or the next start would spend minutes on replaying the log.
        with both[1].database.engine.connect() as connection:
            connection.exec_driver_sql("CHECKPOINT")
        measure(both, options.only, options.tries)


if __name__ == "__main__":
    main()
