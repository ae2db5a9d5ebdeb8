"""Taking a report from either strategy: its reproduction is tried at once."""

from collections.abc import Callable
from functools import partial

from overnight.agent.reviewer.role import reviewer
from overnight.agent.role import AgentRole
from overnight.agent.tools.base import ToolContext, ToolOutput
from overnight.errors import InputError
from overnight.review import identity, scope
from overnight.review.change import Claim
from overnight.review.types import MAX_FINDINGS, Report
from overnight.runs.reviewing.desk import Desk
from overnight.store.ledger import Transaction

_ADVICE = {
    "reproduced": "Recorded as {id}, and reproduced. {reason}",
    "passes": "Dropped: the reproduction exits 0 on the head. If the bug is real, report it with a script that fails.",
    "unproven": "Recorded as {id}, but not reproduced. {reason} Amend the script if it is at fault.",
}


def role_for(desk: Desk) -> AgentRole:
    return reviewer(partial(_report, desk))


async def take(desk: Desk, report: Report) -> tuple[str, Callable[[Transaction], None] | None]:
    """What to tell the model, and the change to the records."""
    if not scope.is_wanted(report.path, desk.terms) or not report.severity.reaches(desk.terms.severity):
        return f"Not recorded: the repository wants none for that path, or below `{desk.terms.severity}`.", None
    report = Report.model_validate(desk.job.ledger.redactor.within(report.model_dump(mode="json")))
    amended = next((each for each in desk.reports if _amends(report, each)), None)
    if not amended and len(desk.reports) >= MAX_FINDINGS:
        return f"Not recorded: a review has at most {MAX_FINDINGS} findings. Call `finish`.", None
    report.id = amended.id if amended else report.id
    if amended and report.script in (None, amended.script):
        report.script, report.proof = amended.script, amended.proof
    elif report.script:
        report.proof = await (await desk.prover()).prove(report.script, report.path)
    proof = report.proof

    def record(tx: Transaction) -> None:
        review = desk.row(tx)
        kept = [] if proof and proof.verdict == "passes" else [tx.redactor.within(report.model_dump(mode="json"))]
        review.reports = [*(each for each in review.reports if each["id"] != report.id), *kept]
        tx.run.progress_step = tx.run.steps

    if not proof:
        return f"Recorded as {report.id}, and labelled as reasoned, since it has no reproduction.", record
    output = f"\nOn the head it printed:\n{proof.output}" if proof.output else ""
    return _ADVICE[proof.verdict].format(id=report.id, reason=proof.reason) + output, record


async def _report(desk: Desk, _: ToolContext, claim: Claim) -> ToolOutput:
    try:
        report = await desk.change.place(claim)
    except InputError as error:
        return ToolOutput(f"Not recorded. {error.message}", is_error=True)
    text, record = await take(desk, report)
    return ToolOutput(text, record=record, incidental=report.id)


def _amends(new: Report, old: Report) -> bool:
    return (new.path, new.line) == (old.path, old.line) and identity.likeness(new.title, old.title) > 0.6
