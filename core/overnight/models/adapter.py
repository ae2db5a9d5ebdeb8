"""A model behind an HTTP API: one streamed attempt for each reply."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    ToolCallPart,
)
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings

from overnight import __version__
from overnight.models import failures
from overnight.models.connection import sending
from overnight.models.jobs import Line
from overnight.models.prices import Prices
from overnight.models.providers.base import BLANK, CallPart, Provider
from overnight.models.replies import repaired_parts
from overnight.models.transcript import CHARACTERS_PER_TOKEN, EncodedPrompt, EncodedTranscript
from overnight.models.types import Message, OnDelta, Reply, Request, Usage
from overnight.settings import Settings
from overnight.text import storable

DEFAULT_OUTPUT_TOKENS = 32_000
SMALLEST_WINDOW = 2000
"""A server that reports fewer input tokens than this is not counting; no real window is so small."""
TRUNCATED_BELOW = 0.4
"""The share of a cautious estimate under which a server cannot have read the whole request."""
EVENTS_PER_TOKEN = 8
"""A stream with more events than this for each token allowed will never end by itself."""
# The library would name itself, and loads all of its agents to learn its own version.
_INTRODUCTION = ModelSettings(extra_headers={"User-Agent": f"overnight/{__version__}"})


class HostedModel:
    def __init__(self, provider: Provider, settings: Settings, line: Line) -> None:
        self.line = line
        self._provider = provider
        self._prices = Prices(provider.price_list, provider.model.model_name, settings)
        self._transcript: EncodedTranscript | None = None
        self._unfinished: tuple[StreamedResponse, EncodedPrompt] | None = None
        self.context_window = settings.context_window or provider.model.context_window
        self.sees_images = provider.sees_images if settings.model_sees_images is None else settings.model_sees_images
        # Requested output can count against the window.
        self._output_tokens = settings.max_output_tokens or min(
            DEFAULT_OUTPUT_TOKENS, self.context_window // 4 if self.context_window else DEFAULT_OUTPUT_TOKENS
        )

    def cost_ceiling(self, context_tokens: int) -> float | None:
        return self._prices.ceiling(context_tokens, self._output_tokens)

    async def reply(self, request: Request, on_delta: OnDelta) -> Reply:
        self._unfinished = None
        if not (self._transcript and self._transcript.leads_to(request)):
            self._transcript = EncodedTranscript(self._provider, request, self.sees_images)
        transcript = self._transcript
        prompt = transcript.prompt(request)
        with sending(prompt.encoded):
            response = await self._stream(prompt, request.cache_key, on_delta)
        stop = self._stop(response)
        self._check_all_was_read(response.usage.input_tokens, prompt, request.messages)
        parts = repaired_parts(response, transcript.call_ids)
        native = transcript.native(prompt, parts)
        self._unfinished = None
        return Reply(
            text="\n\n".join(part.content for part in parts if isinstance(part, TextPart) and part.content.strip()),
            calls=tuple(part.call for part in parts if isinstance(part, CallPart)),
            stop=stop,
            usage=self._usage(response, prompt, native),
            native=native,
        )

    def wasted(self) -> Usage | None:
        if not self._unfinished:
            return None
        stream, prompt = self._unfinished
        response = stream.get()
        written = (
            part.args_as_json_str() if isinstance(part, ToolCallPart) else getattr(part, "content", "")
            for part in response.parts
        )
        # The count of output comes at a stream's end.
        uncounted = replace(response, usage=replace(response.usage, output_tokens=0))
        return self._usage(uncounted, prompt, "".join(map(str, written)))

    async def close(self) -> None:
        await self._provider.connection.aclose()

    async def _stream(self, prompt: EncodedPrompt, cache_key: str, on_delta: OnDelta) -> ModelResponse:
        events_left = self._output_tokens * EVENTS_PER_TOKEN
        in_listener = False
        try:
            async with self._provider.model.request_stream(
                [ModelRequest.user_text_prompt(BLANK)],  # The connection puts the prompt in its place.
                self._provider.options(self._output_tokens, cache_key) | _INTRODUCTION,
                ModelRequestParameters(),
            ) as stream:
                async for event in stream:
                    self._unfinished, in_listener = (stream, prompt), True
                    _report(event, on_delta)
                    in_listener = False
                    if (events_left := events_left - 1) == 0:
                        return replace(stream.get(), finish_reason="length")
                return stream.get()
        except Exception as error:  # The SDKs do not validate what a server sends, so nonsense fails in any way.
            if in_listener:
                raise
            # Not chained: the provider's own words may quote the key.
            raise failures.explain(error, self._provider) from None

    def _stop(self, response: ModelResponse) -> Literal["complete", "cut_off", "refused"]:
        reason = (response.provider_details or {}).get("finish_reason")
        if reason == "model_context_window_exceeded":
            raise failures.overflow(self._provider, "the window filled up during the reply")
        if response.finish_reason == "content_filter":
            return "refused"
        if response.finish_reason == "length" or reason in ("pause_turn", "schema_enforcement_failed"):
            return "cut_off"
        if reason is None or reason in ("error", "abort", "failed") or response.finish_reason == "error":
            raise failures.unavailable(self._provider, "the reply broke off before its end")
        return "complete"

    def _check_all_was_read(self, reported: int, prompt: EncodedPrompt, messages: Sequence[Message]) -> None:
        """Some servers drop what does not fit and answer as if nothing were missing."""
        if not SMALLEST_WINDOW <= reported < prompt.cautious_tokens * TRUNCATED_BELOW:
            return
        first = next((message for message in messages if isinstance(message, Reply)), None)
        if first and first.usage.context_tokens == reported:  # It reports one number whatever it is sent.
            return
        raise failures.overflow(
            self._provider,
            f"the server read {reported:,} of about {prompt.likely_tokens:,} tokens. "
            "For Ollama, raise OLLAMA_CONTEXT_LENGTH.",
        )

    def _usage(self, response: ModelResponse, prompt: EncodedPrompt, native: str) -> Usage:
        """A count that the server leaves out is estimated, so that caps still bind."""
        counted = response.usage
        cached = counted.cache_write_tokens + counted.cache_read_tokens
        usage = Usage(
            input_tokens=max((counted.input_tokens or prompt.likely_tokens) - cached, 0),
            output_tokens=counted.output_tokens or len(native) // CHARACTERS_PER_TOKEN,
            cache_write_tokens=counted.cache_write_tokens,
            cache_read_tokens=counted.cache_read_tokens,
        )
        return replace(usage, cost_usd=self._prices.cost(usage))


def _report(event: ModelResponseStreamEvent, on_delta: OnDelta) -> None:
    match event:
        case PartStartEvent(part=TextPart(content=text)) | PartDeltaEvent(delta=TextPartDelta(content_delta=text)) if (
            text
        ):
            on_delta("assistant", storable(text))
        case (
            PartStartEvent(part=ThinkingPart(content=thought))
            | PartDeltaEvent(delta=ThinkingPartDelta(content_delta=thought))
        ) if thought:
            on_delta("thinking", storable(thought))
