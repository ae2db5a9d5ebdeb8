"""From signals to results: files are ranked first, and then each one's chunks."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from overnight.index.hits import MAX_RESULTS, Hit
from overnight.index.packs import Array
from overnight.index.query import Query
from overnight.index.signals import Signals
from overnight.index.view import View

Weights = tuple[float, float]
"""For a few words, and for an issue. A point is a factor of about e in the odds of being the right file."""

STAGES: dict[str, dict[str, Weights]] = {
    "words": {
        "words": (1.3, 0.5),
        "file words": (3.0, 1.2),
        "title": (0.0, 1.2),
        "every word": (0.5, 1.0),
        "whole name": (5.0, 5.0),
        "phrase": (10.0, 1.0),
    },
    "definitions": {
        "names": (1.1, 0.4),
        "file names": (0.0, 1.4),
        "names covered": (0.5, 0.0),
        "definition": (0.8, 2.0),
        "definitions": (0.6, 2.0),
        "symbol": (4.0, 4.0),
    },
    "paths": {"file name": (1.0, 0.4), "abbreviation": (0.6, 0.2), "folder": (0.7, 1.4), "neighbours": (0.2, 1.6)},
    "mentions": {"mention": (4.0, 1.4), "frame": (2.0, 0.6)},
    "standing": {
        "test": (-3.5, -3.0),
        "tested": (0.3, 0.7),
        "prose": (-2.5, -2.5),
        "example": (-2.0, -2.0),
        "legacy": (-1.0, -0.5),
        "derived": (-2.0, -1.5),
        "data": (-1.5, -1.5),
        "superseded": (-3.5, -2.0),
        "private": (-0.9, -0.3),
        "depth": (-0.7, -0.1),
        "long name": (-0.5, 0.0),
        "size": (0.8, 0.1),
    },
    "meaning": {"chunk meaning": (0.6, 1.5), "file meaning": (1.7, 0.2), "path meaning": (0.9, 0.2)},
}
MAX_CHUNKS_OF_A_FILE = 3
_REPEAT = 2.5
"""What each further chunk of a file loses: its first has already led the reader there."""
_PLACE_MEANING = 2.0
_POINTS_PER_HALVING = 3


class Ranked(NamedTuple):
    points: float
    chunk: int


def rank(
    view: View, query: Query, signals: Signals, allowed: Array, limit: int, stages: Collection[str] = STAGES.keys()
) -> list[Ranked]:
    files, chunks = np.zeros(len(view.paths)), np.zeros(len(view.owners))
    for name, (short, long) in (each for stage in stages for each in STAGES[stage].items()):
        weight = short + (long - short) * query.length
        if name in signals.chunks:
            files += weight * view.best(signals.chunks[name])
            chunks += weight * signals.chunks[name]
        elif name in signals.files:
            files += weight * signals.files[name]
    has_evidence = chunks > 0
    if "meaning" in stages and "place meaning" in signals.chunks:
        chunks += _PLACE_MEANING * signals.chunks["place meaning"]
    else:
        allowed = allowed & signals.matched
    candidates = np.flatnonzero(allowed)
    scored = []
    for file in candidates[np.argsort(-files[candidates].round(4), kind="stable")[:limit]].tolist():
        rows = view.chunks_of(file)
        best = rows.start + np.argsort(-chunks[rows].round(4), kind="stable")[:MAX_CHUNKS_OF_A_FILE]
        scored += [
            Ranked(round(float(files[file] - (chunks[best[0]] - chunks[chunk]) - _REPEAT * place), 4), chunk)
            for place, chunk in enumerate(best.tolist())
            if place == 0 or has_evidence[chunk]
        ]
    return sorted(scored, key=lambda each: (-each.points, each.chunk))[:limit]


def hits_of(view: View, ranked: Sequence[Ranked], under: str) -> list[Hit]:
    """The best has the score 1. A file's copies follow it at a distance."""
    hits = []
    for points, chunk in ranked:
        start, end = view.lines[chunk].tolist()
        for place, path in enumerate(view.paths_of(view.owners[chunk], under)[:MAX_RESULTS]):
            behind = ranked[0].points - points + _REPEAT * place
            hits.append(Hit(path, start + 1, end, round(2 ** (-behind / _POINTS_PER_HALVING), 4)))
    return sorted(hits, key=lambda hit: -hit.score)
