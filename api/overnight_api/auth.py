"""Who is asking, and of which installation."""

import base64
import json
from typing import Annotated

from fastapi import Depends, Header, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from overnight.errors import InputError
from overnight.runs.platform import Platform
from overnight.runs.submission import Caller
from overnight.settings import RunSettings
from overnight.store import keys
from overnight.store.tables import ApiKey
from overnight_api.errors import ForbiddenError, UnauthorizedError

_BEARER = HTTPBearer(auto_error=False, description="An API key. It may also be the user name of Basic authentication.")


async def _platform(request: Request) -> Platform:
    platform: Platform = request.app.state.platform
    return platform


ThePlatform = Annotated[Platform, Depends(_platform)]


async def find_key(request: Request) -> ApiKey | None:
    key, platform = _given(request), await _platform(request)
    return await platform.database.read(lambda session: keys.find(session, key)) if key else None


async def _api_key(request: Request, _: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]) -> ApiKey:
    if not _given(request):
        raise UnauthorizedError("unauthorized", "Send an API key as `Authorization: Bearer KEY`.")
    if found := await find_key(request):
        return found
    raise UnauthorizedError(
        "unauthorized", "The API key is not known. Use the server's OVERNIGHT_API_KEY, or the `api-key` in its home."
    )


TheKey = Annotated[ApiKey, Depends(_api_key)]


async def caller(key: TheKey, overnight_settings: Annotated[str, Header(include_in_schema=False)] = "{}") -> Caller:
    """The command line lends its shell's run settings to its home's stack through this header."""
    try:
        overrides = json.loads(overnight_settings)
        RunSettings.model_validate(overrides)
    except ValueError:
        raise InputError(
            "validation_error", "This server does not know your settings. Stop it, so that your version starts."
        ) from None
    is_operator = key.name == keys.HOME_KEY
    if overrides and not is_operator:
        raise ForbiddenError("role_forbidden", "Only the home's own key may send `Overnight-Settings`.")
    return Caller(key.name, is_operator, overrides)


TheCaller = Annotated[Caller, Depends(caller)]


def _given(request: Request) -> str:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return encoded.strip()
    try:
        return base64.b64decode(encoded).decode().partition(":")[0] if scheme.lower() == "basic" else ""
    except ValueError:
        return ""
