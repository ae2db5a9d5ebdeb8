"""A prompt as parts with priorities, fitted to a budget."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from overnight.models.types import Picture
from overnight.schema import Schema
from overnight.text import storable

ALWAYS = 1000
"""The priority of a part that is kept whatever the budget."""
BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Part:
    name: str
    text: str
    priority: int = ALWAYS
    note: str = ""
    """Tells the model what the part is."""

    def render(self) -> str:
        note = f' note="{self.note}"' if self.note else ""
        return f"<{self.name}{note}>\n{storable(self.text)}\n</{self.name}>\n\n"


class PartReport(Schema):
    name: str
    priority: int
    tokens: int
    kept: bool


@dataclass(frozen=True)
class Prompt:
    text: str
    budget: int
    parts: tuple[PartReport, ...]
    pictures: tuple[Picture, ...] = ()


def tokens_in(text: str) -> int:
    """An estimate, rounded up."""
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def fit(parts: Sequence[Part], budget: int) -> Prompt:
    """Drop the lowest priorities until the rest fits. What is kept stays in order."""
    sized = [(part, tokens_in(part.render())) for part in parts if part.text]
    cutoffs = sorted({part.priority for part in parts} | {ALWAYS})

    def fits(cutoff: int) -> bool:
        return cutoff == ALWAYS or sum(tokens for part, tokens in sized if part.priority >= cutoff) <= budget

    lowest = cutoffs[bisect_left(cutoffs, True, key=fits)]
    return Prompt(
        "".join(part.render() for part, _ in sized if part.priority >= lowest).rstrip("\n"),
        budget,
        tuple(
            PartReport(name=part.name, priority=part.priority, tokens=tokens, kept=part.priority >= lowest)
            for part, tokens in sized
        ),
    )
