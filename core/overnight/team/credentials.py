"""What a member proves themselves with: sessions, the links that begin one, and API keys."""

import hmac
import secrets
import uuid
from collections.abc import Sequence
from datetime import timedelta

from sqlmodel import Session, col, delete, select

from overnight.errors import InputError, NotFoundError
from overnight.states import Role
from overnight.store import paging
from overnight.store.keys import digest
from overnight.store.tables import ApiKey, Member, SignIn, now
from overnight.team import members
from overnight.text import headline

LINK_LIFE = timedelta(hours=1)
MAX_KEYS = 100
KEY_PREFIX = "ovn_"


def begin_session(session: Session, member: Member, hours: float, browser: str) -> str:
    member.signed_in_at = now()
    return _issue(session, member, timedelta(hours=hours), browser=headline(browser, 200))


def make_link(session: Session, member: Member) -> str:
    return _issue(session, member, LINK_LIFE, is_link=True)


def spend_link(session: Session, token: str) -> Member | None:
    """Of two who try one link at once, one gets it."""
    spent = delete(SignIn).filter_by(digest=digest(token), is_link=True).where(col(SignIn.expires_at) > now())
    id = session.connection().execute(spent.returning(col(SignIn.member_id))).scalar()
    return member if id and members.is_active(member := session.get_one(Member, id)) else None


def find_session(session: Session, token: str) -> SignIn | None:
    query = select(SignIn).filter_by(digest=digest(token), is_link=False)
    return session.exec(query.where(SignIn.expires_at > now())).first()


def csrf_token(token: str) -> str:
    return hmac.digest(token.encode(errors="replace"), b"csrf", "sha256").hex()


def sessions(session: Session, member_id: str) -> Sequence[SignIn]:
    query = select(SignIn).filter_by(member_id=member_id, is_link=False).where(SignIn.expires_at > now())
    return session.exec(query.order_by(col(SignIn.created_at).desc())).all()


def end_sessions(session: Session, member_id: str, id: str | None = None) -> None:
    """All of them, with any links, or one."""
    own = delete(SignIn).filter_by(member_id=member_id)
    if not session.exec(own.filter_by(id=id) if id else own).rowcount and id:
        raise NotFoundError("session_not_found", "You have no such session. It may have ended.")


def make_key(
    session: Session, member: Member, name: str, role: Role, repositories: list[str] | None, days: int
) -> tuple[ApiKey, str]:
    if not member.role.includes(role):
        raise InputError("validation_error", f"A key cannot do more than its owner, who is a {member.role}.")
    if role == Role.ADMIN and repositories is not None:
        raise InputError("validation_error", "An admin's key could lift its own limit on repositories. Use `member`.")
    session.exec(delete(ApiKey).where(col(ApiKey.member_id) == member.id, col(ApiKey.expires_at) <= now()))
    if len(keys(session, member.id, MAX_KEYS, None).items) >= MAX_KEYS:
        raise InputError("validation_error", f"A member may have {MAX_KEYS} keys. Revoke one first.")
    token = KEY_PREFIX + secrets.token_hex(32)
    key = ApiKey(id=f"key-{uuid.uuid4()}", name=name, digest=digest(token), member_id=member.id, role=role)
    key.repositories, key.expires_at = repositories, now() + timedelta(days=days)
    session.add(key)
    return key, token


def keys(session: Session, member_id: str | None, limit: int, cursor: str | None) -> paging.Page[tuple[ApiKey, Member]]:
    """None: everyone's."""
    query = select(ApiKey, Member).join(Member)
    query = query.where(Member.id == member_id) if member_id else query
    return paging.newest(session, query, ApiKey.created_at, limit, cursor)


def revoke_key(session: Session, id: str, member_id: str | None) -> None:
    key = session.get(ApiKey, id)
    if not key or not key.member_id or member_id not in (None, key.member_id):
        raise NotFoundError("api_key_not_found", "There is no such key. `overnight keys` lists them.")
    session.delete(key)


def _issue(session: Session, member: Member, life: timedelta, *, is_link: bool = False, browser: str = "") -> str:
    session.exec(delete(SignIn).where(col(SignIn.member_id) == member.id, col(SignIn.expires_at) <= now()))
    token = secrets.token_urlsafe(32)
    session.add(
        SignIn(
            id=f"session-{uuid.uuid4()}",
            digest=digest(token),
            member_id=member.id,
            is_link=is_link,
            browser=browser,
            expires_at=now() + life,
        )
    )
    return token
