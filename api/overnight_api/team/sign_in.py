"""Routes for signing in. They take no key."""

import base64
import hmac
import json
import re
import time
from typing import Annotated, Any

import structlog
from fastapi import Depends, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field
from sqlmodel import Session

from overnight.errors import ForbiddenError
from overnight.runs.platform import Platform
from overnight.schema import Schema
from overnight.store import audit
from overnight.store.tables import Member
from overnight.team import credentials, members
from overnight.team.members import Claims
from overnight_api import auth
from overnight_api.auth import ThePlatform
from overnight_api.errors import UnauthorizedError
from overnight_api.routing import public_router
from overnight_api.schemas import Body
from overnight_api.team import providers
from overnight_api.team.providers import ProviderError, ProviderKind

_FLOW = "sign-in"
_FLOW_SECONDS = 900
_LIMITED = [Depends(auth.limit_strangers)]
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")

public = public_router("sign-in")
log = structlog.get_logger(__name__)

Text = Annotated[str, Query(max_length=4096)]


class Providers(Schema):
    oidc: bool
    github: bool


class Link(Body):
    token: str = Field(max_length=200)


class SignedIn(Schema):
    name: str


@public.get("/auth/providers")
async def list_providers(platform: ThePlatform) -> Providers:
    found = await providers.configured(platform)
    return Providers(oidc="oidc" in found, github="github" in found)


@public.post("/auth/link", dependencies=_LIMITED)
async def use_login_link(body: Link, request: Request, response: Response, platform: ThePlatform) -> SignedIn:
    """The token is in the link's fragment, so that no log holds it and no preview spends it."""

    def spend(session: Session) -> tuple[str, str] | None:
        member = credentials.spend_link(session, body.token)
        return (member.name, _begin(session, member, request, "link")) if member else None

    if not (signed := await platform.database.write(spend)):
        fix = "Run `overnight login`, or ask an admin, for a new one"
        raise UnauthorizedError("link_expired", f"This link is wrong, used, or over an hour old. {fix}.")
    _set(response, request, "session", signed[1], platform.settings.session_hours * 3600)
    return SignedIn(name=signed[0])


@public.get("/auth/{kind}", status_code=303, dependencies=_LIMITED)
async def begin_sign_in(
    kind: ProviderKind, request: Request, platform: ThePlatform, next: Text = "/", link: bool = False
) -> RedirectResponse:
    """`link`: add the GitHub account to whoever is signed in."""
    principal = await auth.identify(request) if link and kind == "github" else None
    if not (provider := (await providers.configured(platform)).get(kind)):
        return _refused("provider_failed")
    try:
        begun = await provider.begin(_callback(request, kind))
    except ProviderError as error:
        log.warning("sign-in failed", provider=provider.address, reason=str(error))
        return _refused("provider_failed")
    response = RedirectResponse(begun.pop("url"), 303)
    flow = {
        "begun": begun,
        "until": time.time() + _FLOW_SECONDS,
        "next": next[:1000] if _OWN_PATH.fullmatch(next) else "/",
    }
    flow["link"] = principal.session.id if principal and principal.session else None
    sealed = await platform.keyring.seal(json.dumps(flow).encode(), f"{_FLOW} {kind}")
    _set(response, request, _FLOW, base64.urlsafe_b64encode(sealed).decode().rstrip("="), _FLOW_SECONDS)
    return response


@public.get("/auth/{kind}/callback", status_code=303, dependencies=_LIMITED)
async def finish_sign_in(
    kind: ProviderKind, request: Request, platform: ThePlatform, state: Text = "", code: Text = ""
) -> RedirectResponse:
    provider, flow = (await providers.configured(platform)).get(kind), await _flow(request, platform, kind)
    if not provider or not flow or not hmac.compare_digest(state.encode(), flow["begun"]["state"].encode()):
        return _refused("expired")
    try:
        claims = await provider.finish(_callback(request, kind), code, flow["begun"])
    except ProviderError as error:
        log.warning("sign-in failed", provider=provider.address, reason=str(error))
        return _refused("provider_failed")
    response = RedirectResponse(flow["next"], 303)
    _set(response, request, _FLOW, "", 0)
    try:
        if flow["link"]:
            await _link(request, platform, flow["link"], claims)
        else:
            _set(
                response,
                request,
                "session",
                await _admit(request, platform, claims, kind),
                platform.settings.session_hours * 3600,
            )
    except ForbiddenError as error:
        return _refused(error.code)
    return response


async def _admit(request: Request, platform: Platform, claims: Claims, kind: str) -> str:
    def admit(session: Session) -> tuple[str, str]:
        if isinstance(member := members.admit(session, claims, platform.settings), str):
            audit.add(session, claims.name, kind, "sign_in", allowed=False, address=auth.address_of(request))
            return "", member
        return _begin(session, member, request, kind), ""

    token, refusal = await platform.database.write(admit)
    if refusal:
        raise ForbiddenError(refusal, "")
    return token


async def _link(request: Request, platform: Platform, session_id: str, claims: Claims) -> None:
    principal = await auth.identify(request)
    if not (principal and principal.session and principal.session.id == session_id):
        raise ForbiddenError("expired", "")
    member_id = principal.session.member_id

    def link(session: Session) -> None:
        members.link(session, member_id, claims)
        audit.add(session, principal.name, "browser", "link_github", claims.name, address=auth.address_of(request))

    await platform.database.write(link)


def _begin(session: Session, member: Member, request: Request, via: str) -> str:
    audit.add(session, member.name, via, "sign_in", details={"role": member.role}, address=auth.address_of(request))
    hours = request.app.state.platform.settings.session_hours
    return credentials.begin_session(session, member, hours, request.headers.get("user-agent", ""))


async def _flow(request: Request, platform: Platform, kind: str) -> dict[str, Any] | None:
    try:
        sealed = base64.urlsafe_b64decode(request.cookies.get(auth.cookie_name(request, _FLOW), "") + "==")
    except ValueError:
        return None
    flow: dict[str, Any] | None = json.loads(await platform.keyring.unseal(sealed, f"{_FLOW} {kind}") or "null")
    return flow if flow and time.time() < flow["until"] else None


def _callback(request: Request, kind: str) -> str:
    return f"{auth.base_url(request)}/auth/{kind}/callback"


def _set(response: Response, request: Request, purpose: str, value: str, seconds: float) -> None:
    name, secure = auth.cookie_name(request, purpose), auth.is_secure(request)
    response.set_cookie(name, value, max_age=int(seconds), httponly=True, secure=secure, samesite="lax")


def _refused(code: str) -> RedirectResponse:
    return RedirectResponse(f"/sign-in?error={code}", 303)
