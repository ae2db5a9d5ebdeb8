"""A commit's trials as bytes, so that later changes are held to what it did, and not to what it would do again."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

from overnight.sandbox.types import CommandResult
from overnight.verify.receipt import Counts
from overnight.verify.runners import CheckRun
from overnight.verify.trials import Trial


def encode(trials: Mapping[str, Trial]) -> bytes:
    """Without their output, which only a change's own trials show."""
    return zlib.compress(json.dumps({name: list(map(_plain, each.tries)) for name, each in trials.items()}).encode())


def decode(data: bytes) -> dict[str, Trial]:
    return {name: Trial(tuple(map(_run, tries))) for name, tries in json.loads(zlib.decompress(data)).items()}


def _plain(run: CheckRun) -> dict[str, Any]:
    return {
        "ending": run.result.ending,
        "exit_code": run.result.exit_code,
        "seconds": run.result.seconds,
        "tests": None if run.tests is None else dict(run.tests),
        "files": dict(run.files),
        "complete": run.complete,
        "counts": run.counts.model_dump() if run.counts else None,
        "unloaded": sorted(run.unloaded),
    }


def _run(kept: dict[str, Any]) -> CheckRun:
    result = CommandResult(kept["ending"], kept["exit_code"], b"", b"", 0, "", kept["seconds"])
    counts = Counts(**kept["counts"]) if kept["counts"] else None
    return CheckRun(result, "", kept["tests"], kept["files"], kept["complete"], counts, frozenset(kept["unloaded"]))
