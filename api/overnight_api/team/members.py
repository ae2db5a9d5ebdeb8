"""Routes with which admins manage members."""

from datetime import datetime
from typing import Annotated

from fastapi import Path, Request
from pydantic import Field, StrictBool
from sqlmodel import Session

from overnight.schema import Schema
from overnight.states import Role
from overnight.store import tables
from overnight.team import amending, credentials, members
from overnight_api import auditing, auth
from overnight_api.auth import ThePlatform, ThePrincipal
from overnight_api.routing import admin_router
from overnight_api.schemas import Body, Grants, Identified, Items, PageLimit, items_of
from overnight_api.team.account import LoginLink, refuse_members_key

router = admin_router("members")

MemberId = Annotated[str, Path(alias="memberId")]


class Member(Schema):
    id: str
    name: str
    display_name: str
    role: Role
    admitted_by: str = Field(description="`admin`; or `groups`, `list` or `nobody`, which each sign-in decides again.")
    disabled: bool
    repositories: list[str]
    github_login: str | None
    gitea_login: str | None
    created_at: datetime
    signed_in_at: datetime | None


class Invitation(Body):
    name: str = Field(max_length=320, description="An email address, or `github:LOGIN`.")
    role: Role = Role.MEMBER
    repositories: Grants = []


class Change(Body):
    role: Role | None = Field(default=None, description="From then on, their groups no longer decide it.")
    disabled: StrictBool | None = None
    repositories: Grants | None = None
    unlink: StrictBool = Field(default=False, description="Forget their accounts at providers, as for a new one.")
    gitea_login: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_.-]{0,100}$")


@router.get("/members")
async def list_members(platform: ThePlatform, limit: PageLimit = 20, cursor: str | None = None) -> Items[Member]:
    """By name."""

    def read(session: Session) -> Items[Member]:
        page = members.page(session, limit, cursor)
        linked = members.github_accounts(session, page.items)
        return items_of(page, lambda member: _view(member, linked.get(member.id)))

    return await platform.database.read(read)


@router.post("/members", status_code=201)
async def invite_member(body: Invitation, request: Request, platform: ThePlatform) -> Member:
    """They can then sign in, whether or not a group or the allow-list has them."""

    def invite(session: Session) -> Member:
        member = members.invite(session, body.name, body.role)
        member.repositories = body.repositories
        return _view(member, None)

    member = await platform.database.write(invite)
    auditing.note(request, member.name, role=body.role, repositories=body.repositories)
    return member


@router.patch("/members/{memberId}")
async def change_member(
    id: MemberId, body: Change, request: Request, principal: ThePrincipal, platform: ThePlatform
) -> Member:
    def change(session: Session) -> Member:
        member = amending.amend(session, id, amending.Amendment(**dict(body)), by=principal.name)
        return _view(member, members.github_account(session, member))

    member = await platform.database.write(change)
    auditing.note(request, member.name, **body.model_dump(mode="json", exclude_defaults=True))
    return member


@router.post("/members/{memberId}/login-link")
async def make_member_link(id: MemberId, request: Request, principal: ThePrincipal, platform: ThePlatform) -> LoginLink:
    """For a team without a provider. Whoever opens it is that member."""
    refuse_members_key(principal)

    def make(session: Session) -> tuple[str, str]:
        member = members.get(session, id)
        return member.name, credentials.make_link(session, member)

    name, token = await platform.database.write(make)
    auditing.note(request, name)
    return LoginLink(url=f"{auth.base_url(request)}/sign-in#{token}")


@router.delete("/members/{memberId}/sessions")
async def end_member_sessions(id: MemberId, platform: ThePlatform) -> Identified:
    await platform.database.write(lambda session: credentials.end_sessions(session, members.get(session, id).id))
    return Identified(id=id)


def _view(member: tables.Member, linked: tables.Identity | None) -> Member:
    return Member(**member.model_dump(), github_login=linked.login if linked else None)
