"""What a review's stages share: its records, its change, and a way to try a reproduction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

from pydantic import TypeAdapter

from overnight.review.change import Change
from overnight.review.proof import Prover
from overnight.review.scope import Block
from overnight.review.types import Report
from overnight.runs import workplace
from overnight.runs.job import Job
from overnight.schema import Schema
from overnight.store import reviews
from overnight.store.ledger import Transaction
from overnight.store.tables import Finding, Review, ReviewPiece
from overnight.workspace.recipe import ReviewTerms

T = TypeVar("T")

BLOCKS = TypeAdapter(list[Block])


class Standing(Schema):
    """An earlier finding, on this head."""

    path: str
    line: int
    is_intact: bool
    """Its line is as it was."""
    verdict: Literal["stands", "fixed", "unknown"] = "unknown"
    """Its reproduction's, else the model's."""


@dataclass
class Desk:
    job: Job
    review: Review
    change: Change

    @classmethod
    async def open(cls, job: Job) -> "Desk":
        review = await job.platform.database.read(lambda session: session.get_one(Review, job.agent.id))
        return cls(job, review, await Change.read(job.mirror, job.agent.base_commit, job.run.start_commit))

    @cached_property
    def terms(self) -> ReviewTerms:
        return ReviewTerms.model_validate(self.review.terms)

    @property
    def reports(self) -> list[Report]:
        return list(map(Report.model_validate, self.review.reports))

    @property
    def earlier(self) -> dict[str, Standing]:
        return {id: Standing.model_validate(each) for id, each in self.review.earlier.items()}

    def row(self, tx: Transaction) -> Review:
        self.review = tx.session.get_one(Review, self.review.id)
        return self.review

    async def write(self, change: Callable[[Transaction, Review], T]) -> T:
        return await self.job.ledger.write(lambda tx: change(tx, self.row(tx)))

    async def findings(self) -> Sequence[Finding]:
        """Of the pull request's reviews so far."""
        return await self.job.platform.database.read(lambda session: reviews.findings(session, self.review.series))

    async def blocks(self, part: int) -> list[Block]:
        key = (self.review.id, part_key(part))
        piece = await self.job.platform.database.read(lambda session: session.get_one(ReviewPiece, key))
        return BLOCKS.validate_json(piece.text)

    async def prover(self) -> Prover:
        job = self.job
        await workplace.ensure_image(job)
        return Prover(job.environment, self.change, job.settings.reproduction_timeout, job.ledger.progress)


def part_key(part: int) -> str:
    return f"part/{part}"


def judge(review: Review, holds: Mapping[str, bool]) -> None:
    """The model's word on earlier findings. It does not count against a reproduction."""
    review.earlier = {
        id: each | {"verdict": "stands" if holds[id] else "fixed"}
        if id in holds and each["verdict"] == "unknown"
        else each
        for id, each in review.earlier.items()
    }
