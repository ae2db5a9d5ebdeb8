"""`cargo test`, from the standard harness's output."""

import re
from collections import Counter
from itertools import pairwise

from overnight.verify.receipt import Counts
from overnight.verify.runners.findings import Findings, Namesakes
from overnight.verify.runners.types import Outcome

_TARGET = re.compile(
    r"^ {1,12}(?:Running (?:unittests )?(\S+) \(\S*/([^/\s]+)-[0-9a-f]{16}\)|Doc-tests (\S+))$", re.MULTILINE
)
_START = re.compile(r"^running \d+ tests?$", re.MULTILINE)
_TEST = re.compile(r"^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)(?:, .*)?$", re.MULTILINE)
_SUMMARY = re.compile(r"^test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored;", re.MULTILINE)
_STOPPED = re.compile(r"^error: test failed, to rerun pass", re.MULTILINE)
_WENT_ON = re.compile(r"^error: \d+ targets? failed:", re.MULTILINE)
_OUTCOMES: dict[str, Outcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


def read(text: str, found: Findings) -> None:
    ids = Namesakes()
    parts = _START.split(text)
    for before, output in pairwise(parts):
        source, crate, documented = (_TARGET.findall(before) or [("", "", "")])[-1]
        prefix = f"{crate} ({source}) " if crate else f"{documented} (doc) " if documented else ""
        # What follows these headings is the tests' own output.
        results = re.split(r"\n(?:failures|successes):\n", output, maxsplit=1)[0]
        # Tests finish in any order, and namesakes among documentation tests differ only by their line.
        tests = sorted((*_without_line(name), _OUTCOMES[word]) for name, word in _TEST.findall(results))
        for name, _, outcome in tests:
            found.add(ids.id(prefix + name), outcome)
        _check_totals(output, Counter(outcome for _, _, outcome in tests), found)
    # Cargo leaves the remaining targets out after one fails, and does not say whether there were any.
    if len(parts) > 1 and _STOPPED.search(text) and not _WENT_ON.search(text):
        found.complete = False


def _without_line(name: str) -> tuple[str, int]:
    line = re.search(r" ?\(line (\d{1,9})\)", name)
    return (name.replace(line[0], ""), int(line[1])) if line else (name, 0)


def _check_totals(output: str, named: Counter[Outcome], found: Findings) -> None:
    summaries = _SUMMARY.findall(output)
    if not summaries:
        found.complete = False
        return
    totals = zip(_OUTCOMES.values(), map(int, summaries[-1]), strict=True)
    unnamed = Counts(**{outcome: max(0, total - named[outcome]) for outcome, total in totals})
    if unnamed != Counts():
        found.totals.append(unnamed)
    elif not found.totals:
        found.named = True
