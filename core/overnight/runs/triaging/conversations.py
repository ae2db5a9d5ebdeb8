"""Opening a triager's or a reproducer's conversation: the first, and the one after a summary."""

from collections.abc import Awaitable, Callable

from overnight.agent import transcript
from overnight.agent.role import AgentRole
from overnight.agent.window import Window
from overnight.context.briefing import context_part, progress_part
from overnight.context.parts import Part, Prompt, fit
from overnight.contracts import Stage
from overnight.runs.job import Job
from overnight.runs.stages.summarize import start_afresh
from overnight.runs.triaging import endings
from overnight.store import inbox
from overnight.store.ledger import Transaction

Background = Callable[[Job], Awaitable[list[Part]]]
"""What a trade is told before the issue and its task."""


async def begin(job: Job, role: AgentRole, background: Background) -> None:
    await job.ledger.write(lambda tx: inbox.mark_read(tx, inbox.unread(tx.session, tx.agent.id)))
    prompt = await _compose(job, background, await job.open_window(), "")

    def record(tx: Transaction) -> None:
        transcript.begin(tx, role, prompt)
        tx.advance(Stage.WORK)

    await job.ledger.write(record)


async def summarize(job: Job, role: AgentRole, background: Background) -> None:
    if over := await start_afresh(job, role, lambda window, summary, _: _compose(job, background, window, summary)):
        await endings.cut_short(job, over)


async def _compose(job: Job, background: Background, window: Window, summary: str) -> Prompt:
    inputs = await job.inputs()
    parts = [
        *await background(job),
        *(context_part(given, window.context_characters) for given in inputs),
        *(Part("task", given.text) for given in inputs),
        progress_part(summary),
    ]
    return fit(parts, window.opening_budget)
