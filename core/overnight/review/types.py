"""What a review finds, whichever strategy found it."""

from typing import Literal

from pydantic import Field

from overnight.schema import Schema
from overnight.states import Severity

MAX_FINDINGS = 50
"""In one review."""


class Failure(Schema):
    """How a script failed, without what differs from one try to the next."""

    status: str
    kinds: tuple[str, ...] = ()
    missing: tuple[str, ...] = Field(default=(), description="Signs that what it calls is not there.")


class Proof(Schema):
    verdict: Literal["reproduced", "passes", "unproven"]
    reason: str
    output: str = Field(default="", description="On the head.")
    failure: Failure | None = None


class Omission(Schema):
    path: str
    reason: Literal["generated", "binary", "too_large", "ignored", "not_reached"]


class Report(Schema):
    """A finding as a model gave it, once its place is known to exist."""

    id: str
    path: str
    line: int
    end_line: int
    title: str
    body: str
    severity: Severity
    suggestion: str | None = None
    script: str | None = None
    proof: Proof | None = None

    @property
    def is_reproduced(self) -> bool:
        return self.proof is not None and self.proof.verdict == "reproduced"
