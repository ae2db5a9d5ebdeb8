"""JUnit XML that the command wrote in the workspace, as Maven and Gradle do."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from defusedxml import ElementTree  # type: ignore[import-untyped]

from overnight.sandbox.types import FileError, Sandbox
from overnight.verify.runners.findings import Findings, Namesakes
from overnight.verify.runners.types import Outcome

MAX_REPORTS = 5000
MAX_BYTES = 64 * 1024 * 1024
MAX_ELEMENTS = 1_000_000
MAX_DEPTH = 100

_MARKS: dict[str, Outcome] = {"skipped": "skipped", "failure": "failed", "error": "failed"}
_SEARCH_SECONDS = 120
# By content, since a report that is only touched, copied or unpacked is new by its dates.
_SEARCH = r"""
find . \( -name .git -o -name node_modules -o -name site-packages \) -prune -o -type f -name '*.xml' -print0 |
    xargs -0r grep -lZE -m1 '<testsuites?([ >/]|$)' | xargs -0r sha256sum -z
"""
_COMMITTED = "git -c core.fsmonitor= ls-files -z --recurse-submodules '*.xml' | sed -z 's|^|committed  ./|'"
_JVM = re.compile(r"/(?:surefire-reports|failsafe-reports|build/test-results/[^/]+)/TEST-[^/]+$")


async def survey(sandbox: Sandbox) -> dict[str, str]:
    """The digest of each report, by path."""
    return {path: digest for digest, path in await _list(sandbox, _SEARCH)}


async def fetch(sandbox: Sandbox, before: Mapping[str, str]) -> dict[str, bytes | None]:
    """The reports written since `before`. None stands for those past the limits."""
    old = set(before.values())
    new = {path for path, digest in (await survey(sandbox)).items() if digest not in old}
    if new:
        new -= {path for _, path in await _list(sandbox, _COMMITTED)}
    reports: dict[str, bytes | None] = dict.fromkeys(sorted(new))
    room = MAX_BYTES
    for path in list(reports)[:MAX_REPORTS]:
        try:
            reports[path] = data = await sandbox.read_file(path, limit=room)
        except FileError:
            break
        room -= len(data)
    return reports


async def _list(sandbox: Sandbox, script: str) -> list[tuple[str, str]]:
    result = await sandbox.run(f"exec 2>/dev/null\n{script}", timeout=_SEARCH_SECONDS, keep=1024 * 1024)
    entries = ((result.head + result.tail).decode(errors="replace")).split("\0")
    return [(label, path) for label, _, path in (entry.partition("  ") for entry in entries) if path]


def read(reports: Mapping[str, bytes | None], found: Findings) -> None:
    """Call this last. Where another reader named tests, a report is likely to repeat them, unless it is a JVM's."""
    if found.named:
        reports = {path: data for path, data in reports.items() if _JVM.search(path)}
    elif reports and not any(map(_JVM.search, reports)):
        found.totals.clear()
    ids = Namesakes()
    for data in reports.values():
        parser = ElementTree.XMLParser(target=(report := _Report()))
        try:
            parser.feed(data or b"")
            parser.close()
        except (ElementTree.ParseError, ValueError, LookupError):
            found.complete = False
            continue
        if report.root in ("testsuite", "testsuites"):
            found.named = True
            for case in report.cases:
                found.add(ids.id(case.name), case.outcome, case.file)


@dataclass(slots=True)
class _Case:
    name: str
    file: str
    outcome: Outcome = "passed"


class _Report:
    """Takes the parser's events. A tree would need thirty times the report's size."""

    def __init__(self) -> None:
        self.root = ""
        self.cases: list[_Case] = []
        self._open: list[_Case | None] = []
        self._elements = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.root, self._elements, case = self.root or tag, self._elements + 1, None
        if len(self._open) >= MAX_DEPTH or self._elements > MAX_ELEMENTS:
            raise ValueError("too large")
        if tag == "testcase":
            name = ".".join(filter(None, (attributes.get("classname"), attributes.get("name")))) or "unnamed"
            self.cases.append(case := _Case(name, attributes.get("file", "")))
        elif self._open and (parent := self._open[-1]) and parent.outcome != "failed":
            parent.outcome = _MARKS.get(tag, parent.outcome)
        self._open.append(case)

    def end(self, tag: str) -> None:
        self._open.pop()

    def close(self) -> None:
        pass
