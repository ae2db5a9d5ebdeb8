"""Ranking the earlier issues that an issue may repeat: by words, by their neighbours' words, by meaning and by age."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from overnight.index.packs import Array
from overnight.index.terms import terms_of, words_in

TITLE_CHARACTERS = 500
BODY_CHARACTERS = 4000
"""What follows is mostly logs, which make all crashes look alike."""
_POOL = 100
_POSTINGS = 5000
"""A commoner word nominates only its latest issues, which keeps a long export from taking quadratic time."""
_NEIGHBOURS = 5
_DAY = 86_400


@dataclass(frozen=True)
class Weights:
    title: int = 3
    """How many times its words count."""
    neighbours: float = 0.4
    meaning: float = 0.1
    age: float = 0.2
    """An issue of a month ago counts half as much as one of today, and one of three years ago a quarter."""


class Text(NamedTuple):
    title: str
    body: str
    time: float | None
    """In seconds."""


class Match(NamedTuple):
    place: int
    likeness: float
    """The cosine of their words alone, so that it means the same at any age and with any embedder."""


class Corpus:
    def __init__(self, texts: Sequence[Text], vectors: Array | None = None, weights: Weights | None = None) -> None:
        """`texts`: oldest first. `vectors`: of their titles, each of length 1."""
        self._vectors, self._weights = vectors, weights or Weights()
        self._days = np.array([(text.time or 0) / _DAY for text in texts])
        numbers: dict[str, int] = {}
        self._terms, counts = list[Array](), list[Array]()
        for text in texts:
            found = _count(text, self._weights.title)
            self._terms.append(np.array([numbers.setdefault(term, len(numbers)) for term in found], np.intp))
            counts.append(np.fromiter(found.values(), float, len(found)))
        terms = np.concatenate([np.zeros(0, np.intp), *self._terms])
        spread = np.bincount(terms, minlength=len(numbers))
        rarity = np.log((1 + len(texts)) / (1 + spread)) + 1
        raw = [(1 + np.log(each)) * rarity[own] for each, own in zip(counts, self._terms, strict=True)]
        self._values = [each / (math.hypot(*each) or 1) for each in raw]

        order = np.argsort(terms, kind="stable")
        self._holders = np.repeat(np.arange(len(texts)), [len(each) for each in raw])[order]
        self._held = np.concatenate([np.zeros(0), *self._values])[order]
        self._firsts = np.cumsum(spread) - spread
        # Where each issue stands in each of its words' postings, so that all before it there is earlier.
        self._ends = np.split(np.argsort(order), np.cumsum([len(each) for each in raw]))
        self._scratch = np.zeros(len(numbers))

    def similar(self, place: int, limit: int) -> list[Match]:
        """Best first. Only earlier issues are ever scored, so no chain of matches can come back to its start."""
        weights, nominated = self._weights, self._nominate(place)
        recency = (1 + np.maximum(self._days[place] - self._days[:place], 0)) ** -weights.age
        meaning = np.zeros(place)
        if self._vectors is not None:
            meaning = weights.meaning * np.maximum(self._vectors[:place] @ self._vectors[place], 0)
        pool = _best((nominated + meaning) * recency ** (1 - nominated), max(_POOL, limit))
        if not len(pool):
            return []
        likeness = self._cosines(pool, {place: 1.0})
        scores = likeness + meaning[pool] + weights.neighbours * self._support(pool, likeness)
        # The more alike two are, the less their age matters: a copy is a duplicate however old its original.
        scores *= recency[pool] ** (1 - likeness)
        return [Match(int(pool[each]), round(float(likeness[each]), 3)) for each in _best(scores, limit)]

    def _nominate(self, place: int) -> Array:
        ends = self._ends[place]
        sizes = np.minimum(ends - self._firsts[self._terms[place]], _POSTINGS)
        rows = np.arange(sizes.sum()) + np.repeat(ends - np.cumsum(sizes), sizes)
        return np.bincount(self._holders[rows], self._held[rows] * np.repeat(self._values[place], sizes), place)

    def _support(self, pool: Array, likeness: Array) -> Array:
        """How like the best matches each one is. Two reports of one fault may share words only with a third."""
        nearest = _best(likeness, _NEIGHBOURS)
        shares = likeness[nearest] / (likeness[nearest].sum() or 1)
        support = self._cosines(pool, dict(zip(pool[nearest].tolist(), shares.tolist(), strict=True)))
        support[nearest] -= shares
        return np.maximum(support, 0)

    def _cosines(self, pool: Array, mixture: dict[int, float]) -> Array:
        for place, share in mixture.items():
            self._scratch[self._terms[place]] += share * self._values[place]
        cosines = np.array([self._scratch[self._terms[each]] @ self._values[each] for each in pool.tolist()])
        for place in mixture:
            self._scratch[self._terms[place]] = 0
        return cosines


def _best(scores: Array, limit: int) -> Array:
    """The places of the highest scores above 0. Of equals, the earliest is the original."""
    floor = np.partition(scores, -limit)[-limit] if len(scores) > limit else 0
    places = np.flatnonzero((scores > 0) & (scores >= floor))
    return places[np.argsort(-scores[places].round(9), kind="stable")[:limit]]


def _count(text: Text, title_weight: int) -> Counter[str]:
    words = words_in(text.title[:TITLE_CHARACTERS].encode()) * title_weight
    return Counter(chain.from_iterable(map(_terms, words + words_in(text.body[:BODY_CHARACTERS].encode()))))


@lru_cache(1 << 17)
def _terms(word: bytes) -> list[str]:
    return terms_of(word.decode())
