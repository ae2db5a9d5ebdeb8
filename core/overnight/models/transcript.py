"""A conversation as a provider wants it, encoded once and extended as it grows."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic_ai.messages import TextPart, ThinkingPart

from overnight.models.providers.base import BLANK, CallPart, Item, Provider, ReplyPart
from overnight.models.types import TOKENS_IN_A_PICTURE, Message, Reply, Request, ToolResult, UserMessage, pictures_in
from overnight.text import storable

CHARACTERS_PER_TOKEN = 4
_UNSEEN = "[This came with images, which you cannot see. If you need them, say so.]"

# Indentation, rulers and progress bars take next to no tokens.
_FILLER = re.compile(r"\s+|([\W_])\1+")


@dataclass(frozen=True)
class EncodedPrompt:
    encoded: bytes
    origin: str
    likely_tokens: int
    cautious_tokens: int
    """Seldom above the true count."""


class EncodedTranscript:
    """The same messages always give the same bytes, in this process or the next, so caches and signatures hold."""

    def __init__(self, provider: Provider, request: Request, sees_images: bool = False) -> None:
        self._provider = provider
        self._sees_images = sees_images
        self._system = request.system
        self._tools = tuple(request.tools)
        fields, opening = provider.system(storable(request.system)) if request.system.strip() else ({}, [])
        if request.tools:
            fields["tools"] = [provider.tool(spec) for spec in request.tools]
        # Everything up to the open bracket of the conversation.
        self._head = _encode(fields | {provider.conversation_field: []})[:-1]

        # All that follows covers the messages up to the last reply. Those after it may yet be joined by others.
        self._settled: list[Message] = []
        self._turns = [_encode(opening)] if opening else []
        self._digest = hashlib.sha256(self._head)
        self._dense_characters = _dense_length(request.system)
        self._last_user_turn: list[Item] = []
        self.call_ids: set[str] = set()

    def leads_to(self, request: Request) -> bool:
        same_frame = request.system == self._system and tuple(request.tools) == self._tools
        return same_frame and list(request.messages[: len(self._settled)]) == self._settled

    def prompt(self, request: Request) -> EncodedPrompt:
        waiting: list[UserMessage | ToolResult] = []
        for message in request.messages[len(self._settled) :]:
            if isinstance(message, Reply):
                self._settle(waiting, message)
                waiting = []
            else:
                waiting.append(message)
        user_turn = self._user_turn(waiting)
        turns = [*self._turns, _encode(self._provider.cached(user_turn))]
        if self._last_user_turn:
            # A cache is searched only 20 blocks back, which one turn of many calls exceeds: name the last entry too.
            turns[-3] = _encode(self._provider.cached(self._last_user_turn))
        encoded = b"%b%b]" % (self._head, b",".join(turns))
        dense = self._dense_characters + sum(_dense_length(message.text) for message in waiting)
        pictures = pictures_in(request.messages) if self._sees_images else []
        characters = len(encoded) - sum(len(picture.base64) for picture in pictures)
        if request.draft and (fields := self._provider.drafted(request.draft)):
            encoded += b"," + _encode(fields)
        return EncodedPrompt(
            encoded,
            origin=self._origin(_encode(user_turn)),
            likely_tokens=characters // CHARACTERS_PER_TOKEN + len(pictures) * TOKENS_IN_A_PICTURE,
            cautious_tokens=dense // CHARACTERS_PER_TOKEN,
        )

    def native(self, prompt: EncodedPrompt, parts: Sequence[ReplyPart]) -> str:
        """The value of `Reply.native` for the reply that `prompt` led to."""
        return _encode([{"origin": prompt.origin, "items": self._model_turn(parts)}]).decode()

    def _settle(self, waiting: Sequence[UserMessage | ToolResult], reply: Reply) -> None:
        user_turn = self._user_turn(waiting)
        asked = _encode(user_turn)
        native = json.loads(reply.native or "{}")
        if native.get("origin") == self._origin(asked):
            answered = _encode(native["items"])
        else:
            answered = _encode(self._model_turn([TextPart(storable(reply.text)), *map(CallPart, reply.calls)]))
        self._turns += [asked, answered]
        self._digest.update(asked + answered)
        self._last_user_turn = user_turn
        self._settled += [*waiting, reply]
        self._dense_characters += sum(_dense_length(message.text) for message in waiting) + _dense_length(reply.text)
        self.call_ids.update(call.id for call in reply.calls)

    def _origin(self, user_turn: bytes) -> str:
        """What must be unchanged for a reply's reasoning to be accepted back."""
        if not self._provider.binds_reasoning:
            return self._provider.name
        digest = self._digest.copy()
        digest.update(user_turn)
        return f"{self._provider.name} after {digest.hexdigest()[:16]}"

    def _user_turn(self, messages: Sequence[UserMessage | ToolResult]) -> list[Item]:
        results = [
            replace(
                message,
                text=storable(message.text) if message.text.strip() else BLANK,
                # The model may have been changed since it was read.
                picture=message.picture if self._sees_images else None,
            )
            for message in messages
            if isinstance(message, ToolResult)
        ]
        texts = [storable(m.text) for m in messages if isinstance(m, UserMessage) and m.text.strip()]
        pictures = pictures_in([m for m in messages if isinstance(m, UserMessage)])
        if pictures and not self._sees_images:
            texts, pictures = [*texts, _UNSEEN], []
        return self._provider.user_turn(results, texts if texts or results else [BLANK], pictures)

    def _model_turn(self, parts: Sequence[ReplyPart]) -> list[Item]:
        kept = [part for part in parts if not isinstance(part, TextPart) or part.content.strip()]
        if all(isinstance(part, ThinkingPart) for part in kept):
            kept.append(TextPart(BLANK))
        return self._provider.model_turn(kept)


def _encode(value: list[Item] | Item) -> bytes:
    """JSON without its outer brackets, so that pieces can be joined."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))[1:-1].encode(errors="replace")


def _dense_length(text: str) -> int:
    return len(_FILLER.sub("", text))
