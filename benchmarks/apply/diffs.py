"""Real changes, taken from consecutive releases, and sketches of them."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from pathlib import Path

from overnight.agent.editing.decoding import Document, decode
from overnight.agent.editing.sketches import Code

MARKERS = {".py": "# {}", ".toml": "# {}", ".md": "<!-- {} -->", ".rst": "{}"} | dict.fromkeys(
    (".js", ".ts", ".c", ".h"), "// {}"
)
LARGEST = 200_000
_BUILT = {"dist", "node_modules", "_vendor"}


@dataclass(frozen=True)
class Change:
    path: Path
    before: Document
    after: list[str]
    hunks: list[tuple[int, int, int, int]]
    """The rows that go, and the rows of `after` that come."""

    @property
    def lines(self) -> Sequence[str]:
        return Code.of(self.before.text).lines

    def alone(self) -> Iterator["Change"]:
        """Each group of nearby hunks as a change of its own, which is the size of most edits."""
        lines, groups = self.lines, [[self.hunks[0]]]
        for earlier, hunk in pairwise(self.hunks):
            groups += [[]] * (hunk[0] - earlier[1] > 6)
            groups[-1].append(hunk)
        for group in groups:
            (start, _, first, _), (_, end, _, last) = group[0], group[-1]
            moved = [(a, b, c + start - first, d + start - first) for a, b, c, d in group]
            yield Change(self.path, self.before, [*lines[:start], *self.after[first:last], *lines[end:]], moved)


def changes(releases: Path) -> Iterator[Change]:
    """`releases` holds folders named PACKAGE-VERSION."""
    folders = sorted((each for each in releases.iterdir() if each.is_dir()), key=_package_and_version)
    for _, versions in groupby(folders, key=lambda folder: _package_and_version(folder)[0]):
        for old, new in pairwise(versions):
            for path in sorted(path.relative_to(old) for path in old.rglob("*") if path.suffix in MARKERS):
                pair = (old / path, new / path)
                if not _BUILT & set(path.parts) and all(p.is_file() and 0 < p.stat().st_size < LARGEST for p in pair):
                    yield from _change(old.name / path, *(decode(each.read_bytes()) for each in pair))


def sketch(change: Change, context: Callable[[], int], *, count_blank: bool = True) -> str:
    """The new lines of each hunk, with `context()` unchanged ones on each side and markers for the rest."""
    after, shown = change.after, set()
    for _, _, first, last in change.hunks:
        shown.update(range(first, last))
        for side in (range(first - 1, -1, -1), range(last, len(after))):
            shown |= _beside(after, side, context(), count_blank)
            # A removal without a line on each side would not be in the sketch at all.
            shown |= _beside(after, side, int(not "".join(after[first:last]).strip()), count_blank=False)
    marker, lines = MARKERS[change.path.suffix].format("... existing code ..."), []
    for is_shown, rows in groupby(range(len(after)), key=shown.__contains__):
        lines += [after[row] for row in rows] if is_shown else [marker]
    return "\n".join(lines) + "\n"


def ragged(seed: str, least: int) -> Callable[[], int]:
    chance = random.Random(seed)
    return lambda: chance.randint(least, 3)


def _beside(lines: Sequence[str], rows: range, wanted: int, count_blank: bool) -> set[int]:
    taken = set()
    for row in rows:
        if not wanted:
            break
        taken.add(row)
        wanted -= count_blank or bool(lines[row].strip())
    return taken


def _change(path: Path, before: Document, after: Document) -> Iterator[Change]:
    if before.text != after.text:
        old, new = Code.of(before.text).lines, list(Code.of(after.text).lines)
        if hunks := [rows for tag, *rows in SequenceMatcher(None, old, new).get_opcodes() if tag != "equal"]:
            yield Change(path, before, new, list(map(tuple, hunks)))


def _package_and_version(folder: Path) -> tuple[str, list[int]]:
    package, _, version = folder.name.rpartition("-")
    return package, [int(number) for number in re.findall(r"\d+", version)]
