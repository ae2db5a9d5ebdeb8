"""What an embedder is."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from overnight.index.packs import Array
from overnight.models.metering import Meter

BEHIND = "index_behind"
"""The code of a failure that an update of the index would mend."""


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        """Vectors can be compared only if this is the same."""

    @property
    def prompt_chunks(self) -> int:
        """How many chunks it embeds so quickly that a search may as well wait for them."""

    def is_ready(self) -> bool: ...

    async def prepare(self) -> None:
        """Download what it needs."""

    async def embed(self, texts: Sequence[str], meter: Meter) -> Array:
        """A row for each text."""


def unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled.astype(np.float32)


def quantized(vectors: Array) -> dict[str, Array]:
    """A byte for each number, and a scale for each row."""
    scales = np.maximum(np.abs(vectors).max(axis=1), 1e-9) / 127
    return {"vectors": np.rint(vectors / scales[:, None]).astype(np.int8), "scales": scales.astype(np.float32)}
