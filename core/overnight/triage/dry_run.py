"""Duplicates among exported issues, without a server."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from overnight.errors import OvernightError
from overnight.index.encoders.choice import Encoders
from overnight.triage import meaning
from overnight.triage.exports import Export, Exported
from overnight.triage.similar import Corpus, Text, Weights


@dataclass(frozen=True)
class Ranking:
    similar: dict[str | int, list[tuple[Exported, float]]]
    """By each issue's id, best first, with their likeness."""
    embedder: str | None
    notes: list[str]


def rank(
    export: Export,
    encoders: Encoders,
    limit: int,
    weights: Weights | None = None,
    progress: Callable[[int], None] = lambda _: None,
) -> Ranking:
    issues, vectors, notes = export.oldest_first(), None, list(export.notes)
    if embedder := meaning.embedder_of(encoders) if issues else None:
        try:
            vectors = asyncio.run(meaning.embed(embedder, encoders, [each.title for each in issues]))
        except OvernightError as error:
            embedder = None
            notes.append(f"Only words were compared. {error.message}")
    corpus, similar = Corpus([Text(each.title, each.body, each.time) for each in issues], vectors, weights), {}
    for place, issue in enumerate(issues):
        similar[issue.id] = [(issues[each.place], each.likeness) for each in corpus.similar(place, limit)]
        progress(place + 1)
    return Ranking(similar, embedder.name if embedder else None, notes)
