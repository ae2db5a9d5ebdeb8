"""A sketch: the changed parts of a file, with a marker wherever the rest stays."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from overnight.agent.editing.lines import Lines, indent_of
from overnight.agent.editing.replacing import EditError
from overnight.text import storable

LONGEST_SKETCH = 100_000
MOST_LINES = 4000
MOST_PARTS = 100
MOST_REMOVED = 40
"""Lines that a part may have fewer than its passage. Beyond that, a forgotten marker is likelier than a deletion."""
_LONGEST_MARKER = 200

_DOTS = r"(?:\.\.\.|…)"
_COMMENT = r"(?:#|//|--|;|%|'|/\*|\{/\*|<!--|\(\*|\{#|<%#|\*|rem\b)"
_MARKER = re.compile(rf"(?:{_COMMENT}[^\w.…]*)?{_DOTS}\W*existing \w+(?: \w+)?\W*", re.IGNORECASE)
_LIKE_A_MARKER = re.compile(
    rf"\W*{_DOTS}\W*$|{_DOTS} |{_COMMENT}(\W*{_DOTS}|.*{_DOTS}\W*$|"
    r".*\b(unchanged|omitted|as before|(remains?|stays?|is|are) the same|rest of|existing|no changes?)\b)",
    re.IGNORECASE,
)
_NO_CODE = re.compile(rf"(?:(?:pass|{_DOTS});?\s*)?(?:$|#(?![a-z!\[])|//|-- |/\*|\{{/\*|<!--)")
_MARKER_WITHIN = re.compile(rf"{_DOTS} ?existing \w+|existing \w+ ?{_DOTS}", re.IGNORECASE)


class Code:
    """Lines, and those among them that are not blank. Models are careless with blank ones, so they prove nothing."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = lines
        self.rows = [row for row, line in enumerate(lines) if line.strip()]
        self.keys = [lines[row].rstrip() for row in self.rows]

    @classmethod
    def of(cls, text: str) -> "Code":
        lines = Lines(storable(text)).bodies
        return cls(lines if lines[-1] else lines[:-1])

    @property
    def trimmed(self) -> Sequence[str]:
        return self.lines[self.rows[0] : self.rows[-1] + 1]


@dataclass(frozen=True)
class SketchPart:
    code: Code
    after_marker: bool
    next_marker: str | None
    """The indentation of the marker that follows."""


def parse(text: str, file: Code, *, lenient: bool = False) -> list[SketchPart]:
    """With `lenient`, a new line that only looks like a marker is one."""
    if len(text) > LONGEST_SKETCH or max(map(text.count, "\r\n")) > MOST_LINES:
        limit = f"{LONGEST_SKETCH:,} characters and {MOST_LINES:,} lines"
        raise EditError("too_large", f"A sketch has at most {limit}. Send it in several calls.")
    known = {key.strip() for key in file.keys}
    parts: list[SketchPart] = []
    lines: list[str] = []
    after_marker = False
    for line in Code.of(text.removeprefix("\ufeff")).lines:
        if is_marker(line) and line.strip() in known:
            raise EditError("marker_in_file", "The file itself has a line like your marker. Use edit for this file.")
        if is_marker(line) or (lenient and looks_like_marker(line, known)):
            parts.append(SketchPart(Code(lines), after_marker, indent_of(line)))
            lines, after_marker = [], True
        elif _MARKER_WITHIN.search(line) and line.strip() not in known:
            raise EditError("marker_within", "Put each marker on a line of its own. To write those words, use edit.")
        else:
            lines.append(line)
    parts = [part for part in (*parts, SketchPart(Code(lines), after_marker, None)) if part.code.keys]
    if not parts:
        raise EditError("no_change", "The sketch has no code. Put the changed lines between the markers.")
    if len(parts) > MOST_PARTS:
        raise EditError("too_large", f"A sketch has at most {MOST_PARTS} parts. Send it in several calls.")
    return parts


def is_marker(line: str) -> bool:
    return len(line) <= _LONGEST_MARKER and bool(_MARKER.fullmatch(line.strip()))


def looks_like_marker(line: str, known: Collection[str]) -> bool:
    """Such as `// the rest is unchanged`, or a bare `...`, which may as well be meant for the file."""
    return len(line) <= _LONGEST_MARKER and line.strip() not in known and bool(_LIKE_A_MARKER.match(line.strip()))


def stand_in(old: Sequence[str], new: Sequence[str]) -> str | None:
    """A comment, `pass` or `...` that is all that takes the place of some code. No list has every way to say "etc."."""
    old, new = [line.strip() for line in old], [line.strip() for line in new]
    for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        written = "\n".join(new[first:last])
        if kind == "replace" and all(map(_NO_CODE.match, new[first:last])):
            # Code that is commented out is still there.
            gone = [line for line in old[start:end] if not _NO_CODE.match(line) and line not in written]
            if gone:
                return new[first]
    return None


def has_dots(line: str) -> bool:
    """In a comment. By themselves they are the body of a stub."""
    return re.match(rf"\s*{_COMMENT}.*{_DOTS}", line) is not None


def shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
