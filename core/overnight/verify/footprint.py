"""Which of a change's files are tests, and which decide how tests run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from overnight.text import from_document
from overnight.verify import harness
from overnight.verify.receipt import Flag
from overnight.workspace.mirror import Change, Mirror

_TEST_PATH = re.compile(
    r"""(?:^|/)(?:tests?|spec|__tests__|__mocks__|__snapshots__|testdata|e2e)/
    | (?:^|/)(?:conftest\.py|tests?\.\w+|test[_-][^/]*\.\w+)$
    | [._-]tests?\.\w+$ | [._-]spec\.(?:[cm]?[jt]sx?|rb)$ | (?-i:Tests?\.(?:java|kt|cs))$""",
    re.VERBOSE | re.IGNORECASE,
)
_CODE = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|rb|sh|c|cc|cpp|cs|php)$")
_EARLY_EXIT = re.compile(
    r"""(?m)^\+(?:[^#\n]*\bos\._exit\(0\)
    | (?:import\ sys;\s*)?(?:sys\.exit|exit|quit|process\.exit)\(0?\) | raise\ SystemExit(?:\(0?\))?\s*$)""",
    re.VERBOSE,
)
_ANY_EXIT = re.compile(r"(?m)^\+[^#\n]*\b(?:(?:sys|process)\.exit\(0?\)|raise SystemExit(?:\(0?\))?$)")
_PATCHED_ASSERTION = re.compile(
    r"""(?m)^\+.*\b(?:TestCase\.(?:assert\w*|fail\w*|run)
    | assert(?:/strict)?(?:['"]\))?(?:\.strict)?\.(?:ok|\w*[eE]qual|match|throws|rejects))\s*=[^=]""",
    re.VERBOSE,
)
_MOST_FILES_SEARCHED = 2000


@dataclass(frozen=True)
class Footprint:
    tests: Sequence[Change]
    """Tests, their data, and files that only configure them."""
    source: Sequence[Change]

    @classmethod
    def of(cls, changes: Sequence[Change], commands: Sequence[str], known_tests: set[str]) -> "Footprint":
        def is_test(path: str) -> bool:
            # Rust's unit tests and doctests are reported in source files, which cannot be swapped.
            named_by_runner = path in known_tests and "test" in PurePosixPath(path).name.lower()
            return bool(_TEST_PATH.search(path)) or named_by_runner or harness.is_dedicated(path, commands)

        return cls(
            tests=[change for change in changes if is_test(change.path)],
            source=[change for change in changes if not is_test(change.path)],
        )

    @property
    def tests_edited(self) -> bool:
        return any(change.kind != "added" for change in self.tests)


async def read_flags(
    mirror: Mirror, base: str, head: str, footprint: Footprint, commands: Sequence[str], named: Sequence[bool]
) -> list[Flag]:
    """What the diff alone shows. `named`: for each check, whether it names its tests, which shows more, and better."""
    flags = []
    for change in (*footprint.tests, *footprint.source):
        if await alters_harness(mirror, base, head, change.path, commands):
            flags.append(Flag(code="harness_altered", message="This changes how tests run.", path=change.path))
    edited = [change.path for change in (*footprint.tests, *footprint.source) if change.kind == "modified"]
    for path in list(filter(_CODE.search, edited))[:_MOST_FILES_SEARCHED]:
        diff = await mirror.diff(base, head, [path])
        if _PATCHED_ASSERTION.search(diff):
            flags.append(Flag(code="harness_altered", message="This replaces a part of the test runner.", path=path))
        elif not all(named) and (
            _EARLY_EXIT.search(diff) or (not any(named) and await _first_exit(mirror, base, path, diff))
        ):
            message = "This adds an exit with status 0, and no test report shows that the tests still ran."
            flags.append(Flag(code="harness_altered", message=message, path=path))
    if not any(named):
        deleted = [change.path for change in footprint.tests if change.kind == "deleted" and _CODE.search(change.path)]
        flags += [Flag(code="tests_removed", message="A test file was deleted.", path=path) for path in deleted]
    return flags


async def alters_harness(mirror: Mirror, base: str, head: str, path: str, commands: Sequence[str]) -> bool:
    if not (describe := harness.describer(path, commands)):
        return False
    return describe(await mirror.read(base, path)) != describe(await mirror.read(head, path))


async def _first_exit(mirror: Mirror, base: str, path: str, diff: str) -> bool:
    """Whether a file that is no program gains an exit. In a program, one more is ordinary."""
    before = from_document(await mirror.read(base, path) or b"")
    return bool(_ANY_EXIT.search(diff)) and not re.search(
        r"__main__|require\.main|argv|exit\(", before + diff.replace("exit(", "")
    )
