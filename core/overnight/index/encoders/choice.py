"""From the settings to the models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from overnight.errors import InputError
from overnight.index.encoders.base import Embedder
from overnight.index.encoders.network import Network, TransformerEmbedder
from overnight.index.encoders.rerankers import ChatReranker, CrossEncoder, Reranker
from overnight.index.encoders.static import StaticEmbedder
from overnight.models.catalog import check_model, settings_of
from overnight.models.jobs import Purpose, models_for, setting_of
from overnight.models.metering import Meter
from overnight.redaction import Redactor
from overnight.settings import Settings, variable
from overnight.text import headline

T = TypeVar("T")

DEFAULT_EMBEDDER = "static:Xenova/all-MiniLM-L6-v2"
_OFF = ("none", "off")
_FORMS = {
    Purpose.EMBED: "static:MODEL, local:MODEL, openai:NAME, openai-compatible:NAME or none",
    Purpose.RERANK: "local:MODEL, anthropic:NAME, openai:NAME, openai-compatible:NAME or none",
}


@dataclass(frozen=True)
class Encoders:
    """Of each kind, the first that works is used."""

    embedders: Sequence[Embedder] = ()
    rerankers: Sequence[Reranker] = ()
    meter: Meter = field(default_factory=Meter)
    redactor: Redactor = field(default_factory=Redactor)
    """For all that a model is sent."""


def encoders_for(settings: Settings, meter: Meter | None = None, redactor: Redactor | None = None) -> Encoders:
    """Touches no network."""
    return Encoders(
        _each(settings, Purpose.EMBED, _embedder, DEFAULT_EMBEDDER),
        _each(settings, Purpose.RERANK, _reranker),
        meter or Meter(),
        redactor or Redactor(settings.credentials()),
    )


def _each(settings: Settings, purpose: Purpose, make: Callable[[str, Settings], T | None], *default: str) -> list[T]:
    made, setting = [], variable(setting_of(purpose))
    for written in models_for(settings, purpose) or default:
        if (name := written.strip("\"'")).lower() in _OFF:
            break
        try:
            model = make(name, settings)
        except InputError as error:
            raise InputError(error.code, f"{setting} is wrong. {error.message}") from None
        if not model:
            raise InputError("invalid_model", f"{setting} is `{headline(name, 80)}`. Set it to {_FORMS[purpose]}.")
        made.append(model)
    return made


def _embedder(name: str, settings: Settings) -> Embedder | None:
    kind, _, model = name.partition(":")
    if kind in ("static", "local"):
        return _local_embedder(name, settings.cache)
    if kind not in ("openai", "openai-compatible") or not model:
        return None
    from overnight.index.encoders.endpoint import EndpointEmbedder

    own = settings_of(name, settings)
    if own.input_price is not None and own.output_price is None:
        own = own.model_copy(update={"output_price": 0.0})
    return EndpointEmbedder(check_model(name, own), own)


def _reranker(name: str, settings: Settings) -> Reranker | None:
    kind, _, model = name.partition(":")
    if kind == "local":
        return CrossEncoder(name, _network(model, settings.cache))
    if kind not in ("anthropic", "openai", "openai-compatible") or not model:
        return None
    own = settings_of(name, settings)
    return ChatReranker(check_model(name, own), own)


@lru_cache(4)
def _local_embedder(name: str, cache: Path) -> Embedder:
    kind, _, model = name.partition(":")
    return (StaticEmbedder if kind == "static" else TransformerEmbedder)(name, _network(model, cache))


_network = lru_cache(4)(Network)
