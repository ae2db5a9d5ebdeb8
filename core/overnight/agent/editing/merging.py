"""Merging a sketch without a model, when it can be read in only one way.

A part replaces the passage from where its first lines are to where its last lines are. If it has three unchanged lines
at each end, the true place is among those considered, so the merge is right or refused. Models often quote fewer, and
the checks here refuse the ways in which that has been seen to mislead.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from overnight.agent.editing.replacing import EditError
from overnight.agent.editing.sketches import (
    MOST_REMOVED,
    Code,
    SketchPart,
    has_dots,
    looks_like_marker,
    shared_start,
    stand_in,
)
from overnight.agent.editing.splicing import Splice
from overnight.text import headline

CONTEXT = 3
_MOST_LINES_COMPARED = 100_000
_MOST_ALIKE = 5000


class UnclearError(EditError):
    """A reader who understands the code might still place it."""

    def __init__(self, part: SketchPart, reason: str) -> None:
        super().__init__("unclear", f"The part that starts with `{headline(part.code.keys[0], 80)}` {reason}.")


@dataclass
class _Places:
    """Where a part may start and end, counted in lines that are not blank. An end is one past the last line."""

    part: SketchPart
    starts: list[int]
    ends: list[int]


def merge(file: Code, parts: Sequence[SketchPart]) -> list[Splice]:
    where = defaultdict(list)
    for index, key in enumerate(file.keys):
        where[key].append(index)
    places = [_places(file.keys, where, part) for part in parts]
    _keep_those_in_order(places)
    known = {key.strip() for key in where}
    splices = []
    for number, each in enumerate(places):
        part, start, end = each.part, each.starts[0], each.ends[0]
        if len(each.starts) > 1 or len(each.ends) > 1:
            edge, rows = ("start", each.starts) if len(each.starts) > 1 else ("end", [end - 1 for end in each.ends])
            raise UnclearError(part, f"could {edge} at line {file.rows[rows[0]] + 1} or {file.rows[rows[1]] + 1}")
        floor = places[number - 1].ends[0] if number else 0
        ceiling = places[number + 1].starts[0] if number + 1 < len(places) else len(file.keys)
        _check_removal(part, file.keys[start:end], known)
        for check in (_check_edges, _check_rivals, _check_twins):
            check(part, file.keys, where, range(start, end), range(floor, ceiling))
        splices.append(Splice(file.rows[start], file.rows[end - 1] + 1, part.code.trimmed))
    return splices


def _places(file: list[str], where: dict[str, list[int]], part: SketchPart) -> _Places:
    keys = part.code.keys
    if max(len(where.get(key, ())) for key in (keys[0], keys[-1])) > _MOST_ALIKE:
        raise UnclearError(part, f"starts or ends with a line that the file has over {_MOST_ALIKE:,} times")
    # Without a marker, lines are missing on purpose or by oversight, unless the part reaches the file's edge.
    if not part.after_marker:
        if not file or not _has_edge(keys, file):
            raise UnclearError(part, "has no marker before it, and lacks the file's first lines")
        starts = [0]
    else:
        starts = _best({at: shared_start(keys, file[at : at + CONTEXT]) for at in where.get(keys[0], ())})
    backwards = keys[::-1]
    if part.next_marker is None:
        if not file or not _has_edge(backwards, file[::-1]):
            raise UnclearError(part, "has no marker after it, and lacks the file's last lines")
        ends = [len(file)]
    else:
        tails = {at + 1: file[max(at + 1 - CONTEXT, 0) : at + 1][::-1] for at in where.get(keys[-1], ())}
        ends = _best({end: shared_start(backwards, tail) for end, tail in tails.items()})
    if not starts or not ends:
        raise UnclearError(part, f"does not {'end' if starts else 'start'} with a line of the file")
    return _Places(part, starts, ends)


def _has_edge(keys: list[str], file: list[str]) -> bool:
    """Whether the part has the file's first line, and is not as likely a later passage that lacks its marker."""
    own = shared_start(keys, file[:CONTEXT])
    later = (shared_start(keys, file[at : at + CONTEXT]) for at in range(1, len(file)) if file[at] == keys[0])
    return file[0] in keys and max(later, default=-1) < max(own, 1)


def _best(matched: dict[int, int]) -> list[int]:
    most = max(matched.values(), default=0)
    return [place for place, lines in matched.items() if lines == most]


def _keep_those_in_order(places: Sequence[_Places]) -> None:
    floor = 0
    for each in places:
        each.starts = [start for start in each.starts if start >= floor]
        each.ends = [end for end in each.ends if each.starts and end > each.starts[0]]
        if not each.ends:
            raise UnclearError(each.part, "has its lines in another order than the file")
        floor = each.ends[0]
    ceiling = places[-1].ends[-1]
    for each in reversed(places):
        each.ends = [end for end in each.ends if end <= ceiling]
        each.starts = [start for start in each.starts if start < each.ends[-1]]
        ceiling = each.starts[-1]


def _check_removal(part: SketchPart, passage: list[str], known: set[str]) -> None:
    keys = part.code.keys
    if len(passage) - len(keys) > MOST_REMOVED:
        raise UnclearError(part, f"would remove over {MOST_REMOVED} lines, as if a marker were missing")
    removes = bool(Counter(passage) - Counter(keys))
    odd = [key for key in keys if looks_like_marker(key, known) and (removes or has_dots(key))]
    if doubtful := next(iter(odd), None) or stand_in(passage, keys):
        raise UnclearError(part, f"has `{headline(doubtful, 80)}`, which may be a marker or new text")


def _check_edges(part: SketchPart, file: list[str], where: dict[str, list[int]], chosen: range, room: range) -> None:
    """What looks like a quotation may be new or moved lines that equal some of the file's."""
    keys, passage = part.code.keys, file[chosen.start : chosen.stop]
    edges = [(keys[0], shared_start(keys, passage))] if part.after_marker else []
    edges += [(keys[-1], shared_start(keys[::-1], passage[::-1]))] if part.next_marker is not None else []
    quoted, shorter = [min(lines, CONTEXT) for _, lines in edges], min(len(keys), len(passage))
    if min(quoted, default=CONTEXT) < CONTEXT or sum(quoted) > shorter:
        # Its writer is sparing, so only the outermost lines are known to be quoted, however many seem to be.
        is_pinned = all(sum(at in room for at in where[key]) == 1 and _has_weight([key]) for key, _ in edges)
        removed = (Counter(passage) - Counter(keys)).total()
        if not is_pinned or (keys != passage and sum(quoted) > shorter) or (removed > CONTEXT and 1 in quoted):
            raise UnclearError(part, "has too few unchanged lines at its start or end")
    beside = {*file[max(chosen.start - CONTEXT, 0) : chosen.start], *file[chosen.stop : chosen.stop + CONTEXT]}
    if any(_is_telling(key, where) for key in beside.intersection(keys).difference(passage)):
        raise UnclearError(part, "repeats a line that is just outside it")


def _is_telling(key: str, where: dict[str, list[int]]) -> bool:
    return len(where[key]) == 1 and _has_weight([key])


def _check_rivals(part: SketchPart, file: list[str], where: dict[str, list[int]], chosen: range, room: range) -> None:
    """With one line quoted at each end, might it mean a passage that it changes less, or removes far less from?"""
    keys, wanted = part.code.keys, Counter(part.code.keys)

    def cost(start: int, end: int) -> tuple[int, int]:
        """The lines that would change, and those of them that would go."""
        kept = (wanted & Counter(file[start:end])).total()
        return len(keys) + end - start - 2 * kept, end - start - kept

    starts, ends = _outermost(part, len(file), where, room)
    # The outermost lines may be new, and copied from where a long removal would begin or end.
    for inner in range(1, min(CONTEXT, len(keys))) if len(chosen) - len(keys) > CONTEXT else ():
        starts += [at for at in where.get(keys[inner], ()) if at in chosen[CONTEXT:-CONTEXT]]
        ends += [at + 1 for at in where.get(keys[-1 - inner], ()) if at in chosen[CONTEXT:-CONTEXT]]
    ends.sort()
    changed, removed = cost(chosen.start, chosen.stop)
    longest = len(keys) + changed
    pairs = ((at, end) for at in starts for end in ends[bisect_right(ends, at) : bisect_right(ends, at + longest)])
    for tried, pair in enumerate(pair for pair in pairs if pair != (chosen.start, chosen.stop)):
        changes, removes = cost(*pair)
        if changes <= changed or removes + CONTEXT < removed or tried * longest > _MOST_LINES_COMPARED:
            raise UnclearError(part, "fits more than one passage")


def _check_twins(part: SketchPart, file: list[str], where: dict[str, list[int]], chosen: range, room: range) -> None:
    """A change that makes one passage like another quotes that other one best, so a fair match elsewhere counts."""
    keys, (starts, ends) = part.code.keys, _outermost(part, len(file), where, room)
    for weight, slack in ((1, CONTEXT), (2, MOST_REMOVED)):
        head, tail = keys[:weight], keys[-weight:]
        closing = [end for end in ends if file[max(end - len(tail), 0) : end] == tail and _has_weight(tail)]
        for start in (at for at in starts if file[at : at + len(head)] == head and _has_weight(head)):
            end = next(iter(closing[(place := bisect_right(closing, start)) : place + 1]), None)
            if end and end - start <= len(keys) + slack and (end <= chosen.start or start >= chosen.stop):
                raise UnclearError(part, "fits more than one passage")


def _outermost(part: SketchPart, size: int, where: dict[str, list[int]], room: range) -> tuple[list[int], list[int]]:
    """Every start and end that the part's first and last line allow."""
    first, last = part.code.keys[0], part.code.keys[-1]
    starts = [at for at in where.get(first, ()) if at in room] if part.after_marker else [0]
    return starts, [at + 1 for at in where.get(last, ()) if at in room] if part.next_marker is not None else [size]


def _has_weight(quoted: list[str]) -> bool:
    return len(quoted) > 1 or any(map(str.isalpha, "".join(quoted)))
