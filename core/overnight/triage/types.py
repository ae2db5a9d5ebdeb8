"""What triage says about an issue."""

from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from overnight.schema import Schema
from overnight.states import IssueKind, Priority, Size

T = TypeVar("T")

CANDIDATES = 8
CANDIDATE_CHARACTERS = 1200
MAX_LABELS = 5
MAX_QUESTIONS = 5
MAX_FILES = 10
MAX_TEXT_CHARACTERS = 20_000
MAX_SCRIPT_CHARACTERS = 20_000


class Claim(BaseModel, Generic[T]):
    value: T
    reason: str
    confidence: float = Field(ge=0, le=1)


class Assessment(BaseModel):
    kind: Claim[IssueKind]
    priority: Claim[Priority]
    size: Claim[Size] = Field(description="small: an hour. medium: a day. large: more.")
    ready: Claim[bool] = Field(description="A coding agent could do it and test it without asking anyone.")
    labels: Claim[list[str]] | None = Field(None, description=f"Up to {MAX_LABELS} of those listed.")
    duplicate_of: Claim[int | None] | None = Field(None, description="The number of one of the earlier issues shown.")
    missing: Claim[list[str]] | None = Field(None, description="Questions that its author must answer first.")
    files: Claim[list[str]] | None = Field(None, description="The paths most likely to need a change.")


class Judgement(Schema, Generic[T]):
    value: T
    reason: str
    confidence: float
    by: str | None = Field(default=None, description="The person who corrected it.")


class Similar(Schema):
    number: int
    title: str
    is_open: bool
    likeness: float = Field(description="Of their words, from 0 to 1.")
    withheld: bool = Field(default=False, description="From the triager: an outsider wrote it, and a writer this one.")


class Reproduction(Schema):
    state: Literal["running", "reproduced", "not_reproduced"] = "running"
    allowed_by: str
    remark: str = ""
    script: str | None = None
    output: str | None = None
