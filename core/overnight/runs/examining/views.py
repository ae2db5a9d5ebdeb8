"""An exam as the API shows it."""

from sqlmodel import Session

from overnight.errors import NotFoundError
from overnight.evaluation.marking import Key
from overnight.evaluation.results import ExamResult
from overnight.evaluation.tasks import HiddenTask
from overnight.runs.control import OWN_LIMITS
from overnight.states import RESTING, Phase
from overnight.store import queries
from overnight.store.tables import Exam, Run
from overnight.workspace.recipe import Recipe


def result(session: Session, agent_id: str) -> ExamResult:
    agent = queries.living_agent(session, agent_id)
    if not (exam := session.get(Exam, agent_id)):
        raise NotFoundError(
            "exam_not_found", f"{agent_id} is not an exam. Give the `agentId` that starting one returned."
        )
    run = session.get_one(Run, agent.latest_run_id)
    outcome, reason = _ending(exam, run)
    facts = run.model_dump(include={"max_cost_usd", "unpriced", "steps"}) | {
        "outcome": outcome,
        "reason": reason,
        "agent_id": agent.id,
        "run_id": run.id,
        "base_commit": agent.base_commit,
        "model": None if exam.check_only else agent.model,
        "verdict": run.verdict if run.settled else None,
        "limit": run.pause_code if run.pause_code in OWN_LIMITS else None,
        "cost_usd": round(run.cost_usd, 6),
        "total_tokens": run.total_tokens,
        "seconds": round(run.seconds, 1),
    }
    if outcome == "sound":
        checks = [check.command for check in Recipe.model_validate(agent.recipe).checks]
        facts["test_command"] = HiddenTask.model_validate(exam.task).test_command or checks
        facts["fail_to_pass"] = Key.model_validate(exam.key).fail_to_pass
    return ExamResult.model_validate(facts)


def _ending(exam: Exam, run: Run) -> tuple[str, str]:
    if run.phase in RESTING:
        return "unfinished", run.pause_message or ""
    if run.phase != Phase.DONE:
        return "running", ""
    if exam.outcome:
        return exam.outcome, f"{exam.reason} {run.stopped_early or ''}".strip()
    # A cap that allows no step at all says nothing of the model.
    if run.settled and run.verdict == "no_changes" and run.steps:
        return "failed", f"It changed nothing. {run.stopped_early or ''}".strip()
    return "unfinished", run.error_message or run.stopped_early or "The run was cancelled."
