"""Members, and the rules by which someone who signs in becomes one."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import Session, col, delete, select

from overnight.errors import ConflictError, ForbiddenError, InputError, NotFoundError
from overnight.forge.types import Person
from overnight.settings import Settings
from overnight.states import Role
from overnight.store import paging
from overnight.store.database import take_turns
from overnight.store.tables import ApiKey, ForgeAccess, Identity, Member, SignIn, now
from overnight.text import headline

OWNER = "owner"
"""Whoever has a key that the server was started with."""
BY_ADMIN = "admin"
_NAME = re.compile(r"github:[a-z0-9][a-z0-9_-]{0,38}|[^@\s:]{1,64}@[^@\s:]{1,250}")


@dataclass(frozen=True)
class Claims:
    """What a provider vouches for."""

    provider: str
    subject: str
    display_name: str
    email: str | None = None
    """Only if it is verified."""
    login: str | None = None
    groups: Sequence[str] = ()

    @property
    def name(self) -> str:
        # Only ASCII, since lowering other letters could make one address of two.
        email = self.email.lower() if self.email and self.email.isascii() else ""
        if self.login:
            return f"github:{self.login.lower()}"
        return email if "@" in email and _NAME.fullmatch(email) else f"oidc:{self.subject}"


def get(session: Session, id: str) -> Member:
    if member := session.get(Member, id):
        return member
    raise NotFoundError("member_not_found", "There is no such member. `overnight members` lists them.")


def named(session: Session, name: str) -> Member | None:
    return session.exec(select(Member).filter_by(name=name)).first()


def page(session: Session, limit: int, cursor: str | None) -> paging.Page[Member]:
    return paging.ordered(session, select(Member), [Member.name], limit, cursor)


def github_account(session: Session, member: Member) -> Identity | None:
    return github_accounts(session, [member]).get(member.id)


def github_accounts(session: Session, members: Sequence[Member]) -> dict[str, Identity]:
    """By the member's id."""
    query = select(Identity).where(col(Identity.member_id).in_([each.id for each in members]))
    return {each.member_id: each for each in session.exec(query.where(col(Identity.login).is_not(None)))}


def owner(session: Session) -> Member:
    """No admin can lock out the one who runs the server."""
    take_turns(session.connection(), "members")
    member = named(session, OWNER) or _add(session, OWNER, "Owner", Role.ADMIN, BY_ADMIN)
    member.role, member.disabled = Role.ADMIN, False
    return member


def invite(session: Session, name: str, role: Role) -> Member:
    """Whoever first signs in under that name is this member."""
    name = name.strip().lower()
    if not (name.isprintable() and _NAME.fullmatch(name)):
        raise InputError("validation_error", "A member's name is an email address, or github:LOGIN.")
    take_turns(session.connection(), "members")
    if named(session, name):
        raise ConflictError("member_exists", f"{name} is a member already. Change their role instead.")
    return _add(session, name, name, role, BY_ADMIN)


def admit(session: Session, claims: Claims, settings: Settings) -> Member | str:
    """The member, or the code for why not. A refusal still takes back what the provider no longer grants."""
    take_turns(session.connection(), "members")
    identity = session.get(Identity, (claims.provider, claims.subject))
    member = session.get_one(Member, identity.member_id) if identity else named(session, claims.name)
    # An address or a login that has passed to someone else.
    if (
        member
        and not identity
        and session.exec(select(Identity).filter_by(member_id=member.id, provider=claims.provider)).first()
    ):
        return "not_allowed"
    if member and member.disabled:
        return "disabled"
    granted = _granted(claims, settings)
    # A linked account knows nothing of the groups that let its owner in.
    if member and member.admitted_by != BY_ADMIN and claims.login and not member.name.startswith("github:"):
        return "not_allowed"
    if member and member.admitted_by != BY_ADMIN and not granted:
        member.admitted_by = "nobody"
        for table in (SignIn, ApiKey):
            session.exec(delete(table).filter_by(member_id=member.id))
        return "not_allowed"
    if not member:
        if not granted:
            return "not_allowed"
        member = _add(session, claims.name, claims.name, *granted)
    elif granted and member.admitted_by != BY_ADMIN:
        member.role, member.admitted_by = granted
    member.display_name, member.signed_in_at = headline(claims.display_name, 100) or member.name, now()
    session.merge(Identity(provider=claims.provider, subject=claims.subject, member_id=member.id, login=claims.login))
    return member


def link(session: Session, member_id: str, claims: Claims) -> None:
    take_turns(session.connection(), "members")
    taken = session.get(Identity, (claims.provider, claims.subject))
    own = session.exec(select(Identity).filter_by(member_id=member_id, provider=claims.provider)).first()
    # Swapping accounts would free the old one from its owner's role and budget.
    if taken != own:
        raise ForbiddenError("already_linked", "That account, or this member, is linked already. An admin can undo it.")
    session.exec(delete(ForgeAccess).filter_by(member_id=member_id))
    session.merge(Identity(provider=claims.provider, subject=claims.subject, member_id=member_id, login=claims.login))


def unlink(session: Session, member_id: str) -> None:
    """Whoever next signs in under the member's name is the member."""
    for table in (Identity, ForgeAccess):
        session.exec(delete(table).filter_by(member_id=member_id))


def is_active(member: Member) -> bool:
    return not member.disabled and member.admitted_by != "nobody"


def on_forge(session: Session, kind: str, site: str, person: Person) -> Member | None:
    """The member behind a request that was made on a forge."""
    if kind == "gitea":
        return session.exec(select(Member).filter_by(gitea_login=person.login.lower())).first()
    linked = session.get(Identity, (site, str(person.id)))
    return session.get_one(Member, linked.member_id) if linked else named(session, f"github:{person.login.lower()}")


def _granted(claims: Claims, settings: Settings) -> tuple[Role, str] | None:
    groups = {group.lower() for group in claims.groups}
    mapped = {
        Role.ADMIN: settings.oidc_admin_groups,
        Role.MEMBER: settings.oidc_member_groups,
        Role.VIEWER: settings.oidc_viewer_groups,
    }
    for role, wanted in mapped.items():
        if groups & {group.lower() for group in wanted}:
            return role, "groups"
    name, allowed = claims.name, {each.lower() for each in settings.allowed_users}
    by_domain = _NAME.fullmatch(name) and "@" in name and f"@{name.partition('@')[2]}" in allowed
    return (settings.default_role, "list") if name in allowed or by_domain else None


def _add(session: Session, name: str, display_name: str, role: Role, admitted_by: str) -> Member:
    member = Member(
        id=f"member-{uuid.uuid4()}", name=name, display_name=display_name, role=role, admitted_by=admitted_by
    )
    session.add(member)
    session.flush()
    return member
