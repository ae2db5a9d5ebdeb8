"""Judging a model's rewrite of a file. It must be the sketch's parts with the file's own lines between them.

So all that is taken from the model is where each part goes, and which lines it replaces.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

from overnight.agent.editing.lines import indent_of
from overnight.agent.editing.replacing import EditError
from overnight.agent.editing.sketches import MOST_REMOVED, Code, SketchPart, shared_start, stand_in
from overnight.agent.editing.splicing import Splice

_MOST_LINES_COMPARED = 200_000
_NEAR = 30
_ALIKE = 0.6
_NAME = re.compile(r"[^\W\d]\w*")
_DEFINED = re.compile(r"\b(?:def|class|function|fn|func(?: \([^)]{0,200}\))?|struct|impl|interface|module) +(\w+)")


class RewriteError(EditError):
    """The message completes "Its rewrite…"."""

    def __init__(self, reason: str) -> None:
        super().__init__("bad_rewrite", reason)


@dataclass(frozen=True)
class _Kept:
    """Lines that both have, counted in lines that are not blank."""

    in_file: int
    in_result: int
    size: int


def vet(file: Code, parts: Sequence[SketchPart], result: Code) -> list[Splice]:
    """Raises unless the rewrite makes the sketch's changes and no others."""
    runs = _Reader(file, result).runs(parts)
    # A passage that the model only indented, as for a new block around it, is the model's to write.
    same = [run for run in runs if run.size and file.keys[run.in_file] == result.keys[run.in_result]]
    edges = [(file.rows[r.in_file], result.rows[r.in_result]) for r in same]
    ends = [(file.rows[r.in_file + r.size - 1] + 1, result.rows[r.in_result + r.size - 1] + 1) for r in same]
    before, after = [_outer(file, result, 0), *ends], [*edges, _outer(file, result, -1)]
    return [
        Splice(start, end, result.lines[first:last])
        for (start, first), (end, last) in zip(before, after, strict=True)
        if start < end or first < last
    ]


def _outer(file: Code, result: Code, side: int) -> tuple[int, int]:
    """The file keeps its own blank lines at both ends."""
    return file.rows[side] - side if file.rows else 0, result.rows[side] - side


class _Reader:
    def __init__(self, file: Code, result: Code) -> None:
        self._file, self._result = file.keys, result.keys
        self._plain_file, self._plain_result = _plain(file.keys), _plain(result.keys)
        self._uses = Counter(name for key in file.keys for name in set(_NAME.findall(key)))
        self._compared = 0

    def runs(self, parts: Sequence[SketchPart]) -> list[_Kept]:
        """The kept lines before, between and after the parts."""
        spots = [self._spots(part) for part in parts]
        if not all(spots):
            raise RewriteError("leaves out some of the sketch")
        opening = shared_start(self._file, self._result)
        paths = {(at, at): [_Kept(0, 0, at)] for at in spots[0] if at <= opening}
        for part, following in zip(parts, [*spots[1:], None], strict=True):
            paths = {
                (run.in_file + run.size, run.in_result + run.size): [*path, run]
                for (start, at), path in paths.items()
                for run in self._runs_after(part, start, at + len(part.code.keys), following)
            }
        if not paths:
            raise RewriteError("drops or changes code that the sketch did not touch")
        return next(iter(paths.values()))

    def _count(self, lines: int) -> None:
        self._compared += lines
        if self._compared > _MOST_LINES_COMPARED:
            raise RewriteError("cannot be checked, because so many lines are alike")

    def _spots(self, part: SketchPart) -> list[int]:
        keys, result = _plain(part.code.keys), self._plain_result
        found = [at for at, key in enumerate(result) if key == keys[0] and result[at : at + len(keys)] == keys]
        self._count(len(found) * len(keys))
        return [at for at in found if _is_shifted(part.code.keys, self._result[at : at + len(keys)])]

    def _runs_after(self, part: SketchPart, start: int, at: int, following: list[int] | None) -> Iterator[_Kept]:
        """Each way to go on from a part whose passage begins at `start`, and that ends at `at` in the result."""
        file, result = self._plain_file, self._plain_result
        written = self._result[at - len(part.code.keys) : at]
        last = min(start + len(written) + MOST_REMOVED, len(file))
        for size in (spot - at for spot in following or [len(result)] if spot >= at):
            for end in range(start, last + 1) if following else [len(file) - size]:
                if not start <= end <= last or (size and file[end : end + 1] != result[at : at + 1]):
                    continue
                self._count(size + len(written))
                ours, theirs = self._file[end : end + size], self._result[at : at + size]
                is_kept = ours == theirs or (bool(following) and _follows_marker(ours, theirs, part.next_marker))
                old = self._file[start:end]
                if is_kept and _is_fitted(part, written, old) and self._replaces(written, old, part.next_marker):
                    yield _Kept(end, at, size)

    def _replaces(self, new: list[str], old: list[str], next_marker: str | None) -> bool:
        """Whether the part accounts for every line of the passage: by quoting around it, or by being its new form."""
        blocks = _shared(old, new)
        if not blocks:
            # Nothing pins it, so `import json` must not be taken for a new form of `import os`.
            return self._are_superseded(old, new, next_marker) and _keeps_names(old, new)
        if stand_in(old, new):
            return False
        (first_old, first_new, _), (last_old, last_new, size) = blocks[0], blocks[-1]
        old_tail, new_tail = old[last_old + size :], new[last_new + size :]
        if _reaches_too_far(old, new) or _reaches_too_far(old[::-1], new[::-1]):
            return False
        if not self._are_superseded(old[:first_old], new[:first_new]):
            return False
        return self._are_superseded(old_tail, new_tail, next_marker) or _is_new_body(
            new, new_tail, old_tail, next_marker
        )

    def _are_superseded(self, old: list[str], new: list[str], next_marker: str | None = None) -> bool:
        """Each line is like a new one of its own, or inside a block whose first line is and that ends in the part."""
        unused, depth = list(new), None
        for line, following in pairwise([*old, ""]):
            if depth is not None and _depth(line) > depth:
                continue
            opens = _depth(following) > _depth(line)
            likeness = {other: self._likeness(line, other, by_names=opens) for other in unused[:_NEAR]}
            self._count(len(likeness))
            best = max(likeness, key=likeness.__getitem__, default=None)
            if best is None or likeness[best] < _ALIKE:
                return False
            unused.remove(best)
            goes_on = _depth(f"{next_marker or ''}#") > _depth(best) and all(
                _depth(later) > _depth(best) for later in new[new.index(best) + 1 :]
            )
            depth = _depth(line) if opens and not goes_on else None
        return True

    def _likeness(self, old: str, new: str, *, by_names: bool) -> float:
        """Two functions' first lines have most characters in common, so a block is known by its rare names."""
        if by_names and _DEFINED.findall(old)[:1] != _DEFINED.findall(new)[:1]:
            return 0
        weights = {name: 1 / self._uses[name] for name in _NAME.findall(old)}
        if by_names and weights:
            return sum(weights.get(name, 0) for name in set(_NAME.findall(new))) / sum(weights.values())
        return SequenceMatcher(None, old.strip()[:200], new.strip()[:200], autojunk=False).ratio()


def _shared(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    return list(SequenceMatcher(None, _plain(old), _plain(new)).get_matching_blocks()[:-1])


def _keeps_names(old: list[str], new: list[str]) -> bool:
    """Whether most names in each of the passage's outermost lines are still there."""
    kept, outer = set(_NAME.findall("\n".join(new))), min(map(_depth, old), default=0)
    names = (set(_NAME.findall(line)) for line in old if _depth(line) == outer)
    return all(2 * len(each & kept) > len(each) for each in names if each)


def _reaches_too_far(old: list[str], new: list[str]) -> bool:
    """Whether a shorter passage explains the part as well, as when it ends in a brace and so does the next function."""
    earlier = [end for end in range(1, len(old)) if old[end - 1] == old[-1] == new[-1]]
    wanted = Counter(_plain(new))
    return bool(earlier) and wanted & Counter(_plain(old[: earlier[-1]])) == wanted & Counter(_plain(old))


def _is_new_body(new: list[str], new_tail: list[str], old_tail: list[str], next_marker: str | None) -> bool:
    """Whether the part writes a block out anew, to its end, and the lines that go are about as many of that block's."""
    outer = min(map(_depth, new))
    if not new_tail or len(old_tail) > 2 * len(new_tail) or _depth(f"{next_marker or ''}#") > outer:
        return False
    return min(map(_depth, old_tail)) >= min(map(_depth, new_tail)) > outer


def _follows_marker(ours: list[str], theirs: list[str], marker: str | None) -> bool:
    """Whether the lines were moved to the marker's depth, as into a new block."""
    return _is_shifted(ours, theirs) and _depth(ours[0]) != _depth(theirs[0]) == _depth(f"{marker or ''}#")


def _is_fitted(part: SketchPart, written: list[str], old: list[str]) -> bool:
    """A part may be moved to another depth only if that is where the file has its lines."""
    return written == part.code.keys or len({*written} & {*old}) > len({*part.code.keys} & {*old})


def _is_shifted(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    shifts = {_depth(one) - _depth(other) for one, other in zip(ours, theirs, strict=False)}
    return _plain(ours) == _plain(theirs) and len(shifts) == 1


def _plain(keys: Sequence[str]) -> list[str]:
    return [key.lstrip() for key in keys]


def _depth(line: str) -> int:
    return len(indent_of(line).expandtabs(4))
