"""Cutting a file into chunks: between definitions where a grammar knows it, else by headings and indentation."""

import contextlib
import json
import os
import re
import subprocess
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import not_
from pathlib import Path

from overnight.index.outline import MAX_LINES, Definition

MAX_PARSED_BYTES = 200_000
"""Larger files are nearly always tables or generated, and parsing them would be a third of the whole work."""
_MAX_DEATHS = 5
"""After which a grammar is taken not to load here, rather than costing a new process for every file."""
_MERGED_LINES = 30
_HEADING_LINES = 4
_DEFINITION = re.compile(
    rb"[ \t]*(?:(?:export|default|pub|public|private|static|abstract|async|local)\s+)*"
    rb"(?:def[np]?|class|function|func|fn|struct|interface|trait|enum|defmodule)\s+([A-Za-z_$][\w$]*)\s*(?:[(<:{\[]|do\b)"
)
_HEADING = re.compile(rb"#{1,6} \S|\[[\w.\"-]+\]$")
_UNDERLINE = re.compile(rb"([=~^*-])\1{3,}")
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "SEMBLE_GRAMMARS_CACHE_DIR", "XDG_CACHE_HOME")

Cut = tuple[int, int]
Outline = tuple[Sequence[Cut], Sequence[Definition]]


@dataclass(frozen=True)
class Chunk:
    start: int
    """Lines from 0, as in a slice."""
    end: int
    definitions: Sequence[Definition]


class Parser:
    """Parsers are native code that holds the interpreter's lock, and the text is untrusted, so a child runs them."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._deaths: Counter[str] = Counter()

    def outline(self, grammar: str, text: bytes) -> Outline | None:
        """None for a file that is not parsed, or that the parser died of."""
        if not grammar or not 0 < len(text) <= MAX_PARSED_BYTES or self._deaths[grammar] >= _MAX_DEATHS:
            return None
        child = self._child = self._child or subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("outline.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=parser_environ(),
        )
        assert child.stdin
        assert child.stdout
        try:
            child.stdin.write(f"{grammar} {len(text)}\n".encode() + text)
            child.stdin.flush()
            cuts, definitions = json.loads(child.stdout.readline())
        except (OSError, ValueError):
            self._deaths[grammar] += 1
            self.close()
            return None
        return cuts, definitions

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            with contextlib.suppress(OSError), child:
                child.kill()


def cut(lines: Sequence[bytes], outline: Outline | None) -> list[Chunk]:
    """Every line that is not blank is in exactly one chunk."""
    cuts, definitions = outline or (_cuts_by_layout(lines, 0, len(lines)), list(_definitions_by_keyword(lines)))
    pieces = list(_pieces(lines, (0, 0), len(lines), sorted(cuts)))
    starts: list[Cut] = []
    for (line, depth), (end, _) in zip(pieces, [*pieces[1:], (len(lines), 0)], strict=True):
        if not starts or not _joins(starts[-1], (line, depth), end):
            starts.append((line, depth))
    defined = sorted(definitions)
    places = [definition[0] for definition in defined]
    chunks = []
    for (start, _), (end, _) in zip(starts, [*starts[1:], (len(lines), 0)], strict=True):
        while start < end and not lines[start].strip():
            start += 1
        while start < end and not lines[end - 1].strip():
            end -= 1
        if start < end:
            chunks.append(Chunk(start, end, defined[bisect_left(places, start) : bisect_left(places, end)]))
    return chunks


def _joins(chunk: Cut, piece: Cut, end: int) -> bool:
    """The tail of a long function never takes in the next function, and a signature is never left alone."""
    is_heading = piece[1] > chunk[1] and piece[0] - chunk[0] <= _HEADING_LINES
    return piece[1] >= chunk[1] and end - chunk[0] <= (MAX_LINES + _HEADING_LINES if is_heading else _MERGED_LINES)


def _pieces(lines: Sequence[bytes], start: Cut, end: int, cuts: Sequence[Cut]) -> Iterator[Cut]:
    """Cut at the shallowest places, and again within whatever is still too long."""
    inner = [each for each in cuts if start[0] < each[0] < end]
    if not inner:
        loose = _cuts_by_layout(lines, start[0] + 1, end) if end - start[0] > MAX_LINES else []
        inner = [(line, start[1] + 1 + depth) for line, depth in loose]
    if not inner:
        yield start
        yield from ((line, start[1] + 1) for line in range(start[0] + MAX_LINES, end, MAX_LINES))
        return
    shallowest = min(depth for _, depth in inner)
    marks = [index for index, (_, depth) in enumerate(inner) if depth == shallowest]
    for before, after in zip([-1, *marks], [*marks, len(inner)], strict=True):
        first, stop = inner[before] if before >= 0 else start, inner[after][0] if after < len(inner) else end
        if stop - first[0] <= MAX_LINES:
            yield first[0], first[1]
        else:
            yield from _pieces(lines, first, stop, inner[before + 1 : after])


def _cuts_by_layout(lines: Sequence[bytes], start: int, end: int) -> list[Cut]:
    """After blank lines: at headings first, and then where the indentation is least."""
    cuts = []
    start = max(start, 1)
    for number in compress(range(start, end), map(not_, map(bytes.strip, lines[start - 1 : end]))):
        if (line := lines[number]).strip():
            is_heading = _HEADING.match(line) or (number + 1 < end and _UNDERLINE.fullmatch(lines[number + 1]))
            cuts.append((number, 0 if is_heading else 1 + min(len(line) - len(line.lstrip()), MAX_LINES)))
    return cuts


def _definitions_by_keyword(lines: Sequence[bytes]) -> Iterator[Definition]:
    for number, found in enumerate(map(_DEFINITION.match, lines)):
        if found:
            yield number, found[1].decode(), "", False


def parser_environ() -> dict[str, str]:
    """What a child needs to start and to unpack its grammars. It gets none of the worker's keys."""
    return {name: os.environ[name] for name in _INHERITED if name in os.environ}
