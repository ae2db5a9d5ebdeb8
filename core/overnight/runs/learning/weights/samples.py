"""An agent's conversations for the trainer: as the model server got them, summaries included, and scrubbed."""

import json
from collections.abc import Iterator, Sequence

from overnight.agent.transcript import decode
from overnight.learning import exports
from overnight.learning.exports import Talk
from overnight.learning.scrubbing import Scrubber
from overnight.models.types import REASONING_FIELDS, Message, Reply, UserMessage
from overnight.tuning.orders import Json


def conversations(talks: Sequence[Talk], scrubber: Scrubber) -> tuple[list[Json], int]:
    """Also returns how many replies are masked, because the trainer would not see them as the model wrote them."""
    found, masked = [], 0
    for talk in talks:
        chat = [_chat(each, scrubber) for each in talk.messages]
        tries = [(each["seen"], _exchange(each, scrubber)) for each in talk.summarizing]
        masked += sum(each.get("weight") == 0 for each in (*chat, *(exchange[-1] for _, exchange in tries)))
        system, tools = exports.system_of(talk, scrubber), exports.tools_of(talk, scrubber)
        found += [{"messages": _with_turns_joined([system, *each]), "tools": tools} for each in _branches(chat, tries)]
    return found, masked


def _branches(chat: list[Json], tries: Sequence[tuple[int, list[Json]]]) -> Iterator[list[Json]]:
    """Each try at a summary goes on from the conversation, whose own replies are trained on only once."""
    left = list(tries)
    yield chat + (left.pop()[1] if left and left[-1][0] == len(chat) else [])
    for seen, exchange in left:
        yield [message | {"weight": 0} for message in chat[:seen]] + exchange


def _exchange(asked: Json, scrubber: Scrubber) -> list[Json]:
    return [_chat(each, scrubber) for each in (UserMessage(asked["request"]), decode(asked["reply"]).message)]


def _chat(message: Message, scrubber: Scrubber) -> Json:
    chat = exports.chat_of(message, scrubber)
    if not isinstance(message, Reply):
        return chat
    functions = [call["function"] for call in chat.get("tool_calls", ())]
    for function in functions:
        # Chat templates take them as an object.
        function["arguments"] = json.loads(function["arguments"]) or {}
    sent = json.loads(message.native or "{}").get("items", ())
    thought = "".join(item.get(field, "") for item in sent for field in REASONING_FIELDS)
    clean = scrubber.text(thought)
    chat |= {
        key: value for key, value in (("reasoning_content", clean), ("cut_off", message.stop == "cut_off")) if value
    }
    shown = (chat["content"], clean, [each["arguments"] for each in functions])
    # What the model never sampled has the largest gradient, so it would learn to write placeholders into code.
    return (
        chat if shown == (message.text, thought, [call.arguments for call in message.calls]) else chat | {"weight": 0}
    )


def _with_turns_joined(chat: Sequence[Json]) -> list[Json]:
    """The server gets a person's messages in a row as one."""
    joined: list[Json] = []
    for message in chat:
        if joined and joined[-1]["role"] == message["role"] == "user":
            joined[-1] = joined[-1] | {"content": f"{joined[-1]['content']}\n\n{message['content']}"}
        else:
            joined.append(message)
    return joined
