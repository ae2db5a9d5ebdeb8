"""The earlier issues that the triager is shown."""

import asyncio

import numpy as np
from sqlmodel import Session, col, select, update

from overnight.errors import FencedError, OvernightError
from overnight.index.encoders.choice import encoders_for
from overnight.index.packs import Array
from overnight.runs.job import Job
from overnight.runs.search.meters import RunMeter
from overnight.store.tables import Issue, Triage
from overnight.store.triage import MAX_ISSUES
from overnight.triage import meaning
from overnight.triage.similar import Corpus, Text
from overnight.triage.types import Similar

SHOWN = 8


async def find(job: Job, row: Triage) -> list[Similar]:
    """By number and not by date: an issue that was moved here keeps its date, and numbers never tie."""
    query = select(Issue).where(Issue.repository_key == row.repository_key, Issue.number <= row.number)
    query = query.order_by(col(Issue.number).desc()).limit(MAX_ISSUES)
    issues = (await job.platform.database.read(lambda session: list(session.exec(query))))[::-1]
    if len(issues) < 2:
        return []
    texts, vectors = [Text(each.title, each.body, each.opened_at.timestamp()) for each in issues], None
    try:
        vectors = await _vectors(job, issues)
    except FencedError:
        raise
    except OvernightError as error:
        await job.ledger.emit("notice", code=error.code, message=f"Only words were compared. {error.message}")
    matches = await asyncio.to_thread(lambda: Corpus(texts, vectors).similar(len(texts) - 1, SHOWN))
    found = [(issues[place], likeness) for place, likeness in matches]
    return [Similar(number=each.number, title=each.title, is_open=each.is_open, likeness=like) for each, like in found]


async def _vectors(job: Job, issues: list[Issue]) -> Array | None:
    encoders = encoders_for(job.settings, RunMeter(job.ledger))
    if not (embedder := meaning.embedder_of(encoders)):
        return None
    if lacking := [each for each in issues if each.embedder != embedder.identity]:
        vectors = await meaning.embed(embedder, encoders, [each.title for each in lacking])
        for each, vector in zip(lacking, vectors, strict=True):
            each.vector = vector.astype(np.float16).tobytes()

        def keep(session: Session) -> None:
            for each in lacking:
                same = update(Issue).filter_by(repository_key=each.repository_key, number=each.number, title=each.title)
                session.exec(same.values(vector=each.vector, embedder=embedder.identity))

        await job.platform.database.write(keep)
    if len({len(each.vector or b"") for each in issues}) > 1:
        raise OvernightError("invalid_model", "The embedder's vectors have changed in length. Give it a new name.")
    return np.stack([np.frombuffer(each.vector or b"", np.float16) for each in issues]).astype(np.float32)
