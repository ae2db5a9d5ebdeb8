"""An agent's conversations for the trainer: as the model server got them, summaries included, and scrubbed."""

import json
from collections.abc import Iterator, Sequence

from sqlmodel import Session, col, select

from overnight.agent.transcript import decode
from overnight.learning.scrubbing import Scrubber
from overnight.models import types
from overnight.models.types import Reply, ToolResult
from overnight.store.tables import Agent, Conversation, Message
from overnight.tuning.orders import Json

Talk = tuple[Conversation, Sequence[types.Message]]

_REASONING = ("reasoning_content", "reasoning")


def read(session: Session, agent_id: str) -> list[Talk]:
    """Nothing of an agent that has been deleted."""
    if not (agent := session.get(Agent, agent_id)) or agent.expired_at:
        return []
    talks: list[Talk] = []
    for each in session.exec(
        select(Conversation).filter_by(agent_id=agent_id).order_by(col(Conversation.number))
    ).all():
        bodies = select(Message.body).filter_by(agent_id=agent_id, conversation=each.number)
        talks.append((each, [decode(body).message for body in session.exec(bodies.order_by(col(Message.position)))]))
    return talks


def conversations(talks: Sequence[Talk], scrubber: Scrubber) -> Iterator[Json]:
    for row, messages in talks:
        tools = [
            {"type": "function", "function": each | {"description": scrubber.text(each["description"])}}
            for each in json.loads(row.tools)
        ]
        for branch in _branches(row, messages):
            chat = [{"role": "system", "content": row.system}, *branch]
            yield {"messages": [_scrubbed(each, scrubber) for each in _with_turns_joined(chat)], "tools": tools}


def _scrubbed(message: Json, scrubber: Scrubber) -> Json:
    """Not its role or a tool's name, which can be someone's login too."""
    clean = message | {key: scrubber.text(message[key]) for key in ("content", "reasoning_content") if key in message}
    calls = [
        call | {"function": call["function"] | {"arguments": scrubber.within(call["function"]["arguments"])}}
        for call in message.get("tool_calls", ())
    ]
    return clean | ({"tool_calls": calls} if calls else {})


def _branches(row: Conversation, messages: Sequence[types.Message]) -> Iterator[list[Json]]:
    """Each try at a summary goes on from the conversation, whose own replies are trained on only once."""
    chat, tries = list(map(_chat, messages)), list(row.summarizing)
    yield chat + (_exchange(tries.pop()) if tries and tries[-1]["seen"] == len(chat) else [])
    for each in tries:
        yield [message | {"weight": 0} for message in chat[: each["seen"]]] + _exchange(each)


def _exchange(asked: Json) -> list[Json]:
    return [{"role": "user", "content": asked["request"]}, _chat(decode(asked["reply"]).message)]


def _chat(message: types.Message) -> Json:
    if isinstance(message, ToolResult):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if not isinstance(message, Reply):
        return {"role": "user", "content": message.text}
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments or {}}}
        for call in message.calls
    ]
    sent = json.loads(message.native or "{}").get("items", ())
    thought = "".join(item.get(field, "") for item in sent for field in _REASONING)
    extras = {"tool_calls": calls, "reasoning_content": thought, "cut_off": message.stop == "cut_off"}
    return {"role": "assistant", "content": message.text} | {key: value for key, value in extras.items() if value}


def _with_turns_joined(chat: Sequence[Json]) -> list[Json]:
    """The server gets a person's messages in a row as one."""
    joined: list[Json] = []
    for message in chat:
        if joined and joined[-1]["role"] == message["role"] == "user":
            joined[-1] = joined[-1] | {"content": f"{joined[-1]['content']}\n\n{message['content']}"}
        else:
            joined.append(message)
    return joined
