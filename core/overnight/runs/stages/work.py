"""Let the agent work for one shift."""

import re
from functools import partial

from overnight.agent.allowance import OverBudget
from overnight.agent.coder.role import Conclusion
from overnight.agent.loop import Full, Loop, Waiting
from overnight.agent.moves import Finish, GiveUp
from overnight.agent.role import AgentRole
from overnight.agent.summary import TOO_LONG
from overnight.agent.transcript import Transcript
from overnight.closing import closing
from overnight.contracts import Stage
from overnight.errors import OvernightError
from overnight.runs import control, toolsets, workplace
from overnight.runs.job import Job
from overnight.runs.search.agents import search
from overnight.sandbox.types import Sandbox
from overnight.states import Trade
from overnight.store import inbox
from overnight.store.ledger import Transaction
from overnight.store.tables import Run
from overnight.text import clip, headline, storable
from overnight.workspace.recorder import Recorder

MAX_TITLE_CHARACTERS = 100
MAX_SUMMARY_CHARACTERS = 100_000
MAX_FRICTION_CHARACTERS = 4000
MAX_REPLIES = 500
MAX_REPLY_CHARACTERS = 4000
MAX_OVERFLOWS = 2
"""Without a reply in between."""
_SMALLEST_LIKELY_WINDOW = 3000


async def work(job: Job) -> None:
    async with await workplace.attach(job) as sandbox, toolsets.working_role(job, sandbox) as role:
        match await shift(job, sandbox, role):
            case Finish(arguments):
                await job.ledger.write(
                    lambda tx: _conclude(tx, Conclusion.model_validate(tx.redactor.within(arguments)))
                )
            case GiveUp(code, reason):
                stopped = f"The agent was stopped before it finished: {reason}."
                is_scored = job.agent.trade == Trade.EXAMINEE
                if not is_scored and (job.run.planning or await job.take_work(sandbox) is None):
                    advice = "It had changed nothing. Try a clearer task or another model."
                    raise OvernightError(code, f"{stopped} {advice}")
                await job.ledger.write(lambda tx: _give_up(tx, code, stopped))
            case OverBudget() as over:
                await job.ledger.write(lambda tx: control.run_out(tx, over.code, over.message))


async def shift(job: Job, sandbox: Sandbox | None, role: AgentRole) -> Finish | GiveUp | OverBudget | None:
    """Returns the endings whose meaning depends on the role."""
    async with closing(await job.open_model()) as model:
        # Finding the sandbox gone adds to the transcript, so that is read only now.
        transcript = await Transcript.load(job.ledger)
        recorder = await Recorder.open(sandbox, job.ledger, job.platform.blobs) if sandbox else None
        window = job.window(model)
        find = partial(search, job, sandbox)
        loop = Loop(role, model, window, sandbox, recorder, job.ledger, transcript, job.settings, find)
        try:
            ending = await loop.work(lambda: job.platform.draining or job.purpose != model.line.purpose)
        except OvernightError as error:
            if not _a_summary_may_help(error, job.run, transcript):
                raise
            await job.ledger.write(partial(_overflow, tokens=transcript.tokens, sure=error.code == "context_overflow"))
            return None
    if isinstance(ending, Full):
        await job.ledger.write(lambda tx: tx.advance(Stage.SUMMARIZE))
    elif isinstance(ending, Waiting):
        await job.ledger.write(control.wait)
    else:
        return ending
    return None


def why_stopped(who: str, ending: GiveUp | OverBudget) -> str:
    """For a run that ends there, so without a cap's advice on how to go on."""
    return f"The {who} was stopped: {ending.reason}." if isinstance(ending, GiveUp) else ending.cause


def _a_summary_may_help(error: OvernightError, run: Run, transcript: Transcript) -> bool:
    if error.code == "context_overflow":
        return run.overflows < MAX_OVERFLOWS
    return error.code in TOO_LONG and transcript.has_replies and not run.overflows


def _overflow(tx: Transaction, tokens: int, sure: bool) -> None:
    tx.run.overflows += 1
    if sure and tokens >= _SMALLEST_LIKELY_WINDOW:
        tx.run.overflowed_at = min(tokens, tx.run.overflowed_at or tokens)
    tx.emit("notice", code="context_overflow", message="The model refused the conversation, so it is being shortened.")
    tx.advance(Stage.SUMMARIZE)


def _conclude(tx: Transaction, conclusion: Conclusion) -> None:
    run = tx.run
    summary = storable(clip(conclusion.summary.strip(), MAX_SUMMARY_CHARACTERS))
    run.result = summary or run.result or "The model ended without saying what it did."
    if run.planning:
        inbox.await_approval(tx)
        control.wait(tx)
        return
    run.title = headline(conclusion.title or "", MAX_TITLE_CHARACTERS) or run.title
    run.friction = storable(clip(conclusion.friction or "", MAX_FRICTION_CHARACTERS)).strip() or run.friction
    replies = list((conclusion.replies or {}).items())[:MAX_REPLIES]
    run.replies = run.replies | {
        re.sub(r"[^0-9]", "", number)[:20]: storable(clip(text, MAX_REPLY_CHARACTERS)) for number, text in replies
    }
    tx.advance(Stage.VERIFY)


def _give_up(tx: Transaction, code: str, stopped: str) -> None:
    tx.run.stopped_early = stopped
    tx.run.result = f"{stopped}\n\n{tx.run.result or ''}".strip()
    tx.emit("notice", code=code, message=stopped)
    tx.advance(Stage.VERIFY)
