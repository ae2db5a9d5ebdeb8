"""Showing a few lines of a hit."""

from collections import Counter
from functools import lru_cache

from overnight.index import query
from overnight.index.searching import Hit
from overnight.index.terms import terms_of, words_in

_parse = lru_cache(1)(query.parse)


def excerpt(hit: Hit, text: str, count: int, columns: int) -> str:
    """The chunk's first line, which says what it is, and those with most of the query's rarer words, numbered."""
    lines, weights = hit.text.split("\n"), _parse(text).terms
    found = [
        {term for word in words_in(line[:1000].encode()) for term in terms_of(word.decode())} & weights.keys()
        for line in lines
    ]
    spread = Counter(term for terms in found for term in terms)
    scores = [sum(weights[term] / spread[term] for term in sorted(terms)) for terms in found]
    others = sorted((place for place in range(1, len(lines)) if lines[place].strip()), key=lambda place: -scores[place])
    width = len(str(hit.end_line))
    return "\n".join(
        f"{hit.start_line + place:>{width}}  {lines[place][:columns].rstrip()}{'…' * (len(lines[place]) > columns)}"
        for place in sorted([0, *others[: count - 1]])
    )
