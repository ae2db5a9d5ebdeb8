"""A new agent from another's checkpoint. It gets copies, so that either may expire without the other."""

from dataclasses import dataclass

from sqlalchemy import insert, literal, tuple_
from sqlmodel import Session, SQLModel, col, select

from overnight.errors import InputError, OvernightError
from overnight.models.catalog import check_model
from overnight.runs import branch, checkpoints, commits, messages, submission, workplace
from overnight.runs.caps import Caps
from overnight.runs.platform import Platform
from overnight.runs.submission import Caller, Idempotency
from overnight.states import InputState
from overnight.store import inbox, snapshots
from overnight.store.database import take_turns
from overnight.store.inbox import NOTHING, Enclosure
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent, Checkpoint, Conversation, Input, Message, Run, Snapshot, Toolset
from overnight.workspace.config import load_recipe

_INHERITED = {
    *("name", "repo_url", "repository", "borrowed", "may_borrow_more", "untrusted"),
    *("starting_ref", "base_branch", "recipe", "auto_create_pr", "conflicts"),
}


@dataclass(frozen=True)
class Fork:
    agent_id: str
    checkpoint: int
    prompt: str | None = None
    model: str | None = None
    caps: Caps = Caps()
    enclosure: Enclosure = NOTHING


async def fork(platform: Platform, wish: Fork, caller: Caller, once: Idempotency | None) -> tuple[Agent, Run]:
    def read(session: Session) -> tuple[Checkpoint, Agent, Run, list[Snapshot]]:
        checkpoint = checkpoints.get(session, wish.agent_id, wish.checkpoint)
        chain = snapshots.chain(snapshots.of_run(session, checkpoint.run_id), checkpoint.snapshot)
        return checkpoint, session.get_one(Agent, wish.agent_id), session.get_one(Run, checkpoint.run_id), chain

    if made := await platform.database.read(lambda session: submission.made_before(session, caller, once)):
        return made
    checkpoint, parent, source, chain = await platform.database.read(read)
    messages.require_coder(parent)
    if checkpoint.source == checkpoints.END and source.settled and not wish.prompt:
        raise InputError("validation_error", "The work was finished at this checkpoint. Say what the fork should do.")
    settings = platform.settings.overridden(caller.overrides)
    model = check_model(wish.model or parent.model, settings)
    agent = Agent(
        **parent.model_dump(include=_INHERITED),
        **submission.provenance(caller, once),
        model=model,
        base_commit=checkpoint.base_commit,
        notes=checkpoint.notes,
        notices=[workplace.NEW_SANDBOX],
        summaries=checkpoint.summaries,
        forked_from=f"{parent.id}/{checkpoint.number}",
    )
    caps, prompt = wish.caps.over(Caps.of_settings(settings)), wish.prompt or source.prompt
    run = submission.first_run(agent, prompt, caps, source.start_commit, background=source.background)
    run.checks, run.parents, run.seed = source.checks, source.parents, checkpoint.summary
    run.snapshot, run.planning, run.plan = checkpoint.snapshot, checkpoint.planning, checkpoint.plan
    agent.branch = branch.sibling(parent, run.id)
    if not await snapshots.copy_packs(platform.blobs, chain, run.id):
        raise OvernightError("snapshot_damaged", "This checkpoint's files are damaged. Fork another one.")
    if source.parents:
        mirror = await commits.gather(platform, settings, parent, source.start_commit)
        await commits.store(platform, mirror, agent.id, source.start_commit)
    if checkpoint.base_commit != parent.base_commit:
        mirror = await commits.gather(platform, settings, parent, checkpoint.base_commit)
        agent.recipe = (await mirror.examine(checkpoint.base_commit, load_recipe)).model_dump()

    def store(session: Session) -> tuple[Agent, Run]:
        take_turns(session.connection(), "new agent")
        if made := submission.made_before(session, caller, once):
            return made
        tx = submission.insert(platform, session, agent, run, caller)
        snapshots.copy_rows(session, chain, run.id)
        _copy_history(tx, checkpoint)
        if toolset := session.get(Toolset, parent.id):
            session.add(Toolset(agent_id=agent.id, sealed=toolset.sealed))
        if wish.prompt:
            messages.post(tx, wish.prompt, caller.name, enclosure=wish.enclosure)
        return agent, run

    return await platform.database.write(store)


def _copy_history(tx: Transaction, checkpoint: Checkpoint) -> None:
    """So that the fork keeps every message, and can recall all that came before."""
    for given in inbox.read(tx.session, checkpoint.agent_id):
        if given.number <= checkpoint.inputs:
            finished = checkpoint.source == checkpoints.END and given.state == InputState.DONE
            state = given.state if finished or given.run_id != checkpoint.run_id else InputState.OPEN
            own = {"agent_id": tx.agent.id, "run_id": tx.run.id, "state": state, "key": None, "step": None}
            tx.session.add(Input.model_validate(given, update=own))
    place = tuple_(col(Message.conversation), col(Message.position))
    for table, earlier in (
        (Conversation, col(Conversation.number) <= checkpoint.conversation),
        (Message, place < (checkpoint.conversation, checkpoint.position)),
    ):
        columns = SQLModel.metadata.tables[table.__name__.lower()].columns
        values = [literal(tx.agent.id) if column.name == "agent_id" else column for column in columns]
        rows = select(*values).where(columns["agent_id"] == checkpoint.agent_id, earlier)
        tx.session.exec(insert(table).from_select(columns.keys(), rows))
