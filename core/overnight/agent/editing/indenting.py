"""Moving new lines from the indentation that a model used to the one that the file has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from overnight.agent.editing.lines import indent_of

_TAB = 4


@dataclass(frozen=True)
class Style:
    tabs: bool
    step: int

    @classmethod
    def of(cls, lines: Sequence[str]) -> "Style":
        indents = [indent_of(line) for line in lines if line.strip()]
        kinds = Counter(indent[:1] for indent in indents)
        steps = Counter(_width(after) - _width(before) for before, after in pairwise(indents))
        return cls(kinds["\t"] > kinds[" "], max((4, 2, 3), key=lambda step: steps[step]))


class Reindenter:
    """`pairs` maps a row of the quotation to its indentation there and in the file."""

    def __init__(self, pairs: Mapping[int, tuple[str, str]], model: Style, file: Style) -> None:
        self._pairs = pairs
        used = "".join(actual for _, actual in pairs.values())
        self._tabs = "\t" in used if used else file.tabs
        self._scale = _scale(pairs) or (file.step / model.step if model.tabs != self._tabs else 1)

    def fit(self, line: str, row: int) -> str:
        """Indent `line` like the quoted line of the most similar depth, and of those the nearest to `row`."""
        if not line.strip():
            return line
        width = _width(indent_of(line))
        if row not in self._pairs or _width(self._pairs[row][0]) != width:
            row = min(self._pairs, key=lambda other: (abs(_width(self._pairs[other][0]) - width), abs(other - row)))
        quoted, actual = self._pairs[row]
        if width != _width(quoted):
            width = max(0, _width(actual) + round((width - _width(quoted)) * self._scale))
            actual = "\t" * (width // _TAB) + " " * (width % _TAB) if self._tabs else " " * width
        return actual + line.lstrip()


def _scale(pairs: Mapping[int, tuple[str, str]]) -> float:
    """The file's columns for one of the model's, or 0 if the quotation does not show it."""
    # A quotation that starts at a line's first word says nothing about that line's depth.
    levels = {_width(quoted): _width(actual) for row, (quoted, actual) in pairs.items() if row or quoted or not actual}
    if len(levels) < 2:
        return 0
    outer, inner = sorted(levels)[:2]
    return max(0, (levels[inner] - levels[outer]) / (inner - outer))


def _width(indent: str) -> int:
    return len(indent.expandtabs(_TAB))
