"""Static embeddings: a transformer is run once on each token of its vocabulary, and a text is the sum of its tokens.

That ignores the order of words, and is over a hundred times as fast. The method is Model2Vec's.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np

from overnight.errors import OvernightError
from overnight.index import packs
from overnight.index.encoders.base import quantized
from overnight.index.encoders.network import Network
from overnight.index.packs import Array, Pack
from overnight.index.terms import parts_of, words_in
from overnight.models.metering import Meter

_TABLE = "table1"
_BATCH = 256
_SMOOTHING = 1e-4
"""The share of all text at which a token counts half."""
_WORD = re.compile(r"[#▁Ġ]*[^\W_]{2,}")


class StaticEmbedder:
    prompt_chunks = 4000

    def __init__(self, name: str, network: Network) -> None:
        self.name, self.identity = name, f"{name} {_TABLE}"
        self._network = network
        self._path = network.cache / _TABLE
        self._tokens = lru_cache(1 << 17)(self._tokens_of)

    def is_ready(self) -> bool:
        return self._network.is_ready() and self._path.exists()

    async def prepare(self) -> None:
        await asyncio.to_thread(self._network.fetch)
        if packs.read(self._path):
            return
        tokenizer = await asyncio.to_thread(lambda: self._network.tokenizer)
        first, *_, last = tokenizer.encode("a a").ids
        rows = [[first, id, last] for id in range(tokenizer.get_vocab_size())]
        batches = [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]
        vectors = np.concatenate([await asyncio.to_thread(self._network.run, batch) for batch in batches])
        is_word = np.array([bool(_WORD.fullmatch(tokenizer.id_to_token(id) or "")) for id in range(len(rows))])
        table = await asyncio.to_thread(lambda: packs.encode(quantized(_weighted(vectors, is_word))))
        try:
            packs.write(self._path, table)
        except OSError as error:
            fix = "Check its disk's space and permissions, or set OVERNIGHT_CACHE."
            raise OvernightError("storage_failed", f"Could not write {self._path}: {error.strerror}. {fix}") from None

    async def embed(self, texts: Sequence[str], meter: Meter) -> Array:
        return await asyncio.to_thread(lambda: np.stack([self._embed(text) for text in texts]))

    def _embed(self, text: str) -> Array:
        counts = Counter(chain.from_iterable(map(self._tokens, words_in(text.encode()))))
        ids = np.fromiter(counts, np.intp, len(counts))
        weights = np.sqrt(np.fromiter(counts.values(), np.float32, len(counts))) * self._table["scales"][ids]
        vector: Array = weights @ self._table["vectors"][ids].astype(np.float32)
        return vector

    def _tokens_of(self, word: bytes) -> list[int]:
        return list(self._network.tokenizer.encode(" ".join(parts_of(word.decode())), add_special_tokens=False).ids)

    @cached_property
    def _table(self) -> Pack:
        if not (table := packs.read(self._path)):
            raise OvernightError("invalid_model", f"{self._path} was damaged. `overnight index` makes it again.")
        return table


def _weighted(vectors: Array, is_word: Array) -> Array:
    """Whitened without a rotation, so that two machines make the same table and can share their vectors."""
    centred = vectors - vectors[is_word].mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(centred[is_word].T))
    whitening = axes / np.sqrt(np.maximum(variances, variances.mean() / 10)) @ axes.T
    # A vocabulary is in order of frequency, which Zipf's law then gives. Letters and signs count as the commonest.
    shares = 1 / (np.where(is_word, np.cumsum(is_word), 1) + 1)
    weighted: Array = centred @ whitening * (_SMOOTHING / (_SMOOTHING + shares / shares[is_word].sum()))[:, None]
    return weighted
