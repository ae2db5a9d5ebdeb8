"""Who is asking, and whether they may. Every route under /v1 passes `guard`."""

import base64
import hmac
import json
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Header, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from overnight.errors import ForbiddenError, InputError
from overnight.runs.platform import Platform
from overnight.runs.submission import Caller
from overnight.settings import RunSettings
from overnight.states import Role
from overnight.store import keys, queries
from overnight.team import callers, credentials
from overnight.team.callers import Principal
from overnight_api.errors import TooManyError, UnauthorizedError

READS = ("GET", "HEAD")
STRANGERS_A_MINUTE = 60
_BEARER = HTTPBearer(auto_error=False, description="An API key. It may also be the user name of Basic authentication.")


async def _platform(request: Request) -> Platform:
    platform: Platform = request.app.state.platform
    return platform


ThePlatform = Annotated[Platform, Depends(_platform)]


def cookie_name(request: Request, purpose: str = "session") -> str:
    """Cookies ignore ports, and two homes run side by side. The prefix stops a sibling host from setting it."""
    return f"{'__Host-' * is_secure(request)}overnight-{purpose}{f'-{request.url.port}' if request.url.port else ''}"


def is_secure(request: Request) -> bool:
    public = request.app.state.platform.settings.public_url or ""
    return request.url.scheme == "https" or public.lower().startswith(f"https://{request.url.netloc.lower()}")


def base_url(request: Request) -> str:
    return str(request.app.state.platform.settings.public_url or request.base_url).rstrip("/")


def address_of(request: Request) -> str | None:
    return request.client.host if request.client else None


async def identify(request: Request) -> Principal | None:
    platform = await _platform(request)
    if key := _given(request):
        return await callers.by_key(platform, key)
    token = request.cookies.get(cookie_name(request))
    return await callers.by_session(platform, token) if token else None


async def limit_strangers(request: Request) -> None:
    """For what can be tried without being known."""
    if await (await _platform(request)).database.bus.count(f"address/{address_of(request)}") > STRANGERS_A_MINUTE:
        raise TooManyError("rate_limit_exceeded", "Too many tries from this address. Wait a minute.")


async def _principal(
    request: Request, _: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]
) -> Principal:
    if not (principal := await identify(request)):
        if not _given(request):
            raise UnauthorizedError("unauthorized", "Sign in, or send an API key as `Authorization: Bearer KEY`.")
        await limit_strangers(request)
        fix = "Use a key from the dashboard, the server's OVERNIGHT_API_KEY, or the `api-key` in its home"
        raise UnauthorizedError("unauthorized", f"The API key is not known, or has expired. {fix}.")
    platform = await _platform(request)
    limit = platform.settings.rate_limit
    if principal.member and limit and await platform.database.bus.count(principal.member.id) > limit:
        raise TooManyError("rate_limit_exceeded", f"A member may make {limit:,} requests a minute. Wait a minute.")
    request.state.principal = principal
    if principal.session and request.method not in READS:
        wanted = credentials.csrf_token(request.cookies[cookie_name(request)])
        if not hmac.compare_digest(request.headers.get("x-csrf-token", "").encode(), wanted.encode()):
            raise ForbiddenError("csrf_failed", "Send `csrfToken`, from /v1/me, as X-CSRF-Token. Reload the page.")
    return principal


ThePrincipal = Annotated[Principal, Depends(_principal)]


async def require_submodules(request: Request, principal: Principal, borrowed: list[str], owner: str) -> None:
    """Whoever steers something could read them through it."""
    if request.method not in READS and await principal.reach.among(borrowed) != set(borrowed):
        message = f"The {owner} has a private submodule that you may not use. Ask an admin to grant it."
        raise ForbiddenError("repository_access", message)


def guard(needed: Role) -> Callable[..., Awaitable[None]]:
    async def check(request: Request, principal: ThePrincipal, platform: ThePlatform, _: TheCaller) -> None:
        if not principal.role.includes(needed):
            message = f"This needs the role `{needed}`, and you have `{principal.role}`. Ask an admin."
            raise ForbiddenError("role_forbidden", message)
        # Here, so that no route about an agent can forget it. One that is out of reach looks like none.
        if (id := request.path_params.get("agentId")) and not principal.reach.is_whole:
            agent = await platform.database.read(lambda session: queries.agent(session, id))
            if not await principal.reach.has(agent.repository):
                raise queries.no_agent(id)
            await require_submodules(request, principal, agent.borrowed, "agent")
        await platform.refresh(if_older_than=2 if request.method in READS else 0)

    return check


async def caller(
    principal: ThePrincipal, overnight_settings: Annotated[str, Header(include_in_schema=False)] = "{}"
) -> Caller:
    """The command line lends its shell's run settings to its home's stack through this header."""
    try:
        overrides = json.loads(overnight_settings)
        RunSettings.model_validate(overrides)
    except (ValueError, RecursionError):
        raise InputError(
            "validation_error", "This server does not know your settings. Stop it, so that your version starts."
        ) from None
    is_operator = principal.key is not None and principal.key.id == keys.HOME_KEY
    if overrides and not is_operator:
        raise ForbiddenError("role_forbidden", "Only the home's own key may send `Overnight-Settings`.")
    return Caller(principal.name, is_operator, overrides, None if principal.reach.is_whole else principal.reach.has)


TheCaller = Annotated[Caller, Depends(caller)]


def _given(request: Request) -> str:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return encoded.strip()
    try:
        return base64.b64decode(encoded).decode().partition(":")[0] if scheme.lower() == "basic" else ""
    except ValueError:
        return ""
