"""What a search returns, and showing it. This loads none of the index's libraries."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from overnight.index import query
from overnight.index.terms import terms_of, words_in
from overnight.text import storable

MAX_RESULTS = 200
_COLUMNS = 160

_parse = lru_cache(1)(query.parse)


@dataclass(frozen=True)
class Hit:
    path: str
    start_line: int
    """From 1. The last line is included."""
    end_line: int
    score: float
    text: str = ""

    @property
    def place(self) -> str:
        return f"{storable(self.path)}:{self.start_line}-{self.end_line}"


@dataclass
class Found:
    hits: list[Hit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """For a person: what the search had to do without."""
    is_behind: bool = False
    """An update would make embeddings, or fetch a model, that it lacked."""
    has_words: bool = True
    """False when the hits are only near in meaning."""


Search = Callable[[str, str, int], Awaitable[Found]]
"""Takes a query, the folder or file to search in, and a limit."""


def relevance(hit: Hit, text: str) -> list[float]:
    """For each line: how much of the query it has, with words that are all over the hit counting for little."""
    weights = _parse(text).terms
    found = [
        {term for word in words_in(line[:1000].encode()) for term in terms_of(word.decode())} & weights.keys()
        for line in hit.text.split("\n")
    ]
    spread = Counter(term for terms in found for term in terms)
    return [sum(weights[term] / spread[term] for term in sorted(terms)) for terms in found]


def excerpt(hit: Hit, text: str, count: int) -> str:
    """The first line, which says what the chunk is, and the most relevant of the others, numbered."""
    lines, scores = hit.text.split("\n"), relevance(hit, text)
    others = sorted((place for place in range(1, len(lines)) if lines[place].strip()), key=lambda place: -scores[place])
    width = len(str(hit.end_line))
    return "\n".join(
        f"{hit.start_line + place:>{width}}  {lines[place][:_COLUMNS].rstrip()}{'…' * (len(lines[place]) > _COLUMNS)}"
        for place in sorted([0, *others[: count - 1]])
    )


def listing(hits: Sequence[Hit], text: str, lines: int, room: int, redact: Callable[[str], str]) -> str:
    """As much as fits. Secrets are hidden first, because a part of one would not be recognised."""
    shown = []
    room -= sum(len(hit.place) + 2 for hit in hits)
    for hit in hits:
        body = "\n" + excerpt(replace(hit, text=redact(hit.text)), text, lines)
        fits = len(body) <= room
        room -= len(body) * fits
        shown.append(hit.place + body * fits)
    whole = "\n\n".join(shown)
    return whole[: max(0, len(whole) + min(0, room))]
