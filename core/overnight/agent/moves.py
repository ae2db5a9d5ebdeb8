"""What the loop does next. A pure function of the transcript, so any attempt resumes where the last one stopped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

from overnight.agent import repetition
from overnight.agent.repetition import Footprint
from overnight.agent.transcript import Entry
from overnight.models.types import Reply, ToolCall, ToolResult, UserMessage

FINISH = "finish"

NUDGES = 2
MAX_CUT_OFFS = 4

_NO_CALL = "Your reply called no tool. Go on with the task by calling one, or call `finish` if it is done."
_CUT_OFF = "Your reply hit the output limit. Go on in smaller steps."
_LOOPING = (
    "You keep making the same calls and getting the same results. Try something else, "
    "or call `finish` and say what is in the way."
)


@dataclass(frozen=True)
class Ask:
    """Ask the model for a reply."""


@dataclass(frozen=True)
class Call:
    call: ToolCall
    reply: Reply
    earlier: tuple[ToolResult, ...]
    """The results of the same reply's earlier calls."""


@dataclass(frozen=True)
class Remind:
    text: str


@dataclass(frozen=True)
class Finish:
    arguments: dict[str, Any]


@dataclass(frozen=True)
class GiveUp:
    code: str
    reason: str


Move = Ask | Call | Remind | Finish | GiveUp


@dataclass(frozen=True)
class _Step:
    reply: Reply
    results: tuple[ToolResult, ...]
    footprint: Footprint


def next_move(entries: Sequence[Entry], earlier: Sequence[Footprint] = ()) -> Move:
    """`earlier`: the last steps before this conversation."""
    if isinstance(entries[-1].message, UserMessage):
        return Ask()
    last = next(_steps_backwards(entries))
    reply = last.reply
    if len(last.results) < len(reply.calls):
        return Call(reply.calls[len(last.results)], reply, last.results)
    if reply.stop == "refused":
        return GiveUp("model_refused", "the model refused to go on")
    for call, result in zip(reply.calls, last.results, strict=True):
        if call.name == FINISH and not result.is_error:
            return Finish(call.arguments or {})
    if _streak(step.reply.stop == "cut_off" for step in _steps_backwards(entries)) >= MAX_CUT_OFFS:
        return GiveUp("agent_stuck", f"{MAX_CUT_OFFS} replies in a row hit the model's output limit")
    return _after_calls(footprints(entries, earlier)) if reply.calls else _after_talk(entries)


def footprints(entries: Sequence[Entry], earlier: Sequence[Footprint]) -> list[Footprint]:
    """Of the steps since the agent last got something new to do, which a summary is not."""
    own = [step.footprint for step in islice(_steps_backwards(entries), repetition.MEMORY)]
    redirected = any(isinstance(entry.message, UserMessage) and not entry.reminder for entry in entries[1:])
    return [*(() if redirected else earlier), *reversed(own)][-repetition.MEMORY :]


def _after_talk(entries: Sequence[Entry]) -> Move:
    talk = [step.reply for step in takewhile(lambda step: not step.reply.calls, _steps_backwards(entries))]
    if len(talk) <= NUDGES:
        return Remind(_CUT_OFF if talk[0].stop == "cut_off" else _NO_CALL)
    # Answers to a nudge tend to be a curt "done"; the longest is the account of the work.
    return Finish({"summary": max((reply.text.strip() for reply in talk), key=len)})


def _after_calls(steps: Sequence[Footprint]) -> Move:
    match repetition.judge(steps):
        case "stop":
            return GiveUp("agent_stuck", "it kept making the same calls with the same results")
        case "warn":
            return Remind(_LOOPING)
        case "fine":
            return Ask()


def _streak(facts: Iterator[bool]) -> int:
    return sum(takewhile(bool, facts))


def _steps_backwards(entries: Sequence[Entry]) -> Iterator[_Step]:
    """Back to the last message that gave the agent something new to do."""
    results: list[ToolResult] = []
    digests, waiting = "", False
    for entry in reversed(entries):
        if isinstance(entry.message, ToolResult):
            results.append(entry.message)
            digests, waiting = entry.digest + digests, waiting or entry.waiting
        elif isinstance(entry.message, Reply):
            yield _Step(entry.message, tuple(reversed(results)), Footprint(digests, waiting))
            results, digests, waiting = [], "", False
        elif not entry.reminder:
            return
