"""Reading an agent's conversations, to export them or to train on them."""

import json

from sqlmodel import Session, col, select

from overnight.agent.transcript import decode
from overnight.learning.exports import Talk
from overnight.store.tables import Agent, Conversation, Message


def read(session: Session, agent_id: str) -> list[Talk]:
    """Nothing of an agent that has been deleted."""
    if not (agent := session.get(Agent, agent_id)) or agent.expired_at:
        return []
    talks, rows = [], select(Conversation).filter_by(agent_id=agent_id).order_by(col(Conversation.number))
    for each in session.exec(rows).all():
        bodies = select(Message.body).filter_by(agent_id=agent_id, conversation=each.number)
        messages = [decode(body).message for body in session.exec(bodies.order_by(col(Message.position)))]
        talks.append(Talk(each.system, json.loads(each.tools), messages, each.summary, each.summarizing))
    return talks
