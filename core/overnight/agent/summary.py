"""Asking the model to summarize its own conversation, and doing without when it cannot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from overnight.agent import budget
from overnight.agent.allowance import OverBudget
from overnight.agent.history import describe
from overnight.agent.transcript import Entry, Transcript, encode
from overnight.agent.window import Window
from overnight.context.parts import BYTES_PER_TOKEN, tokens_in
from overnight.errors import OvernightError
from overnight.models.types import Message, Model, Reply, ToolResult, UserMessage
from overnight.store.ledger import Ledger
from overnight.text import clip, headline, storable

TRIES = 2
TOO_LONG = ("context_overflow", "model_rejected")
"""Servers word an overflow in ways that no list covers, so any refusal of a long conversation is taken for one."""
_OVERSIZE = 4
"""A summary is refused at this many times the length that was asked for."""
_CLIPPED_RESULT_CHARACTERS = 400
_LEAST_WITH_CALLS = 400

_REQUEST = """\
Your context is full and is about to be cleared. Call no tool now: summarize your work in at most {words} words, for \
someone who will go on from it and has seen none of this. They also get the person's messages and any repository \
rules, plan and notes, so do not repeat those. Carry over what still matters from any earlier \
account. Keep paths, names, commands and errors exact. Use four headings: Done, Learned (including what did not \
work), Remaining, Next."""


@dataclass(frozen=True)
class Summary:
    text: str
    source: Literal["model", "log"]
    asked: list[dict[str, Any]]
    """As `Conversation.summarizing` keeps it."""


async def write(model: Model, ledger: Ledger, transcript: Transcript, window: Window) -> Summary | OverBudget:
    whole = transcript.request()
    request_text = _REQUEST.format(words=window.summary_tokens * 7 // 100 * 10)
    forms = _shorter_and_shorter(whole.messages)
    messages = next(forms) if ledger.run.overflows else whole.messages
    tries, hint, asked = 0, "", []
    while messages and tries < TRIES:
        request = replace(whole, messages=[*messages, UserMessage(request_text + hint)])
        if over := await budget.check(ledger, model, request):
            return over
        try:
            async with budget.charging_waste(model, ledger):
                reply = await model.reply(request, lambda *_: None)
        except OvernightError as error:
            if error.code not in TOO_LONG:
                raise
            messages = next(forms)
            continue
        await budget.pay(ledger, model.line, reply.usage)
        if list(messages) == whole.messages[: len(messages)]:
            asked.append({"seen": len(messages), "request": request_text + hint, "reply": encode(Entry(reply))})
        if not (hint := _objection(reply, window)):
            unseen = _steps(whole.messages[len(messages) :], window.summary_tokens // 2)
            later = f"\n\nSteps after that was written (`recall` has their output):\n{unseen}" if unseen else ""
            return Summary(storable(reply.text.strip()) + later, "model", asked)
        tries += 1
    return Summary(from_log(transcript, window.summary_tokens), "log", asked)


def from_log(transcript: Transcript, tokens: int) -> str:
    """What came before, clipped, and then the latest steps."""
    earlier = clip(transcript.conversation.summary, tokens * BYTES_PER_TOKEN)
    return f"{earlier}\n\n{latest_steps(transcript, tokens)}".strip()


def latest_steps(transcript: Transcript, tokens: int) -> str:
    steps = storable(_steps([entry.message for entry in transcript.entries], tokens))
    return f"Your latest steps, from the log (`recall` has their output, and earlier ones):\n{steps}" if steps else ""


def _objection(reply: Reply, window: Window) -> str:
    """What to add to the request for another try. Empty if the reply will do."""
    text = reply.text.strip()
    if reply.stop == "cut_off" or tokens_in(text) > _OVERSIZE * window.summary_tokens:
        return " Be brief, and think little: a longer answer cannot be used."
    # Beside a call, a line of text is the next step's preamble.
    if reply.stop == "refused" or not text or (reply.calls and len(text) < _LEAST_WITH_CALLS):
        return " Answer in plain text only. A tool call will not be run."
    return ""


def _shorter_and_shorter(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    """Forms that may fit where the whole does not, and at last an empty one.

    Only the end is ever cut, and only in whole turns: calls keep their results, and signed reasoning its prefix.
    """
    replies = [index for index, message in enumerate(messages) if isinstance(message, Reply)]
    yield [
        replace(message, text=clip(message.text, _CLIPPED_RESULT_CHARACTERS))
        if index > replies[-1] and not isinstance(message, Reply)
        else message
        for index, message in enumerate(messages)
    ]
    for turns in sorted({len(replies) * quarters // 4 for quarters in (1, 2, 3)} - {0}, reverse=True):
        yield messages[: replies[turns]]
    yield ()


def _steps(messages: Sequence[Message], tokens: int) -> str:
    """One line for each of the latest calls."""
    results = {message.call_id: message for message in messages if isinstance(message, ToolResult)}
    lines: list[str] = []
    for reply in (message for message in messages if isinstance(message, Reply)):
        if reply.text.strip():
            lines.append(f"- You said: {headline(reply.text, 200)}")
        for call in reply.calls:
            ending = results[call.id].text.strip().rpartition("\n")[2] if call.id in results else "not run"
            lines.append(f"- {describe(call, 160)} → {headline(ending, 100)}")
    kept: list[str] = []
    while lines and (tokens := tokens - tokens_in(lines[-1])) >= 0:
        kept.append(lines.pop())
    return "\n".join(reversed(kept))
