"""pytest and unittest: loading their hook, and reading their totals where it was not loaded."""

import re
import shlex
from collections import Counter

from overnight.verify.receipt import Counts
from overnight.verify.runners.findings import Findings

_LAUNCHER = re.compile(
    r"(?<![\w./-])(?:[\w./-]*/)?(?:python[\d.]*|pytest|py\.test|coverage|uv|poetry|pdm|pipenv|hatch|make)(?![\w./-])"
)
_PYTEST = re.compile(
    r"^(?:=+ )?(no tests ran|\d{1,9} [a-z ]+(?:, \d{1,9} [a-z ]+)*) in [\d.]+s(?: \([\d:]+\))?(?: =+)?$", re.MULTILINE
)
_UNITTEST = re.compile(r"^Ran (\d{1,9}) tests? in [\d.]+s\n\n(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$", re.MULTILINE)


def prelude(folder: str, command: str) -> list[str]:
    hooked = f'PYTHONPATH="{folder}${{PYTHONPATH:+:$PYTHONPATH}}"'
    steps = [f"export {hooked}"]
    if "PYTHONPATH" in command:
        # A shell function runs after the command's own assignment, so it can put the hook back.
        launchers = sorted(set(_LAUNCHER.findall(command)))
        steps += [f'function {name} {{ {hooked} command {shlex.quote(name)} "$@"; }}' for name in launchers]
    return steps


def after_last_summary(text: str) -> str:
    """A hooked run's output escapes its marks through a pipe such as `| tail`, but still ends with its summary."""
    return text[max((match.end() for form in (_PYTEST, _UNITTEST) for match in form.finditer(text)), default=0) :]


def read(text: str, found: Findings) -> None:
    for summary in _PYTEST.findall(text):
        n = Counter({word: int(number) for number, word in re.findall(r"(\d+) ([a-z ]+)", summary)})
        counts = Counts(
            passed=n["passed"] + n["xpassed"],
            failed=n["failed"] + n["error"] + n["errors"],
            skipped=n["skipped"] + n["xfailed"],
        )
        if counts != Counts() or summary == "no tests ran" or n["deselected"]:
            found.totals.append(counts)
    for total, details in _UNITTEST.findall(text):
        n = Counter({word: int(number) for word, number in re.findall(r"([a-z][a-z ]{0,30})=(\d{1,9})", details)})
        failed = n["failures"] + n["errors"] + n["unexpected successes"]
        skipped = n["skipped"] + n["expected failures"]
        found.totals.append(Counts(passed=max(0, int(total) - failed - skipped), failed=failed, skipped=skipped))
