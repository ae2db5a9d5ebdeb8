"""Whether two findings are one, and where a finding's code has gone.

A finding is remembered by the text around its line. Line numbers and commits do not survive a rebase.
"""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from overnight.review.change import Change

AROUND = 3
NEAR = 3
_MOST_FILES = 200
_FILLER = frozenset(re.findall(r"\w+", "the a an is are of to in on for and or not with when it its that this be by"))


class Finding(Protocol):
    @property
    def path(self) -> str: ...
    @property
    def line(self) -> int: ...
    @property
    def title(self) -> str: ...


class Place(NamedTuple):
    path: str
    line: int
    is_intact: bool
    """The line itself is there, and not only its neighbours."""


def surroundings(lines: Sequence[str], line: int) -> list[str]:
    """Without indentation, which changes when code is wrapped in a block."""
    numbers = range(line - 1 - AROUND, line + AROUND)
    return [_plain(lines[number]) if 0 <= number < len(lines) else "" for number in numbers]


async def follow(change: Change, path: str, line: int, known: Sequence[str]) -> Place | None:
    """In its own file, else in one of the change's: it may have been renamed, or its code moved."""
    own = _best(await change.lines(path) or (), known, line)
    is_deleted = any(file.path == path and file.is_deleted for file in change.files)
    if own and own[1] and not is_deleted:
        return Place(path, own[2], True)
    wanted, found = set(filter(None, known)), []
    others = [file for file in change.files if file.path != path and not file.is_deleted]
    for file in others[:_MOST_FILES]:
        has_it = file.old_path == path or any(_plain(row.text) in wanted for row in file.rows if row.sign == "+")
        if has_it and (best := _best(await change.lines(file.path) or (), known, line)):
            # A line by itself, such as `return None`, may be anywhere.
            found += [(best, file.path)] if best[0] > 0 and (best[1] or not own) else []
    if found:
        (_, is_intact, number), moved = max(found)
        return Place(moved, number, is_intact)
    return Place(path, own[2], own[1]) if own else None


def likeness(one: str, other: str) -> float:
    """The share of the shorter text's words that the other has."""
    first, second = _words(one), _words(other)
    return len(first & second) / min(len(first), len(second)) if first and second else float(one == other)


def are_alike(one: Finding, other: Finding) -> bool:
    """For two accounts that were written apart. They seldom agree on the words, or on the very line."""
    distance, words = abs(one.line - other.line), likeness(one.title, other.title)
    return one.path == other.path and (
        distance == 0 or (distance <= NEAR and words >= 0.5) or (distance <= 10 * NEAR and words == 1)
    )


def _best(lines: Sequence[str], known: Sequence[str], was_at: int) -> tuple[int, bool, int] | None:
    """How many neighbours match, whether the line does, and its number."""
    plain = list(map(_plain, lines))
    indexes = {
        at - offset + AROUND for at, text in enumerate(plain) if text for offset, own in enumerate(known) if own == text
    }
    scored = []
    for index in indexes & set(range(len(plain))):
        near = set(plain[max(index - AROUND - 1, 0) : index]) | set(plain[index + 1 : index + AROUND + 2])
        neighbours = len(near & set(filter(None, (*known[:AROUND], *known[AROUND + 1 :]))))
        is_intact = plain[index] == known[AROUND] and (neighbours > 0 or plain.count(plain[index]) == 1)
        aligned = sum(
            bool(own) and own == text for own, text in zip(known, surroundings(lines, index + 1), strict=True)
        )
        if is_intact or neighbours:
            # A twin of the line elsewhere in the file must not outweigh the place where it was mended.
            scored.append(
                (neighbours + aligned + 2 * is_intact, -abs(index + 1 - was_at), neighbours, is_intact, index)
            )
    if not scored:
        return None
    _, _, neighbours, is_intact, index = max(scored)
    return neighbours, is_intact, index + 1


def _plain(line: str) -> str:
    """A digest, since a line may hold a secret."""
    words = " ".join(line.split())
    return words and hashlib.sha256(words.encode()).hexdigest()[:12]


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", text.lower()) if word not in _FILLER}
