"""Reviews and findings as the API shows them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import Field

from overnight.contracts import Intent
from overnight.review.types import Omission, Proof
from overnight.runs.views import ModelChoice, Usage
from overnight.schema import Schema
from overnight.states import FindingOutcome, FindingState, Phase, Severity
from overnight.store import tables
from overnight.store.reviews import Record
from overnight.workspace.recipe import Strategy

MAX_OMISSIONS = 1000
Conclusion = Literal["running", "clean", "findings", "could_not_review", "cancelled"]


class Reproduction(Schema):
    command: str
    output: str = Field(description="On the head.")
    remark: str = Field(description="What happened when it was run.")


class Finding(Schema):
    id: str
    review_id: str
    repository: str
    pr_url: str | None
    path: str
    line: int
    end_line: int
    title: str
    body: str
    severity: Severity
    reproduced: bool = Field(description="False: it rests on the model's reasoning.")
    reproduction: Reproduction | None
    suggestion: str | None = Field(description="In place of the lines.")
    state: FindingState
    fixed_in: str | None
    dismissed_by: str | None
    fixer: str | None = Field(description="The agent that was asked to fix it.")
    posted: bool
    liked: int
    disliked: int
    outcome: FindingOutcome | None = Field(description="Absent until its pull request is merged or closed.")
    created_at: datetime

    @classmethod
    def of(cls, finding: tables.Finding, review: tables.Review, agent: tables.Agent) -> "Finding":
        proof = Proof.model_validate(finding.proof) if finding.proof else None
        tried = Reproduction(command=finding.script or "", output=proof.output, remark=proof.reason) if proof else None
        return cls(**finding.model_dump(), repository=agent.repository, pr_url=review.pr_url, reproduction=tried)


class Review(Schema):
    id: str = Field(description="Also that of its agent.")
    run_id: str
    name: str
    repository: str
    pr_url: str | None
    base: str = Field(description="The merge base.")
    head: str
    strategy: Strategy
    model: ModelChoice
    silent: bool
    conclusion: Conclusion
    problem: str | None = Field(description="Why it did not read all that it should have.")
    summary: str | None
    findings: list[Finding] = Field(description="On a pull request, also those of its other reviews, as they are now.")
    not_read: list[Omission] = Field(description="The first 1,000.")
    not_read_total: int
    usage: Usage
    created_at: datetime

    @classmethod
    def of(cls, record: Record, findings: Sequence[tables.Finding]) -> "Review":
        review, agent, run = record
        omissions = sorted(review.omissions, key=lambda each: each["reason"] != "not_reached")
        return cls(
            id=review.id,
            run_id=run.id,
            name=agent.name,
            repository=agent.repository,
            pr_url=review.pr_url,
            base=agent.base_commit,
            head=record.head,
            strategy=review.terms["strategy"],
            model=ModelChoice(id=agent.model),
            silent=review.silent,
            conclusion=_conclusion(record, findings),
            problem=_problem(record),
            summary=run.result,
            findings=[Finding.of(each, review, agent) for each in findings],
            not_read=list(map(Omission.model_validate, omissions[:MAX_OMISSIONS])),
            not_read_total=len(omissions),
            usage=Usage.of([run]),
            created_at=review.created_at,
        )


def _conclusion(record: Record, findings: Sequence[tables.Finding]) -> Conclusion:
    run = record.run
    if run.settled and any(each.state == FindingState.OPEN for each in findings):
        return "findings"
    if _problem(record):
        return "could_not_review"
    return "clean" if run.settled else "cancelled" if run.intent == Intent.CANCEL else "running"


def _problem(record: Record) -> str | None:
    run = record.run
    if not run.settled:
        return run.pause_message if run.phase == Phase.PAUSED else run.error_message
    is_too_long = any(each["reason"] == "not_reached" for each in record.review.omissions)
    return run.stopped_early or ("The change is too long for one review." if is_too_long else None)
