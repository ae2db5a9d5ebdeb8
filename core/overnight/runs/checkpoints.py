"""Checkpoints: making, reading and correcting them; and the prompts that conversations start from."""

from sqlmodel import Session, col, func, select

from overnight.agent.transcript import Transcript, decode, latest_conversation
from overnight.errors import NotFoundError
from overnight.runs import control, views
from overnight.store import inbox, paging, queries
from overnight.store.ledger import Transaction
from overnight.store.tables import Checkpoint, Conversation, Message
from overnight.text import storable

END = "end"


def mark(tx: Transaction, transcript: Transcript, summary: str, source: str) -> None:
    run, agent = tx.run, tx.agent
    number = (
        tx.session.exec(select(func.max(Checkpoint.number)).where(Checkpoint.agent_id == agent.id)).one() or 0
    ) + 1
    tx.emit("checkpoint", number=number, source=source, step=run.steps, contextTokens=transcript.tokens)
    tx.session.add(
        Checkpoint(
            agent_id=agent.id,
            number=number,
            run_id=run.id,
            summary=summary,
            source=source,
            step=run.steps,
            event=agent.last_event,
            conversation=transcript.conversation.number,
            position=len(transcript.entries),
            inputs=max((given.number for given in inbox.read(tx.session, agent.id)), default=0),
            summaries=agent.summaries,
            base_commit=agent.base_commit,
            snapshot=run.snapshot,
            notes=agent.notes,
            plan=run.plan,
            planning=run.planning,
        )
    )


def page(session: Session, agent_id: str, limit: int, cursor: str | None) -> paging.Page[Checkpoint]:
    """Newest first."""
    query = select(Checkpoint).where(Checkpoint.agent_id == queries.agent(session, agent_id).id)
    if cursor:
        if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
            raise paging.unknown_cursor()
        query = query.where(Checkpoint.number < int(cursor))
    return paging.first(session, query.order_by(col(Checkpoint.number).desc()), limit, lambda row: row.number)


def get(session: Session, agent_id: str, number: int) -> Checkpoint:
    queries.living_agent(session, agent_id)
    if found := session.get(Checkpoint, (agent_id, number)):
        return found
    raise NotFoundError("checkpoint_not_found", f"There is no checkpoint {number}. `overnight checkpoints` lists them.")


def correct(session: Session, agent_id: str, number: int, summary: str, author: str) -> Checkpoint:
    """Forks start from the new text. So does the agent itself, if it is still working from this checkpoint."""
    control.require_unscored(queries.agent(session, agent_id), "corrected")
    checkpoint, text = get(session, agent_id, number), storable(summary.strip())
    if text == checkpoint.summary:
        return checkpoint
    checkpoint.original = checkpoint.original or checkpoint.summary
    checkpoint.summary, checkpoint.corrected_by = text, author
    tx = Transaction.on_latest_run(session, agent_id)
    conversation = latest_conversation(session, agent_id)
    # A summary opens the next conversation; the end of a run leaves its own one going.
    if conversation and conversation.number == checkpoint.conversation + (checkpoint.source != END):
        conversation.summary = text
        # Rewriting the conversation's opening would void its cache and its signed reasoning.
        tx.tell_model(f"A person corrected your account of the earlier work. Trust this one instead:\n\n{text}")
    tx.emit("notice", code="checkpoint_corrected", message=f"{author} corrected checkpoint {number}.")
    return checkpoint


def context(session: Session, agent_id: str, number: int | None) -> views.Context:
    """How the conversation with that number began, or else the latest."""
    queries.living_agent(session, agent_id)
    found = session.get(Conversation, (agent_id, number)) if number else latest_conversation(session, agent_id)
    if not found:
        raise NotFoundError("conversation_not_found", "The agent has not begun that conversation.")
    opening = decode(session.get_one(Message, (agent_id, found.number, 0)).body)
    return views.Context.model_validate(found.model_dump() | {"text": opening.message.text})
