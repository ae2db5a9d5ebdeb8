"""Finding failing and flaky tests, by running the repository's checks several times on one commit."""

import hashlib
import re
from collections import Counter

from overnight.runs.job import Job
from overnight.states import Share
from overnight.sweeps import sarif
from overnight.sweeps.analysers import Analyser
from overnight.sweeps.laboratory import Reading
from overnight.sweeps.types import Spot
from overnight.verify.runners import run_check

TO_FIND, TO_CONFIRM = 3, 6
TESTS = Analyser(
    *("tests", Share.BUGS, None, "", "", sarif.read, "Fix what fails in {path}"),
    "Find the cause, which may be in the code or in the test. Do not skip, retry or weaken a test. "
    "If the cause is the sandbox, such as its lack of a network, change nothing and say so.",
    value=6,
    risk=2,
    together=5,
)


async def read(job: Job, commit: str, times: int) -> Reading:
    failed: Counter[str] = Counter()
    files: dict[str, str] = {}
    seconds = 0.0
    async with job.environment.fresh(commit) as sandbox:
        for number in range(1, times + 1):
            await job.ledger.progress(f"Running the tests, {number} of {times}")
            failing = set()
            for check in job.environment.recipe.checks:
                run = await run_check(sandbox, check.command, timeout=job.settings.check_timeout)
                if run.result.ending != "exited":
                    return Reading(problem=f"The tests were stopped: {run.result.ending.replace('_', ' ')}.")
                failing |= {name for name, outcome in (run.tests or {}).items() if outcome == "failed"}
                files |= run.files
                seconds += run.result.seconds
            failed.update(failing)
    spots = [
        Spot(
            rule="test",
            message=f"{name} failed in {failures} of {times} runs",
            path=files.get(name, ""),
            key=_key(name.removeprefix(files.get(name, ""))),
            weight=1 if failures == times else 0.8,
        )
        for name, failures in sorted(failed.items())
    ]
    return Reading(spots, seconds=seconds)


def _key(name: str) -> str:
    """Without its file and class, which may move. A digest, since a test's parameters may hold a secret."""
    own = re.sub(r"^[\w/.:-]*(?:::|\.)(?=\w+(?:\[|$))", "", name)
    return hashlib.sha256(own.encode(errors="replace")).hexdigest()[:16]
