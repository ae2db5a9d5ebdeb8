"""Reading each built-in analyser's report, without what is not worth mending. One may raise `UnreadableError`."""

import json
import re
import time
from collections.abc import Callable
from functools import wraps

from overnight.sweeps import sarif
from overnight.sweeps.types import SECRET, Spot, UnreadableError

Reader = Callable[[str], list[Spot]]

OLD_DAYS = 180
TESTS = re.compile(r"(?:^|/)(?:tests?|__tests__|spec|fixtures|examples?|docs?)/|(?:^|/|[._-])(?:conf)?tests?[._-]")
_SEVERITIES = {"critical": 2.5, "high": 2, "moderate": 1, "low": 0.5}
_GUESSES = ("Secret Keyword", "Basic Auth Credentials")


def _strict(read: Reader) -> Reader:
    @wraps(read)
    def reader(text: str) -> list[Spot]:
        try:
            return read(text)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise UnreadableError("it does not have the analyser's usual form") from None

    return reader


def lint(text: str) -> list[Spot]:
    """A package's `__init__.py` imports names for others to use."""
    spots = [each for each in sarif.read(text) if each.rule != "invalid-syntax" and each.rule != "finding"]
    return [each for each in spots if not (each.rule == "F401" and re.search(r"(__init__|compat)\.py$", each.path))]


def outside_tests(text: str) -> list[Spot]:
    return [each for each in lint(text) if not all(map(TESTS.search, each.paths))]


def complexity(text: str) -> list[Spot]:
    spots = []
    for each in outside_tests(text):
        if score := re.search(r"(?:\(|complexity of )(\d{1,9})", each.message):
            name = "".join(re.findall(r"`([^`]+)`", each.message)[:1])
            spots.append(each.model_copy(update={"weight": min(int(score[1]) / 15, 3), "name": name}))
    return spots


def dead_code(text: str) -> list[Spot]:
    """Only what is certainly unreachable, or private: others may call a public name."""
    pattern = r"(?m)^(.+?):(\d{1,9}): (unused (?:function|method|class) '_(?!_)\w*'|unreachable .{0,200}?) \(\d+% conf"
    return [
        Spot(rule=words.split()[0], message=words, path=path, line=int(line))
        for path, line, words in re.findall(pattern, text)
        if not TESTS.search(path)
    ]


@_strict
def secrets(text: str) -> list[Spot]:
    """`key` holds the analyser's digest of the secret, which must not be stored."""
    return [
        Spot(rule=SECRET, message=each["type"], path=path, line=each["line_number"], key=each["hashed_secret"])
        for path, found in json.loads(text)["results"].items()
        for each in found
        if not (each["type"] in _GUESSES and TESTS.search(path))
    ]


def todos(text: str) -> list[Spot]:
    """From `git blame --line-porcelain`, with a line `path PATH` before each entry."""
    pattern = r"(?m)^path (.+)\n[0-9a-f]+ \d+ (\d{1,9})\b(?:.*\n){1,4}?author-time (\d{1,18})\n(?:.*\n){0,20}?\t(.*)"
    spots = []
    for path, line, written, code in re.findall(pattern, text):
        if (days := (time.time() - int(written)) / 86400) >= OLD_DAYS and (note := re.search("(TODO|FIXME).*", code)):
            spots.append(Spot(rule="todo", message=note[0], path=path, line=int(line), weight=min(days / 365, 2)))
    return spots


@_strict
def pip_audit(text: str) -> list[Spot]:
    """One line of JSON for each file, after a line with its path."""
    lines, spots = list(filter(None, text.splitlines())), []
    for path, report in zip(lines[::2], lines[1::2], strict=True):
        for package in json.loads(report)["dependencies"]:
            if mended := [each for each in package.get("vulns", ()) if each["fix_versions"]]:
                ids = sorted({each["id"] for each in mended})
                fixes = ", ".join(dict.fromkeys(each["fix_versions"][-1] for each in mended))
                pin = f"{package['name']} {package['version']}"
                message = f"{pin} has {', '.join(ids)}, fixed in {fixes}"
                spots.append(Spot(rule="advisory", message=message, path=path, key=pin))
    return spots


@_strict
def npm_audit(text: str) -> list[Spot]:
    spots = []
    for name, package in json.loads(text)["vulnerabilities"].items():
        # The other entries name a dependency, which has an entry of its own.
        own = sorted((each for each in package["via"] if isinstance(each, dict)), key=lambda each: each["source"])
        if own and package["fixAvailable"]:
            spots.append(
                Spot(
                    rule="advisory",
                    message=f"{name} {package['range']} has: {'; '.join(dict.fromkeys(each['title'] for each in own))}",
                    path="package-lock.json",
                    others=["package.json"],
                    weight=_SEVERITIES.get(package["severity"], 0.5),
                    key=name,
                )
            )
    return spots
