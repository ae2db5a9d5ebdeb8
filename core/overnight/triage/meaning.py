"""Vectors for issues' titles, if an embedder is at hand. Duplicates are found without one too."""

from collections.abc import Sequence

import numpy as np

from overnight.index.encoders.base import Embedder, unit
from overnight.index.encoders.choice import Encoders
from overnight.index.packs import Array
from overnight.triage.similar import TITLE_CHARACTERS

_BATCH = 256


def embedder_of(encoders: Encoders) -> Embedder | None:
    """Nothing is downloaded for this."""
    return next((each for each in encoders.embedders if each.is_ready()), None)


async def embed(embedder: Embedder, encoders: Encoders, titles: Sequence[str]) -> Array:
    # Providers refuse an empty text.
    texts = [title[:TITLE_CHARACTERS].strip() or "Untitled" for title in titles]
    batches = [texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH)]
    return unit(np.concatenate([await embedder.embed(batch, encoders.meter) for batch in batches]))
