"""Conversations in the chat format that OpenAI's fine-tuning and TRL read, and pairs of a better and a worse one."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from overnight.learning.scrubbing import Scrubber
from overnight.models.types import Message, Reply, ToolCall, ToolResult

Json = dict[str, Any]

LEAST_GAP = 0.5
"""Between the rewards of a pair. Less is a verdict's worth, and as often luck."""


@dataclass(frozen=True)
class Talk:
    system: str
    tools: Sequence[Json]
    messages: Sequence[Message]
    summary: str = ""
    """Of all before it."""
    summarizing: Sequence[Json] = ()
    """The tries at its own summary, as `Conversation.summarizing` keeps them."""


def trajectory(talks: Sequence[Talk], facts: Json, scrubber: Scrubber) -> Iterator[Json]:
    """A line for each conversation. `summary` is what it ended with, and the next begins from."""
    for number, talk in enumerate(talks, 1):
        summary = scrubber.text(talks[number].summary) if number < len(talks) else ""
        messages = [system_of(talk, scrubber), *(chat_of(each, scrubber) for each in talk.messages)]
        place = {"part": number, "parts": len(talks), "summary": summary}
        yield facts | place | {"messages": messages, "tools": tools_of(talk, scrubber)}


def pair_of_agents(better: Talk, worse: Talk, scrubber: Scrubber) -> Json:
    """Two tries at one task."""
    return _pair(better, better.messages[1:], worse.messages[1:], scrubber)


def pairs_of_findings(talk: Talk, accepted: Mapping[str, bool], scrubber: Scrubber) -> Iterator[Json]:
    """Two reports on one diff. `accepted`: by title."""
    calls = [call for each in talk.messages if isinstance(each, Reply) for call in each.calls if call.name == "report"]
    titled = {str((call.arguments or {}).get("title")).strip(): call for call in calls}
    good, bad = ([call for title, call in titled.items() if accepted.get(title) is wanted] for wanted in (True, False))
    for chosen, rejected in zip(good, bad, strict=False):
        yield _pair(talk, [Reply("", (chosen,))], [Reply("", (rejected,))], scrubber)


def _pair(talk: Talk, chosen: Sequence[Message], rejected: Sequence[Message], scrubber: Scrubber) -> Json:
    return {
        "prompt": [system_of(talk, scrubber), chat_of(talk.messages[0], scrubber)],
        "chosen": [chat_of(each, scrubber) for each in chosen],
        "rejected": [chat_of(each, scrubber) for each in rejected],
        "tools": tools_of(talk, scrubber),
    }


def system_of(talk: Talk, scrubber: Scrubber) -> Json:
    return {"role": "system", "content": scrubber.text(talk.system)}


def tools_of(talk: Talk, scrubber: Scrubber) -> list[Json]:
    return [
        {"type": "function", "function": each | {"description": scrubber.text(each["description"])}}
        for each in talk.tools
    ]


def chat_of(message: Message, scrubber: Scrubber) -> Json:
    """Pictures cannot be scrubbed, and reasoning is the provider's own, so both are left out."""
    content = scrubber.text(message.text)
    if isinstance(message, ToolResult):
        return {"role": "tool", "tool_call_id": message.call_id, "content": content}
    if not isinstance(message, Reply):
        return {"role": "user", "content": content}
    calls = [_call(each, scrubber) for each in message.calls]
    return {"role": "assistant", "content": content} | ({"tool_calls": calls} if calls else {})


def _call(call: ToolCall, scrubber: Scrubber) -> Json:
    arguments = json.dumps(scrubber.within(call.arguments), ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
