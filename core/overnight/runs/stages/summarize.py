"""End a full conversation with a checkpoint, and open the next."""

from collections.abc import Awaitable, Callable

from overnight.agent import moves, summary, transcript
from overnight.agent.allowance import OverBudget
from overnight.agent.role import AgentRole
from overnight.agent.transcript import Transcript
from overnight.agent.window import Window
from overnight.closing import closing
from overnight.context.parts import Prompt
from overnight.contracts import Stage
from overnight.runs import checkpoints, control, opening, toolsets
from overnight.runs.job import Job
from overnight.store import snapshots
from overnight.store.ledger import Transaction
from overnight.store.tables import Conversation


async def summarize(job: Job) -> None:
    async def compose(window: Window, text: str, summaries: int) -> Prompt:
        return await opening.compose(job, window, await job.inputs(), text, summaries)

    if over := await start_afresh(job, toolsets.listed_role(job), compose):
        await job.ledger.write(lambda tx: control.run_out(tx, over.code, over.message))


async def start_afresh(
    job: Job, role: AgentRole, compose: Callable[[Window, str, int], Awaitable[Prompt]]
) -> OverBudget | None:
    """`compose` takes the summary, and how many there have been."""
    ending = await Transcript.load(job.ledger)
    async with closing(await job.open_model()) as model:
        window = job.window(model)
        # An opening that is too long by itself has nothing to summarize, and can only be made shorter.
        made = await summary.write(model, job.ledger, ending, window) if ending.has_replies else None
    if isinstance(made, OverBudget):
        return made
    written = made
    text = written.text if written else ending.conversation.summary
    prompt = await compose(window, text, job.agent.summaries + bool(written))

    def record(tx: Transaction) -> None:
        if written:
            tx.agent.summaries += 1
            tx.session.get_one(Conversation, (tx.agent.id, ending.conversation.number)).summarizing = written.asked
            checkpoints.mark(tx, ending, text, written.source)
        transcript.begin(tx, role, prompt, text, moves.footprints(ending.entries, ending.earlier_footprints))
        tx.advance(Stage.WORK)

    await job.ledger.write(record)
    await snapshots.prune(job.ledger, job.platform.blobs)
    return None
