"""Set the repository up, start the agent's sandbox, and open its conversation if it has none."""

import asyncio
from functools import partial

from overnight.agent import transcript
from overnight.agent.loop import abandon_call
from overnight.agent.moves import Call, next_move
from overnight.agent.transcript import Transcript
from overnight.closing import closing
from overnight.context.briefing import PLAN_FIRST
from overnight.contracts import Stage
from overnight.runs import branch, opening, toolsets, workplace
from overnight.runs.job import Job
from overnight.runs.search.agents import begin_hints, hints
from overnight.sandbox.types import Sandbox
from overnight.store import inbox, queries, snapshots
from overnight.store.ledger import Transaction
from overnight.workspace import checkout, services
from overnight.workspace.environment import service_failed
from overnight.workspace.recorder import Recorder

_ON_THE_BRANCH = "You are in a new sandbox, on the project's branch as it stands. Files may have changed since."
_ABANDONED = "Interrupted: the run was stopped before this call's result came back. It may or may not have had effect."


async def prepare(job: Job) -> None:
    if job.run.verify_only:
        await branch.catch_up(job)
        await job.ledger.write(lambda tx: tx.advance(Stage.VERIFY))
        return
    # A project says where each of its agents' runs starts.
    is_free = not job.agent.project_id
    if is_free and not job.run.snapshot:
        await _inherit_snapshots(job)
    if is_free and (job.agent.pushed_commit or job.agent.unpublished_commit) and not job.run.snapshot:
        await branch.catch_up(job)
    looking = None if job.run.seed or await Transcript.find(job.ledger) else begin_hints(job)
    async with closing(await workplace.build(job)) as sandbox:
        # Before the agent has changed anything, so that a fault is known to be the repository's.
        if not job.run.snapshot and (
            problem := await services.start(sandbox, job.environment.recipe.services, job.ledger.progress)
        ):
            raise service_failed(problem)
        commit = job.agent.unpublished_commit
        # A merge that is taken up again is in the start already.
        if commit and not job.run.snapshot and len(await job.mirror.parents(commit)) == 1:
            await _carry_over(job, sandbox, commit)
        await toolsets.discover(job, sandbox)
    if earlier := await Transcript.find(job.ledger):
        while isinstance(move := next_move(earlier.entries), Call):
            await abandon_call(earlier, move, _ABANDONED)
    if earlier and not job.run.seed:
        await job.ledger.write(partial(_go_on, same_tools=earlier.offers(toolsets.listed_role(job))))
    else:
        await _open_conversation(job, looking)


async def _inherit_snapshots(job: Job) -> None:
    """If the last run's work could not be made into a commit, its snapshots are the only copy."""
    database = job.platform.database
    runs = await database.read(lambda session: queries.all_runs(session, job.agent.id))
    last = next((run for run in reversed(runs) if run.snapshot or (run.settled and not run.verify_only)), None)
    if not last or last.snapshot == last.saved_snapshot:
        return
    chain = await database.read(lambda session: snapshots.chain(snapshots.of_run(session, last.id), last.snapshot))
    # A damaged pack is dealt with when the chain is restored.
    await snapshots.copy_packs(job.platform.blobs, chain, job.run.id)

    def record(tx: Transaction) -> None:
        snapshots.copy_rows(tx.session, chain, tx.run.id)
        tx.run.snapshot, tx.run.start_commit, tx.run.parents = last.snapshot, last.start_commit, last.parents

    await job.ledger.write(record)


async def _carry_over(job: Job, sandbox: Sandbox, commit: str) -> None:
    """Bring in what the last run saved and did not publish."""
    conflicts = await checkout.reapply(sandbox, job.mirror, commit, has_parent=bool(job.agent.project_id))
    recorder = await Recorder.open(sandbox, job.ledger, job.platform.blobs)
    snapshot = await recorder.capture(even_if_planning=True)

    def record(tx: Transaction) -> None:
        snapshot(tx)
        if conflicts:
            tx.agent.conflicts = sorted({*tx.agent.conflicts, *conflicts})
            names = ", ".join(conflicts[:50])
            tx.tell_model(f"Your last changes conflict with the branch as it is now. Resolve the markers in: {names}")

    await job.ledger.write(record)


def _go_on(tx: Transaction, same_tools: bool) -> None:
    own = f"{workplace.NEW_SANDBOX} In your next `finish`, describe only what is new."
    tx.tell_model(_ON_THE_BRANCH if tx.agent.project_id else own)
    if tx.run.planning:
        tx.tell_model(PLAN_FIRST)
    # Tools can change only with the conversation.
    tx.advance(Stage.WORK if same_tools else Stage.SUMMARIZE)


async def _open_conversation(job: Job, looking: asyncio.Task[str] | None) -> None:
    agent_id, seed = job.agent.id, job.run.seed or ""
    read, unread = await job.platform.database.read(lambda s: (inbox.read(s, agent_id), inbox.unread(s, agent_id)))
    # A fork's own task should come after the account of the work so far, so it is left to the loop.
    new = () if seed else unread
    window = await job.open_window()
    prompt = await opening.compose(job, window, [*read, *new], seed, job.agent.summaries, await hints(looking))

    def record(tx: Transaction) -> None:
        inbox.mark_read(tx, new)
        transcript.begin(tx, toolsets.listed_role(job), prompt, seed)
        tx.run.seed = None
        tx.advance(Stage.WORK)

    await job.ledger.write(record)
