"""What an exam adds to a coder's stages: a trial of the task before them, and the hidden tests after them."""

from overnight.errors import OvernightError
from overnight.evaluation.hidden import HiddenTests
from overnight.evaluation.marking import BrokenTask, Key
from overnight.evaluation.results import SCORED, ExamOutcome
from overnight.evaluation.tasks import HiddenTask
from overnight.runs import commits, workplace
from overnight.runs.job import Job
from overnight.runs.stages import prepare as coding
from overnight.store.ledger import Transaction
from overnight.store.tables import Exam
from overnight.text import clip, storable
from overnight.verify.receipt import Receipt
from overnight.verify.trials import Bench
from overnight.workspace.environment import SetupError

_REASON_CHARACTERS = 1500


async def prepare(job: Job) -> None:
    """No model is called for a task that nothing could pass, or that anything would."""
    exam = await _exam(job)
    if not exam.key:
        try:
            key = await (await _hidden_tests(job, exam)).make_key()
        except OvernightError as error:
            if not isinstance(error, BrokenTask | SetupError) and error.code != "service_failed":
                raise
            reason = f"Set-up fails. {error.problem}" if isinstance(error, SetupError) else error.message
            return await _end(job, "broken", reason)
        await job.ledger.write(
            lambda tx: tx.session.get_one(Exam, tx.agent.id).sqlmodel_update({"key": key.model_dump()})
        )
    if exam.check_only:
        return await _end(job, "sound", "")
    return await coding.prepare(job)


async def mark(job: Job) -> None:
    """In place of publishing. The agent's work is over, so nothing that it sees can come from here."""
    exam = await _exam(job)
    assert job.run.head_commit, "only a run with a change reaches this stage"
    fault = await (await _hidden_tests(job, exam)).fault(Key.model_validate(exam.key), job.run.head_commit)
    await _end(job, "failed" if fault else "passed", fault or "")


async def _exam(job: Job) -> Exam:
    return await job.platform.database.read(lambda session: session.get_one(Exam, job.agent.id))


async def _hidden_tests(job: Job, exam: Exam) -> HiddenTests:
    task, environment = HiddenTask.model_validate(exam.task), job.environment
    await commits.gather(job.platform, job.settings, job.agent, task.fix)
    tests = await HiddenTests.of(
        task, Bench(environment, job.settings.check_timeout, job.save_log, job.ledger.progress)
    )
    await workplace.ensure_image(job)
    await environment.clear_checks()
    return tests


async def _end(job: Job, outcome: ExamOutcome, reason: str) -> None:
    def record(tx: Transaction) -> None:
        exam = tx.session.get_one(Exam, tx.agent.id)
        exam.outcome, exam.reason = outcome, storable(clip(tx.redactor.text(reason), _REASON_CHARACTERS))
        said = f"{'The hidden tests' if outcome in SCORED else 'The task is'} {outcome}. {exam.reason}".strip()
        tx.emit("notice", code="exam_ended", message=said)
        untouched = Receipt(verdict="no_changes", reason=said)
        tx.run.verification = tx.run.verification or untouched.model_dump(mode="json")
        tx.settle()

    await job.ledger.write(record)
