"""A model that an admin connected through the API. It takes the place of the one in the server's settings."""

import json
from typing import Any

from pydantic import ValidationError
from sqlmodel import delete

from overnight.closing import closing
from overnight.errors import InputError
from overnight.models.catalog import check_model, open_model
from overnight.models.probe import probe_in_time
from overnight.runs import budgets
from overnight.runs.platform import MODEL_CONNECTION, Platform
from overnight.store.tables import Stored


def provider_of(model: str) -> str:
    """How the settings of its address and its key begin."""
    return "anthropic" if model.strip().lower().startswith("anthropic") else "openai"


async def connect(platform: Platform, model: str, key: str | None, base_url: str | None, more: dict[str, Any]) -> None:
    """It is tried first. A key without an address is for the provider itself. With neither, the present ones stay."""
    provider = provider_of(model)
    own = {f"{provider}_base_url": base_url, f"{provider}_api_key": key}
    kept = {name: value for name, value in platform.stored.items() if name.endswith(("_base_url", "_api_key"))}
    if base_url and base_url.rstrip("/") != kept.get(f"{provider}_base_url"):
        # A key is never sent to another server than the one that it was given for.
        kept.pop(f"{provider}_api_key", None)
    if key and not base_url:
        kept[f"{provider}_base_url"] = None
    given = kept | {name: value for name, value in (own | more).items() if value is not None} | {"model": model}
    try:
        settings = platform.started_with.overridden(given)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError("validation_error", f"{str(problem['loc'][0]).replace('_', ' ')}: {reason}.") from None
    given["model"] = check_model(model, settings)
    async with closing(await open_model(model, settings)) as opened:
        if fault := await probe_in_time(opened):
            raise InputError("invalid_model", fault)
    row = Stored(
        name=MODEL_CONNECTION, sealed=await platform.keyring.seal(json.dumps(given).encode(), MODEL_CONNECTION)
    )
    await platform.database.write(lambda session: session.merge(row))
    await platform.refresh()
    await budgets.retry_over_budget(platform.database)


async def disconnect(platform: Platform) -> None:
    await platform.database.write(lambda session: session.exec(delete(Stored).filter_by(name=MODEL_CONNECTION)))
    await platform.refresh()
