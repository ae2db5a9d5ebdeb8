"""The work of planners, judges and referees, whose result is a conclusion and never a change."""

from pydantic import ValidationError

from overnight.agent.allowance import OverBudget
from overnight.agent.judge.role import Judgement
from overnight.agent.moves import Finish, GiveUp
from overnight.agent.planner.role import Conclusion
from overnight.agent.referee.role import PATCHES, Ranking
from overnight.runs import commits, control, toolsets, workplace
from overnight.runs.job import Job
from overnight.runs.stages import work as working
from overnight.sandbox.types import Sandbox
from overnight.states import Trade
from overnight.store import projects
from overnight.store.ledger import Transaction
from overnight.store.tables import ProjectTask
from overnight.text import clip, storable

_RESULTS: dict[Trade, type[Conclusion | Judgement | Ranking]] = {
    Trade.PLANNER: Conclusion,
    Trade.JUDGE: Judgement,
    Trade.REFEREE: Ranking,
}


async def work(job: Job) -> None:
    async with await workplace.attach(job) as sandbox:
        if job.agent.trade == Trade.REFEREE:
            await _lay_out_attempts(job, sandbox)
        ending = await working.shift(job, sandbox, toolsets.listed_role(job))
    match ending:
        case Finish(arguments):
            await job.ledger.write(lambda tx: _conclude(tx, tx.redactor.within(arguments)))
        case GiveUp(_, reason):
            await job.ledger.write(lambda tx: control.cut_short(tx, f"The agent was stopped: {reason}."))
        case OverBudget() as over:
            await job.ledger.write(lambda tx: control.run_out(tx, over.code, over.message))


async def _lay_out_attempts(job: Job, sandbox: Sandbox) -> None:
    """Without their summaries or their models' names, which would sway it."""
    database, key = job.platform.database, (job.agent.project_id, job.agent.task)
    task = await database.read(lambda session: session.get_one(ProjectTask, key))
    ids = [each["agent_id"] for each in task.ranking if each["finalist"]]
    latest = await database.read(lambda session: projects.latest_runs(session, ids))
    for number, (agent, run) in enumerate((latest[id] for id in ids), 1):
        mirror = await commits.gather(job.platform, job.settings, agent, run.head_commit)
        patch = await mirror.patch(run.start_commit, run.head_commit or "")
        await sandbox.write_file(f"{PATCHES}/{number}.patch", patch[patch.find(b"\ndiff --git ") + 1 :])


def _conclude(tx: Transaction, arguments: dict[str, object]) -> None:
    run = tx.run
    try:
        run.conclusion = _RESULTS[tx.agent.trade].model_validate(arguments).model_dump(exclude={"summary"})
    except ValidationError:  # It only talked, which counts as finishing and decides nothing.
        run.conclusion = None
    run.result = storable(clip(str(arguments.get("summary", "")).strip(), working.MAX_SUMMARY_CHARACTERS))
    if not tx.agent.unread:
        tx.settle()
