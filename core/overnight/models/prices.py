"""What tokens cost. An unknown price is None, never zero."""

from dataclasses import dataclass

import genai_prices

from overnight.models.types import Usage
from overnight.settings import Settings

CACHE_WRITE_FACTOR = 1.25
"""What writing to a cache costs beside plain input, for a model whose prices come from the settings."""


@dataclass(frozen=True)
class Prices:
    price_list: str | None
    model: str
    settings: Settings

    def cost(self, usage: Usage) -> float | None:
        read, write = self.settings.input_price, self.settings.output_price
        if read is None or write is None:
            return self._listed_cost(usage)
        cached = read if self.settings.cached_input_price is None else self.settings.cached_input_price
        fresh_tokens = usage.input_tokens + usage.cache_write_tokens * CACHE_WRITE_FACTOR
        return (fresh_tokens * read + usage.cache_read_tokens * cached + usage.output_tokens * write) / 1_000_000

    def ceiling(self, context_tokens: int, output_tokens: int) -> float | None:
        """The cost when nothing is found in the cache, all is written to it, and the reply is as long as allowed."""
        return self.cost(Usage(cache_write_tokens=context_tokens, output_tokens=output_tokens))

    def _listed_cost(self, usage: Usage) -> float | None:
        if self.price_list is None:
            return None
        counts = genai_prices.Usage(
            input_tokens=usage.context_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            output_tokens=usage.output_tokens,
        )
        try:
            return float(genai_prices.calc_price(counts, self.model, provider_id=self.price_list).total_price) or None
        except LookupError:
            return None
