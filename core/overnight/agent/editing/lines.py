"""Lines as an edit sees them, and as a model is shown them."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from overnight.text import storable

LONGEST_SHOWN = 2_000
_ENDING = re.compile(r"(\r\n|\r|\n)")


class Lines:
    """Text split at every kind of line end. The last body has no ending, and may be empty."""

    def __init__(self, text: str) -> None:
        pieces = _ENDING.split(text)
        self.text = text
        self.bodies: list[str] = pieces[::2]
        self.endings: list[str] = pieces[1::2]
        self.starts = list(accumulate(map(len, pieces), initial=0))[::2]

    def row_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def ending_near(self, row: int) -> str:
        return self.endings[min(row, len(self.endings) - 1)] if self.endings else "\n"


def usual_ending(text: str) -> str:
    return next((ending for ending, _ in Counter(_ENDING.findall(text)).most_common(1)), "\n")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def shown_lines(text: str) -> list[str]:
    """Split at `\\n` alone, so that the numbers are those of git, grep and compilers."""
    return storable(text).replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def line_number(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def numbered(number: int, line: str, width: int = LONGEST_SHOWN) -> str:
    if len(line) > width:
        line = f"{line[:width]}[… {len(line) - width:,} more characters]"
    return f"{number}\t{line}"


def excerpt(lines: Sequence[str], first: int, last: int, *, most: int) -> str:
    """Lines `first` to `last`, counted from 1, without the middle if there are more than `most`."""
    numbers = range(max(first, 1), min(last, len(lines)) + 1)
    parts = [numbers] if len(numbers) <= most else [numbers[: most // 2], numbers[-(most // 2) :]]
    return "\n[…]\n".join("\n".join(numbered(n, lines[n - 1], 300) for n in part) for part in parts)
