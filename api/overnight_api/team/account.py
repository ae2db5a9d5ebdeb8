"""Routes for one's own account: who I am, my sessions and my keys."""

from datetime import datetime
from typing import Annotated

from fastapi import Path, Request
from pydantic import Field
from sqlmodel import Session

from overnight.errors import ForbiddenError
from overnight.schema import Schema
from overnight.states import Role
from overnight.store import tables
from overnight.team import credentials, members
from overnight.team.callers import Principal
from overnight_api import auditing, auth
from overnight_api.auth import ThePlatform, ThePrincipal
from overnight_api.routing import new_router
from overnight_api.schemas import Body, Grants, Identified, Items, PageLimit, Word, items_of

router = new_router("account", write=Role.VIEWER)


class Me(Schema):
    name: str
    display_name: str
    role: Role
    api_key_name: str | None
    created_at: datetime
    user_email: str | None
    github_login: str | None
    csrf_token: str | None = Field(description="A browser sends it as X-CSRF-Token with every change.")


class SignIn(Schema):
    id: str
    browser: str
    current: bool
    created_at: datetime
    expires_at: datetime


class NewKey(Body):
    name: Word = Field(min_length=1, max_length=100)
    role: Role = Role.MEMBER
    repositories: Grants | None = Field(default=None, description="Default: all that its owner may use.")
    expires_in_days: int = Field(default=90, ge=1, le=366)


class Key(Schema):
    id: str
    name: str
    owner: str
    role: Role
    repositories: list[str] | None
    created_at: datetime
    expires_at: datetime | None
    used_at: datetime | None = Field(description="To the hour.")


class CreatedKey(Key):
    key: str = Field(description="It is never shown again.")


class LoginLink(Schema):
    url: str = Field(description="It works once, within an hour.")


@router.get("/me")
async def get_me(request: Request, principal: ThePrincipal, platform: ThePlatform) -> Me:
    member, credential = principal.member, principal.key or principal.session
    assert credential, "a principal has shown one or the other"
    linked = await platform.database.read(lambda session: members.github_account(session, member)) if member else None
    return Me(
        name=principal.name,
        display_name=member.display_name if member else principal.name,
        role=principal.role,
        api_key_name=principal.key.name if principal.key else None,
        created_at=credential.created_at,
        user_email=principal.name if "@" in principal.name else None,
        github_login=linked.login if linked else None,
        csrf_token=credentials.csrf_token(request.cookies[auth.cookie_name(request)]) if principal.session else None,
    )


@router.post("/login-link")
async def make_login_link(request: Request, principal: ThePrincipal, platform: ThePlatform) -> LoginLink:
    """With a key that the server was started with, it signs in as `owner`, an admin."""
    if principal.member:
        raise ForbiddenError("role_forbidden", "Only the server's own key makes this link. Sign in with the browser.")
    token = await platform.database.write(lambda session: credentials.make_link(session, members.owner(session)))
    return LoginLink(url=f"{auth.base_url(request)}/sign-in#{token}")


@router.get("/sessions")
async def list_sessions(principal: ThePrincipal, platform: ThePlatform) -> Items[SignIn]:
    own, current = _member_id(principal), principal.session.id if principal.session else None
    rows = await platform.database.read(lambda session: credentials.sessions(session, own))
    return Items(items=[SignIn(**row.model_dump(), current=row.id == current) for row in rows])


@router.delete("/sessions/{sessionId}")
async def end_session(
    id: Annotated[str, Path(alias="sessionId")], principal: ThePrincipal, platform: ThePlatform
) -> Identified:
    """`current` signs out."""
    refuse_members_key(principal)
    id = principal.session.id if id == "current" and principal.session else id
    await platform.database.write(lambda session: credentials.end_sessions(session, _member_id(principal), id))
    return Identified(id=id)


@router.get("/keys")
async def list_keys(
    principal: ThePrincipal, platform: ThePlatform, limit: PageLimit = 20, cursor: str | None = None
) -> Items[Key]:
    """One's own, newest first. An admin gets everyone's."""
    page = await platform.database.read(lambda session: credentials.keys(session, _whose(principal), limit, cursor))
    return items_of(page, lambda row: _view(*row))


@router.post("/keys", status_code=201)
async def create_key(body: NewKey, request: Request, principal: ThePrincipal, platform: ThePlatform) -> CreatedKey:
    refuse_members_key(principal)

    def make(session: Session) -> CreatedKey:
        member = principal.member or members.owner(session)
        key, token = credentials.make_key(
            session, member, body.name, body.role, body.repositories, body.expires_in_days
        )
        return CreatedKey(**dict(_view(key, member)), key=token)

    made = await platform.database.write(make)
    auditing.note(request, made.id, **body.model_dump(mode="json"))
    return made


@router.delete("/keys/{keyId}")
async def revoke_key(
    id: Annotated[str, Path(alias="keyId")], principal: ThePrincipal, platform: ThePlatform
) -> Identified:
    if not (principal.key and principal.key.id == id):
        refuse_members_key(principal)
    await platform.database.write(lambda session: credentials.revoke_key(session, id, _whose(principal)))
    return Identified(id=id)


def refuse_members_key(principal: Principal) -> None:
    """Or a key could outlast its own expiry and revocation, and a narrow one could lock its owner out."""
    if principal.member and principal.key:
        raise ForbiddenError(
            "role_forbidden", "A member's key cannot manage keys, links or sessions. Use the dashboard."
        )


def _member_id(principal: Principal) -> str:
    return principal.member.id if principal.member else "nobody"


def _whose(principal: Principal) -> str | None:
    return None if principal.role == Role.ADMIN else _member_id(principal)


def _view(key: tables.ApiKey, member: tables.Member) -> Key:
    return Key(**key.model_dump(), owner=member.name)
