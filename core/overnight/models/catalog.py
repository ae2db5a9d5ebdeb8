"""From a model's name to a model. The libraries take seconds to import, so only the one in use is loaded, late."""

import asyncio
import importlib
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from overnight import lazy_packages
from overnight.errors import InputError
from overnight.models.jobs import CONVERSATIONS, Line, Purpose, model_for, setting_of
from overnight.models.recorded import Recording, read_recording
from overnight.models.types import Model
from overnight.settings import Settings, revealed, variable
from overnight.text import headline

MAX_NAME_LENGTH = 200

_RECORDED = "recorded"

# Anthropic's SDK imports nearly all of its types by itself, so it would gain nothing.
_LAZY_PACKAGES = (
    *("pydantic_ai", "pydantic_ai.capabilities", "pydantic_ai.durable_exec", "pydantic_ai.workspaces"),
    *("pydantic_graph", "openai.types*"),
)


class _Provider(NamedTuple):
    module: str
    needed_setting: str
    url_setting: str


_PROVIDERS = {
    "anthropic": _Provider("overnight.models.providers.anthropic", "anthropic_api_key", "anthropic_base_url"),
    "openai": _Provider("overnight.models.providers.responses", "openai_api_key", "openai_base_url"),
    "openai-compatible": _Provider("overnight.models.providers.chat", "openai_base_url", "openai_base_url"),
}
_FORMS = (
    "Set OVERNIGHT_MODEL to anthropic:NAME (with ANTHROPIC_API_KEY), openai:NAME (with OPENAI_API_KEY) "
    "or openai-compatible:NAME (with OPENAI_BASE_URL)."
)


def check_model(name: str | None, settings: Settings) -> str:
    """The name in its normal form, if the settings are enough to use it. Touches no network."""
    prefix, model = _split(name)
    if prefix == _RECORDED:
        read_recording(model)
    else:
        _check_settings(prefix, _with_own_facts(f"{prefix}:{model}", settings))
    return f"{prefix}:{model}"


def check_jobs(settings: Settings) -> None:
    """A wrong name among the fallbacks would otherwise show only in an outage."""
    for name in settings.fallback_model:
        check_model(name, settings)
    for purpose in (*CONVERSATIONS, Purpose.APPLY):
        for name in getattr(settings, setting_of(purpose)):
            try:
                check_model(name, settings)
            except InputError as error:
                said = error.message.replace(variable("model"), "it")
                raise _invalid(f"{variable(setting_of(purpose))} is wrong. {said}") from None


def settings_of(name: str, settings: Settings) -> Settings:
    """The settings as they hold for this model: a window and prices that were set describe the default one only."""
    default = settings.model or model_for(settings, Purpose.CODE)
    if not (default and is_same(default, name)):
        settings = settings.overridden({"model": name})
    return _with_own_facts(name, settings)


def _with_own_facts(name: str, settings: Settings) -> Settings:
    own = next((revealed(facts) for listed, facts in settings.models.items() if is_same(listed, name)), None)
    if not own:
        return settings
    family = "anthropic" if _split(name)[0] == "anthropic" else "openai"
    keys = {"base_url": f"{family}_base_url", "api_key": f"{family}_api_key", "sees_images": "model_sees_images"}
    return settings.overridden({keys.get(key, key): value for key, value in own.items()})


def is_same(one: str, other: str) -> bool:
    try:
        return _split(one) == _split(other)
    except InputError:
        return False


async def open_model(name: str | None, settings: Settings, purpose: Purpose = Purpose.CODE) -> Model:
    """A model for one conversation at a time: it keeps that conversation's encoding and connection."""
    return await asyncio.to_thread(_open, name, settings, purpose)


def preload(settings: Settings) -> None:
    """Load what the first `open_model` would: libraries, prices and authorities. Blocks, and touches no network."""
    # A run meets the same fault and reports it. It must not keep a server from starting.
    with suppress(Exception):
        _open(model_for(settings, Purpose.CODE), settings, Purpose.CODE)


def _open(name: str | None, settings: Settings, purpose: Purpose) -> Model:
    line = Line(purpose, check_model(name, settings))
    prefix, model = _split(line.model)
    if prefix == _RECORDED:
        return Recording(read_recording(model), line)
    # Only now, since the library's modules import each other in circles that hold in the adapter's order.
    lazy_packages.defer(*_LAZY_PACKAGES)
    from overnight.models.adapter import HostedModel

    settings = _with_own_facts(line.model, settings)
    if prefix == "openai" and purpose == Purpose.APPLY:
        from overnight.models.providers.chat import OpenAIChat, connect

        return HostedModel(connect(model, settings, OpenAIChat), settings, line)
    return HostedModel(importlib.import_module(_PROVIDERS[prefix].module).connect(model, settings), settings, line)


def _split(name: str | None) -> tuple[str, str]:
    # Files of variables, unlike shells, often leave the quotes on.
    name = (name or "").strip().strip("\"'")
    if not name:
        raise _invalid(f"No model is set. {_FORMS}")
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise _invalid(f"A model's name is one line of at most {MAX_NAME_LENGTH} characters. {_FORMS}")
    written, _, model = name.partition(":")
    prefix = _normal_prefix(written)
    if prefix not in _PROVIDERS and prefix != _RECORDED:
        raise _invalid(f"The model `{headline(name, 80)}` does not start with a known provider. {_FORMS}")
    if not model.strip():
        raise _invalid(f"The model `{name}` has no name after its provider. {_FORMS}")
    return prefix, model.strip()


def _normal_prefix(written: str) -> str:
    return written.strip(" \"'").lower().replace("_", "-")


def _check_settings(prefix: str, settings: Settings) -> None:
    _, needed, url = _PROVIDERS[prefix]
    if getattr(settings, needed) is None:
        fix = "the server's address, such as http://localhost:8080/v1" if needed.endswith("url") else "your key"
        raise _invalid(f"Models that start with `{prefix}:` need {variable(needed)}. Set it to {fix}.")
    try:
        _ = urlsplit(getattr(settings, url) or "").port
    except ValueError:
        raise _invalid(f"{variable(url)} has a wrong host or port. Write it like http://localhost:8080/v1.") from None
    prices = (settings.input_price, settings.output_price)
    if None in prices and any(price is not None for price in (*prices, settings.cached_input_price)):
        raise _invalid(
            "The model's price is only partly set. Set both OVERNIGHT_INPUT_PRICE and OVERNIGHT_OUTPUT_PRICE, "
            "in US dollars per million tokens, or no price at all."
        )


def _invalid(message: str) -> InputError:
    return InputError("invalid_model", message)
