"""Secrets that a repository holds. Only where they are is recorded, to hide them wherever they turn up."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

from overnight.sweeps.laboratory import lines_of
from overnight.sweeps.types import Spot
from overnight.text import enclosed
from overnight.workspace.mirror import Mirror

MAX_SECRETS = 500
_CANDIDATES = (
    r"""(?<=["'`])[^"'`]+(?=["'`])""",
    r"[\w/+.~-]+=*",
    r"(?<=[=:])\s*(\S(?:.*[^\s;,])?)",
    r"(?<=:)[^:@/]+(?=@)",
)
_KEY_START, _KEY_END = "-----BEGIN", re.compile(r"-----END.{0,100}?-----")
_LONGEST_KEY = 20_000
_LONGEST_LINE = 20_000


async def locate(mirror: Mirror, commit: str, spots: Sequence[Spot]) -> list[list[Any]]:
    """Each as a path and two offsets in its text."""
    places = []
    for spot in spots:
        lines = await lines_of(mirror, commit, spot.path)
        start, line = sum(len(each) + 1 for each in lines[: spot.line - 1]), "".join(lines[spot.line - 1 : spot.line])
        if _KEY_START in line and (key := _key("\n".join(lines), start)):
            places.append([spot.path, *key])
        else:
            places += [[spot.path, start + first, start + last] for first, last in _spans(line, spot.key)]
    return places


async def values(mirror: Mirror, commit: str, places: Sequence[Sequence[Any]]) -> dict[str, str]:
    """By a name for each, as a `Redactor` takes them."""
    texts = {path: "\n".join(await lines_of(mirror, commit, path)) for path in {place[0] for place in places}}
    return {f"COMMITTED_{number}": texts[path][start:end] for number, (path, start, end) in enumerate(places, 1)}


def _key(text: str, start: int) -> tuple[int, int] | None:
    return next(enclosed(text, _KEY_START, _KEY_END, _LONGEST_KEY, start), None)


def _spans(line: str, digest: str) -> list[tuple[int, int]]:
    """The analyser gives a digest in place of a column. Where that is of only a part, every long word counts."""
    found = [each for pattern in _CANDIDATES for each in re.finditer(pattern, line[:_LONGEST_LINE])]
    spans = [each.span(each.lastindex or 0) for each in found]
    exact = [(a, b) for a, b in spans if hashlib.sha1(line[a:b].encode(), usedforsecurity=False).hexdigest() == digest]
    return exact[:1] or [each.span() for each in re.finditer(r"[\w/+.~-]{16,}=*", line)][:20] or [(0, len(line))]
