"""Which of today's findings are ones that are already known, wherever their code has gone."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from overnight.review.identity import AROUND
from overnight.sweeps.types import SECRET, Spot

_SAME_LINE, _SAME_FILE, _SAME_WORDS = 4, 3, 2
_MOST_TWINS = 200


def match(known: Sequence[Spot], found: Sequence[Spot], mended: Collection[int] = ()) -> dict[int, int]:
    """Pairs their indexes, one to one and the likeliest first, so that a twin elsewhere stays another finding.

    `mended`: known ones that should be gone, and so are not looked for on the strength of one line alone.
    """
    index: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for number, spot in enumerate(found):
        for handle in _handles(spot):
            index[handle].append(number)
    pairs = []
    for old, spot in enumerate(known):
        for new in {each for handle in _handles(spot) for each in index[handle][:_MOST_TWINS]}:
            if score := _likeness(spot, found[new], is_mended=old in mended):
                pairs.append((-score, abs(spot.line - found[new].line), old, new))
    paired: dict[int, int] = {}
    taken = set()
    for _, _, old, new in sorted(pairs):
        if old not in paired and new not in taken:
            paired[old] = new
            taken.add(new)
    return paired


def _handles(spot: Spot) -> list[tuple[str, ...]]:
    if spot.key:
        return [(spot.rule, "key", spot.key)]
    line, whole = _line(spot), "".join(spot.surroundings)
    return [
        (spot.rule, "path", spot.path),
        (spot.rule, "place", spot.path, line),
        *((spot.rule, "line", each) for each in {line, whole, spot.name} if each),
        *((spot.rule, "near", each) for each in _neighbours(spot)),
    ]


def _likeness(old: Spot, new: Spot, *, is_mended: bool) -> int:
    """0 if they cannot be one finding."""
    same_file, same_words = old.path == new.path, _words(old) == _words(new)
    if old.key:
        return (1 + same_file) * (not is_mended or (same_file and same_words))
    same_line = bool(_line(old)) and _line(old) == _line(new)
    shared = len(_neighbours(old) & _neighbours(new))
    same_company = shared >= max(2, len(_neighbours(old)) / 2)
    if is_mended:
        fits = same_line and same_words and (same_company or (same_file and old.surroundings == new.surroundings))
    elif old.rule == SECRET:
        # A placeholder that was dismissed must not stand for a real secret near it.
        fits = same_line
    elif old.name and old.name == new.name:
        fits = True
    else:
        fits = same_line or same_file + same_words + same_company >= 2
    return fits * (1 + _SAME_LINE * same_line + _SAME_FILE * same_file + _SAME_WORDS * same_words + shared)


def _line(spot: Spot) -> str:
    return spot.surroundings[AROUND] if spot.surroundings else ""


def _neighbours(spot: Spot) -> set[str]:
    return set(filter(None, (*spot.surroundings[:AROUND], *spot.surroundings[AROUND + 1 :])))


def _words(spot: Spot) -> str:
    """Without counts and line numbers, which drift."""
    return re.sub(r"\b\d+\b", "", spot.message)
