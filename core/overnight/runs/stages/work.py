"""Let the agent work for one shift."""

from overnight.agent.budget import OverBudget
from overnight.agent.coder.role import CODER, Conclusion
from overnight.agent.loop import Loop
from overnight.agent.moves import Finish, GiveUp
from overnight.agent.transcript import Transcript
from overnight.closing import closing
from overnight.contracts import Stage
from overnight.errors import OvernightError
from overnight.models.catalog import open_model
from overnight.runs import control
from overnight.runs.job import Job
from overnight.store.ledger import Transaction
from overnight.text import clip, headline, storable

MAX_TITLE_CHARACTERS = 100
MAX_SUMMARY_CHARACTERS = 100_000
MAX_FRICTION_CHARACTERS = 4000


async def work(job: Job) -> None:
    transcript = await Transcript.load(job.ledger)
    async with closing(await open_model(job.agent.model, job.settings)) as model, await job.attach() as sandbox:
        ending = await Loop(CODER, model, sandbox, job.ledger, transcript).work()
    match ending:
        case Finish(arguments):
            await job.ledger.write(lambda tx: _conclude(tx, Conclusion.model_validate(arguments)))
        case GiveUp(code, reason):
            stopped = f"The agent was stopped before it finished: {reason}."
            if await job.take_work() is None:
                raise OvernightError(code, f"{stopped} It had changed nothing. Try a clearer task or another model.")
            await job.ledger.write(lambda tx: _give_up(tx, code, stopped))
        case OverBudget(code, message):
            await job.ledger.write(lambda tx: control.pause(tx, code, message))


def _conclude(tx: Transaction, conclusion: Conclusion) -> None:
    run = tx.run
    summary = storable(clip(conclusion.summary.strip(), MAX_SUMMARY_CHARACTERS))
    run.result = summary or run.result or "The model ended without saying what it did."
    run.title = headline(conclusion.title or "", MAX_TITLE_CHARACTERS) or run.title
    run.friction = storable(clip(conclusion.friction or "", MAX_FRICTION_CHARACTERS)).strip() or run.friction
    tx.advance(Stage.VERIFY)


def _give_up(tx: Transaction, code: str, stopped: str) -> None:
    tx.run.stopped_early = stopped
    tx.run.result = f"{stopped}\n\n{tx.run.result or ''}".strip()
    tx.emit("notice", code=code, message=stopped)
    tx.advance(Stage.VERIFY)
