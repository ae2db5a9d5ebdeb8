"""People's words on their way to the model. One transaction marks each as read and adds it to the transcript."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam
from sqlmodel import Session, col, func, select

from overnight.states import InputState
from overnight.store.ledger import Transaction
from overnight.store.tables import Input
from overnight.text import storable

ANSWER, APPROVAL = "answer", "approval"
_READ = (InputState.OPEN, InputState.DONE, InputState.UNFINISHED)


@dataclass(frozen=True)
class Enclosure:
    """What comes with a message."""

    context: str = ""
    pictures: Sequence[tuple[str, str]] = ()
    """Each as its media type and its bytes in base64."""


NOTHING = Enclosure()
_IN_STATE = (
    select(Input)
    .where(Input.agent_id == bindparam("agent_id"), col(Input.state).in_(bindparam("states", expanding=True)))
    .order_by(col(Input.number))
)


def add(tx: Transaction, text: str, author: str, key: str | None = None, enclosure: Enclosure = NOTHING) -> None:
    last = tx.session.exec(select(func.max(Input.number)).where(Input.agent_id == tx.agent.id)).one()
    question = tx.run.question if tx.run.waiting_for == ANSWER else None
    given = Input(agent_id=tx.agent.id, number=(last or 0) + 1, run_id=tx.run.id, text=storable(text), author=author)
    given.question, given.key = question, key
    given.context, given.pictures = storable(enclosure.context), list(map(list, enclosure.pictures))
    tx.session.add(given)
    tx.agent.unread += 1
    tx.run.waiting_for = tx.run.question = None


def find(session: Session, agent_id: str, key: str) -> Input | None:
    return session.exec(select(Input).filter_by(agent_id=agent_id, key=key)).first()


def unread(session: Session, agent_id: str) -> Sequence[Input]:
    return _in_state(session, agent_id, [InputState.UNREAD])


def read(session: Session, agent_id: str) -> Sequence[Input]:
    return _in_state(session, agent_id, _READ)


def mark_read(tx: Transaction, inputs: Sequence[Input]) -> None:
    for given in inputs:
        row = tx.session.get_one(Input, (given.agent_id, given.number))
        row.state, row.run_id, row.step = InputState.OPEN, tx.run.id, tx.run.steps
        tx.agent.unread -= 1
        tx.run.progress_step = tx.run.steps


def close(tx: Transaction, outcome: InputState, *, withdraw: bool) -> None:
    """Record how the run that worked on the open inputs ended."""
    for row in _in_state(tx.session, tx.agent.id, [InputState.OPEN]):
        row.state = outcome
    for row in unread(tx.session, tx.agent.id) if withdraw else ():
        row.state = InputState.WITHDRAWN
        tx.agent.unread -= 1


def withdraw_unanswered(tx: Transaction) -> bool:
    """Take back what was read after the model's last reply. Returns whether there was any."""
    rows = [row for row in _in_state(tx.session, tx.agent.id, [InputState.OPEN]) if row.step == tx.run.steps]
    for row in rows:
        row.state = InputState.WITHDRAWN
    return bool(rows)


def await_answer(tx: Transaction, question: str) -> None:
    """A message that is already on its way may be the answer, so the model reads that first."""
    if not tx.agent.unread:
        asked = [tx.run.question] if tx.run.waiting_for == ANSWER and tx.run.question else []
        tx.run.waiting_for, tx.run.question = ANSWER, "\n\n".join([*asked, question])


def await_approval(tx: Transaction) -> None:
    if not tx.agent.unread and not tx.run.waiting_for:
        tx.run.waiting_for = APPROVAL


def _in_state(session: Session, agent_id: str, states: Sequence[InputState]) -> Sequence[Input]:
    return session.exec(_IN_STATE, params={"agent_id": agent_id, "states": list(states)}).all()
