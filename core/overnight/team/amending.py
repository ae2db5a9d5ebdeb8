"""An admin's changes to a member, and what follows from each."""

from dataclasses import dataclass

from sqlmodel import Session, delete

from overnight.errors import ConflictError
from overnight.states import Role
from overnight.store.tables import ForgeAccess, Member
from overnight.team import credentials, members


@dataclass(frozen=True)
class Amendment:
    """What is None stays as it is."""

    role: Role | None = None
    disabled: bool | None = None
    repositories: list[str] | None = None
    unlink: bool = False
    gitea_login: str | None = None
    """Empty removes it."""


def amend(session: Session, member_id: str, change: Amendment, by: str) -> Member:
    member = members.get(session, member_id)
    if member.name == by and (change.disabled or change.role not in (None, Role.ADMIN)):
        raise ConflictError("last_resort", "You cannot take your own rights away. Ask another admin to.")
    # A form that is saved with the role as it was must not cut the member loose from their groups.
    if change.role and (change.role != member.role or not members.is_active(member)):
        member.role, member.admitted_by = change.role, members.BY_ADMIN
    if change.repositories is not None:
        member.repositories = change.repositories
    if change.unlink:
        members.unlink(session, member_id)
    if change.gitea_login is not None:
        member.gitea_login = change.gitea_login.lower() or None
        session.exec(delete(ForgeAccess).filter_by(member_id=member_id))
    if change.disabled is not None:
        member.disabled = change.disabled
    if change.disabled:
        credentials.end_sessions(session, member_id)
    return member
