"""A reproducer's stages. The platform, and not the model, says whether its script fails."""

from functools import partial

from sqlmodel import select

from overnight.agent.moves import Finish
from overnight.agent.reproducer.role import Attempt, reproducer
from overnight.agent.role import AgentRole
from overnight.agent.tools.base import ToolContext, ToolOutput
from overnight.context.parts import Part
from overnight.context.rules import load_rules
from overnight.contracts import Intent
from overnight.runs import workplace
from overnight.runs.job import Job
from overnight.runs.stages import work as working
from overnight.runs.triaging import conversations, endings
from overnight.store.ledger import Transaction
from overnight.store.tables import Triage
from overnight.text import clip, from_output, storable
from overnight.triage.types import Reproduction
from overnight.verify.verifier import checks_for

_CHARACTERS = 3000
_CANNOT_RUN = (126, 127)


async def prepare(job: Job) -> None:
    await workplace.ensure_image(job)
    await conversations.begin(job, _role(job), _background)


async def work(job: Job) -> None:
    async with await workplace.attach(job) as sandbox:
        ending = await working.shift(job, sandbox, _role(job))
    if not isinstance(ending, Finish):
        return await endings.cut_short(job, ending) if ending else None

    def record(tx: Transaction) -> None:
        if tx.run.intent == Intent.CANCEL:
            return
        tx.run.result = storable(clip(tx.redactor.text(ending.arguments["summary"]), _CHARACTERS))
        row = _row(tx)
        tried = Reproduction.model_validate(row.reproduction)
        tried.state, tried.remark = "reproduced" if tried.script else "not_reproduced", tx.run.result
        row.reproduction = tried.model_dump()
        tx.settle()

    return await job.ledger.write(record)


async def summarize(job: Job) -> None:
    await conversations.summarize(job, _role(job), _background)


def _role(job: Job) -> AgentRole:
    return reproducer(partial(_try, job))


def _row(tx: Transaction) -> Triage:
    return tx.session.exec(select(Triage).filter_by(reproducer_id=tx.agent.id).with_for_update()).one()


async def _try(job: Job, _: ToolContext, attempt: Attempt) -> ToolOutput:
    if not (script := storable(attempt.reproduction or "").strip()):
        return ToolOutput("Submitted, without a reproduction.")
    await job.ledger.progress("Running the reproduction in fresh sandboxes")
    await job.environment.clear_checks()
    statuses = set()
    for _turn in range(2):
        async with job.environment.fresh(job.agent.base_commit) as sandbox:
            result = await sandbox.run(script, timeout=job.settings.reproduction_timeout)
        output = clip(from_output(result.head + b"\n[...]\n" * bool(result.omitted) + result.tail).strip(), _CHARACTERS)
        statuses.add(result.exit_code)
        faults = {
            "it exits with 0": result.ok,
            "it does not end by itself. Use `timeout` to show a hang": result.ending != "exited",
            "it calls a command that cannot be run": result.exit_code in _CANNOT_RUN,
            "it does not fail in the same way twice": len(statuses) > 1,
        }
        if fault := next((words for words, holds in faults.items() if holds), None):
            advice = "Mend it, or finish without one."
            return ToolOutput(
                f"Not finished: in a fresh sandbox {fault}. {advice} It printed:\n{output}", is_error=True
            )

    def record(tx: Transaction) -> None:
        row = _row(tx)
        row.reproduction = (row.reproduction or {}) | tx.redactor.within({"script": script, "output": output})

    return ToolOutput("Submitted. It fails twice in fresh sandboxes.", record=record)


async def _background(job: Job) -> list[Part]:
    checks = [f"$ {clip(each.command, 400)}" for each in checks_for(job.environment.recipe, ())]
    return [
        Part("repository_rules", await job.mirror.examine(job.agent.base_commit, load_rules), priority=20),
        Part("repository_checks", "\n".join(checks), priority=30),
        Part("set_up_failed", job.environment.setup.problem or "", priority=40),
    ]
