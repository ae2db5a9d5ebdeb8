"""A conversation as the tokens that the model saw and wrote, by its chat template."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from overnight.tuning.orders import Json, TuningError

_FIX = "Set OVERNIGHT_WEIGHTS_TEMPLATE to the file of the chat template that your model server uses."


class Tokens(NamedTuple):
    ids: tuple[int, ...]
    written: tuple[bool, ...]
    """For each, whether the model wrote it."""


class Encoder:
    def __init__(self, tokenizer: Any, template: str | None) -> None:
        self._tokenizer, self._template = tokenizer, template
        self._enders = {id for id, token in tokenizer.added_tokens_decoder.items() if token.special}

    def sequences(self, conversation: Json) -> Iterator[Tokens]:
        """One, unless the template rewrites earlier turns, as those do that drop old reasoning."""
        messages, tools = conversation["messages"], conversation.get("tools") or None
        text, ids, written = "", list[int](), list[bool]()
        for index, message in enumerate(messages):
            if message["role"] != "assistant" or message.get("weight") == 0:
                continue
            prompt = self._render(messages[:index], tools, prompting=True)
            whole = self._render(messages[: index + 1], tools)
            if not whole.startswith(prompt):
                raise TuningError(f"The chat template shows a reply after another prompt than it asks with. {_FIX}")
            if not prompt.startswith(text):
                yield Tokens(tuple(ids), tuple(written))
                text, ids, written = "", [], []
            given, reply = self._ids(prompt[len(text) :]), self._ids(whole[len(prompt) :])
            own = self._length(reply, is_cut_off=bool(message.get("cut_off")))
            ids += given + reply
            written += [False] * len(given) + [True] * own + [False] * (len(reply) - own)
            text = whole
        if ids:
            yield Tokens(tuple(ids), tuple(written))

    def shows_calls(self, conversation: Json) -> Iterator[bool]:
        """For each reply with tool calls. Some templates drop them without a word."""
        messages, tools = conversation["messages"], conversation.get("tools") or None
        for index, message in enumerate(messages):
            if message.get("tool_calls"):
                bare = {key: value for key, value in message.items() if key != "tool_calls"}
                yield self._render([*messages[:index], bare], tools) != self._render(messages[: index + 1], tools)

    def require_calls(self, conversations: list[Json]) -> None:
        if any(message.get("tool_calls") for each in conversations for message in each["messages"]) and not any(
            shown for each in conversations for shown in self.shows_calls(each)
        ):
            raise TuningError(f"The chat template leaves out tool calls, so none could be trained. {_FIX}")

    def _length(self, reply: list[int], *, is_cut_off: bool) -> int:
        """The model wrote the token that ends its turn. The line end after that is the template's."""
        for index in reversed(range(max(len(reply) - 2, 0), len(reply))):
            if reply[index] in self._enders:
                return index + (not is_cut_off)
        return len(reply)

    def _render(self, messages: list[Json], tools: list[Json] | None, *, prompting: bool = False) -> str:
        try:
            text: str = self._tokenizer.apply_chat_template(
                messages, tools=tools, chat_template=self._template, add_generation_prompt=prompting, tokenize=False
            )
        except Exception as error:  # A template is a program, and fails in any way.
            raise TuningError(f"The chat template fails ({str(error)[:200]}). {_FIX}") from None
        return text

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))
