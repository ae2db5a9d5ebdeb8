"""End a full conversation with a checkpoint, and open the next."""

from overnight.agent import moves, summary, transcript
from overnight.agent.budget import OverBudget
from overnight.agent.transcript import Transcript
from overnight.agent.window import Window
from overnight.closing import closing
from overnight.contracts import Stage
from overnight.runs import checkpoints, control, opening, toolsets
from overnight.runs.job import Job
from overnight.store import inbox, snapshots
from overnight.store.ledger import Transaction


async def summarize(job: Job) -> None:
    ending = await Transcript.load(job.ledger)
    async with closing(await job.open_model()) as model:
        window = Window.of(model, job.settings, job.run)
        # An opening that is too long by itself has nothing to summarize, and can only be made shorter.
        made = await summary.write(model, job.ledger, ending, window) if ending.has_replies else None
    if isinstance(over := made, OverBudget):
        await job.ledger.write(lambda tx: control.pause(tx, over.code, over.message))
        return
    written = None if isinstance(made, OverBudget) else made
    text = written.text if written else ending.conversation.summary
    inputs = await job.platform.database.read(lambda session: inbox.read(session, job.agent.id))
    prompt = await opening.compose(job, window, inputs, text, job.agent.summaries + bool(written))

    def record(tx: Transaction) -> None:
        if written:
            tx.agent.summaries += 1
            checkpoints.mark(tx, ending, text, written.source)
        transcript.begin(
            tx, toolsets.listed_role(job), prompt, text, moves.footprints(ending.entries, ending.earlier_footprints)
        )
        tx.advance(Stage.WORK)

    await job.ledger.write(record)
    await snapshots.prune(job.ledger, job.platform.blobs)
