"""Embeddings from OpenAI, or from any server that speaks as it does."""

import re
from collections.abc import Sequence
from dataclasses import replace

import httpx2
import numpy as np

from overnight import answers
from overnight.errors import OvernightError, TransientError
from overnight.index.packs import Array
from overnight.models.connection import CONNECT_SECONDS, NEVER_PROXIED, OPENAI_URL
from overnight.models.jobs import Line, Purpose
from overnight.models.metering import Meter
from overnight.models.prices import Prices
from overnight.models.types import Usage
from overnight.retry_after import requested_wait
from overnight.settings import Settings
from overnight.text import headline

_BATCH = 32
"""Text Embeddings Inference takes no more."""
_MIN_BYTES, _MAX_BYTES = 250, 6000
_TOO_LONG = re.compile(r"too (long|large)|context (length|size|window)|(less|fewer) than \d+ tokens", re.IGNORECASE)
_BYTES_PER_TOKEN = 2
"""Fewer than real text has, so that a budget errs towards stopping early."""
_SECONDS = 120
_LONGEST_WAIT = 100
_RATE_LIMIT_SECONDS = 20


class EndpointEmbedder:
    prompt_chunks = 2 * _BATCH

    def __init__(self, name: str, settings: Settings) -> None:
        provider, _, self._model = name.partition(":")
        self._url = f"{settings.openai_base_url or OPENAI_URL}/embeddings"
        self.name, self.identity = name, f"{name} {self._url}"
        self._key = settings.openai_api_key.get_secret_value() if settings.openai_api_key else ""
        self._prices = Prices("openai" if provider == "openai" else None, self._model, settings)
        self._bytes = _MAX_BYTES

    def is_ready(self) -> bool:
        return True

    async def prepare(self) -> None:
        pass

    async def embed(self, texts: Sequence[str], meter: Meter) -> Array:
        rows: list[Array] = []
        async with httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx2.Timeout(_SECONDS, connect=CONNECT_SECONDS),
            mounts=dict.fromkeys(NEVER_PROXIED),
            event_hooks={"response": [answers.cap]},
        ) as client:
            for start in range(0, len(texts), _BATCH):
                rows.append(await self._ask(client, texts[start : start + _BATCH], meter))
        if len({each.shape[1] for each in rows}) > 1:
            raise self._unreadable()
        return np.concatenate(rows)

    async def _ask(self, client: httpx2.AsyncClient, texts: Sequence[str], meter: Meter) -> Array:
        # Servers refuse an empty text.
        inputs = [text.encode()[: self._bytes].decode(errors="ignore").strip() or "." for text in texts]
        most = sum(len(text.encode()) for text in inputs) // _BYTES_PER_TOKEN + len(inputs)
        await meter.allow(self._prices.cost(Usage(input_tokens=most)))
        try:
            response = await client.post(self._url, json={"model": self._model, "input": inputs})
        except httpx2.HTTPError as error:
            message = f"{self.name} did not answer ({headline(str(error), 200) or 'timed out'}). Check {self._url}."
            raise TransientError("model_unreachable", message) from None
        if not response.is_success:
            # Many servers take 512 tokens, and none says so beforehand.
            longest = max(len(text.encode()) for text in inputs)
            if response.status_code != 429 and _TOO_LONG.search(response.text) and longest > _MIN_BYTES:
                self._bytes = longest // 2
                return await self._ask(client, texts, meter)
            raise self._refusal(response)
        try:
            answer = response.json()
            listed = sorted(answer["data"], key=lambda each: each.get("index", 0))
            vectors = np.array([each["embedding"] for each in listed], np.float32)
            usage = Usage(input_tokens=max(0, int((answer.get("usage") or {}).get("prompt_tokens") or most)))
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
            raise self._unreadable() from None
        await meter.pay(Line(Purpose.EMBED, self.name), replace(usage, cost_usd=self._prices.cost(usage)))
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise self._unreadable()
        return vectors

    def _refusal(self, response: httpx2.Response) -> OvernightError:
        status = response.status_code
        if status in (401, 403):
            # Providers quote part of a wrong key, so their words are left out.
            return OvernightError("model_auth", f"{self.name} refused the key (HTTP {status}). Check OPENAI_API_KEY.")
        words = " ".join(response.text.split())
        said = f"HTTP {status}, {headline(words.replace(self._key, '[key]') if self._key else words, 300)}"
        if status in (408, 429) or status >= 500:
            seconds = requested_wait(response.headers, _LONGEST_WAIT)
            if seconds is None and status == 429:
                seconds = _RATE_LIMIT_SECONDS
            return TransientError("model_unavailable", f"{self.name} did not answer: {said}", retry_after=seconds)
        fix = f"Check OVERNIGHT_EMBED_MODEL, and that {self._url} serves it"
        return OvernightError("model_rejected", f"{self.name} refused the request. {fix}. The server said: {said}")

    def _unreadable(self) -> OvernightError:
        message = (
            f"{self._url} did not answer with a vector for each text. Check OVERNIGHT_EMBED_MODEL and the address."
        )
        return OvernightError("model_rejected", message)
