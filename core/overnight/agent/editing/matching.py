"""Finding a model's quotation in a file, forgiving more at each stage.

A stage gives every line a key and searches the joined keys with `str.find`, which takes linear time. No key
adds or drops a visible character, so counting those leads back from a place in a key to the place in its line.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, islice

from overnight.agent.editing.lines import Lines, indent_of

MOST_MATCHES = 10_000
MOST_LISTED = 10

_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2032", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u2033", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
)
_WORD = re.compile(r"\w+")
_WORD_EDGE = re.compile(r"\b")
_VISIBLE = re.compile(r"[^\s\0]")


@dataclass(frozen=True)
class Span:
    """It has as many lines as the quotation, or one fewer when that ends a line and the file does not."""

    start: int
    end: int


@dataclass(frozen=True)
class Matches:
    spans: list[Span]
    ignored: str = ""
    """What had to be overlooked; empty for an exact match."""


def squashed(text: str) -> str:
    return "".join(text.translate(_PLAIN).split())


def _whole_words(line: str) -> str:
    """Mark the edges of words, so that a loose `x = 1` cannot match in `max = 10`. Storable text has no NUL."""
    return _WORD_EDGE.sub("\0", line)


_LOOSE_STAGES: dict[str, Callable[[str], str]] = {
    "trailing whitespace": lambda line: _whole_words(line.rstrip()),
    "indentation": lambda line: _whole_words(line.strip()),
    "spacing and the style of quotes and dashes": lambda line: squashed(_whole_words(line)),
}


def find(file: Lines, old: str, *, every: bool = False, from_line_start: bool = False) -> Matches:
    """The matches of the first stage that has any, and one more than the limit at most. Both texts are storable.

    With `every` they are the places to replace. Without it they may overlap, since any two are an ambiguity.
    """
    for ignored, spans in _stages(file, old, every, from_line_start):
        if found := list(islice(spans, 1 + (MOST_MATCHES if every else MOST_LISTED))):
            return Matches(found, ignored)
    return Matches([])


def closest(lines: Sequence[str], old: str) -> range | None:
    """The numbers of the lines that share the most words with `old`; the rarer a word, the more it counts."""
    wanted = set(_WORD.findall(old.casefold()))
    shared = [wanted.intersection(_WORD.findall(line.casefold())) for line in lines]
    frequency = Counter(word for words in shared for word in words)
    if not frequency:
        return None
    totals = list(accumulate((sum(2**32 // frequency[word] for word in words) for words in shared), initial=0))
    size = min(old.strip().count("\n") + 1, len(lines))
    best = max(range(len(lines) - size + 1), key=lambda row: totals[row + size] - totals[row])
    return range(best + 1, best + size + 1)


def _stages(file: Lines, old: str, every: bool, from_line_start: bool) -> Iterator[tuple[str, Iterator[Span]]]:
    text, quoted = file.text, Lines(old).bodies
    splits_crlf = "\r\n" in text and (old.startswith("\n") or old.endswith("\r"))
    if not from_line_start and not splits_crlf:
        yield "", (Span(at, at + len(old)) for at in _offsets(text, old, len(old) if every else 1))

    def offset(row: int, column: int) -> int:
        return file.starts[row] + column if row < len(file.starts) else len(text)

    places = _search(file.bodies, quoted, every, starts_line=from_line_start, ends_line=False)
    yield "line ends", (Span(offset(*first), offset(*last)) for first, last in places)

    # Making keys is slow on a large file, and most quotations that get this far match nowhere.
    if old.strip() and squashed(old) in squashed(text):
        for ignored, key in _LOOSE_STAGES.items():
            yield ignored, _loose_spans(file, quoted, key, every, from_line_start)


def _offsets(haystack: str, needle: str, step: int) -> Iterator[int]:
    at = haystack.find(needle)
    while at >= 0:
        yield at
        at = haystack.find(needle, at + step)


def _search(
    keys: list[str], wanted: list[str], every: bool, *, starts_line: bool, ends_line: bool
) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The row and column at which each match starts and ends. A last line counts as ended."""
    haystack = "\n" + "\n".join(keys) + "\n" * bool(keys[-1] or ends_line)
    needle = "\n".join(wanted)
    starts = list(accumulate((len(key) + 1 for key in keys), initial=1))

    def place(offset: int) -> tuple[int, int]:
        row = bisect_left(starts, offset + 1) - 1
        return row, offset - starts[row]

    for at in _offsets(haystack, "\n" * starts_line + needle + "\n" * ends_line, len(needle) if every else 1):
        start = at + starts_line
        if 0 < start < starts[-1] - 1:
            yield place(start), place(start + len(needle))


def _loose_spans(
    file: Lines, quoted: list[str], key: Callable[[str], str], every: bool, from_line_start: bool
) -> Iterator[Span]:
    keys = [key(body) for body in file.bodies]
    first, last = quoted[0], quoted[-1]
    starts_line = from_line_start or bool(first.strip() and indent_of(first))
    ends_line = bool(last.strip()) and last != last.rstrip()

    @cache
    def visible(line: str) -> list[int]:
        return [found.start() for found in _VISIBLE.finditer(line)]

    def start_column(row: int, column: int) -> int:
        if not first.strip():
            return 0 if starts_line else len(file.bodies[row])
        skipped = bisect_left(visible(keys[row]), column)
        if not skipped and (starts_line or not _lacks_only_first_indent(file.bodies[row : row + len(quoted)], quoted)):
            return 0
        return visible(file.bodies[row])[skipped]

    def end_column(row: int, column: int) -> int:
        if not last.strip():
            return len(indent_of(file.bodies[row])) if last else 0
        if ends_line:
            return len(file.bodies[row])
        return visible(file.bodies[row])[bisect_left(visible(keys[row]), column) - 1] + 1

    wanted = [key(line) for line in quoted]
    for start, end in _search(keys, wanted, every, starts_line=starts_line, ends_line=ends_line):
        yield Span(
            file.starts[start[0]] + start_column(*start),
            file.starts[end[0]] + end_column(*end) if end[0] < len(keys) else len(file.text),
        )


def _lacks_only_first_indent(found: list[str], quoted: list[str]) -> bool:
    """Whether the quotation starts at the first word of a line, and has the file's indentation from there on."""
    rest = [(ours, theirs) for ours, theirs in zip(found[1:], quoted[1:], strict=False) if theirs.strip()]
    return bool(rest) and all(indent_of(ours) == indent_of(theirs) for ours, theirs in rest)
