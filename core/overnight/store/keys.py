"""API keys. Only their digests are stored."""

import hashlib
from datetime import timedelta

from sqlmodel import Session, select

from overnight.store.database import take_turns
from overnight.store.tables import ApiKey, now

HOME_KEY = "home"
"""The key in the home folder. Whoever can read it is the person who runs the stack."""
ADMIN_KEY = "admin"
USE_PRECISION = timedelta(hours=1)


def register(session: Session, home: str | None, admin: str | None) -> None:
    """The keys that a server is started with."""
    take_turns(session.connection(), "api keys")
    _put(session, HOME_KEY, home)
    _put(session, ADMIN_KEY, admin if admin != home else None)


def find(session: Session, key: str) -> ApiKey | None:
    found = session.exec(select(ApiKey).where(ApiKey.digest == digest(key))).first()
    return found if found and not (found.expires_at and found.expires_at <= now()) else None


def digest(token: str) -> str:
    """Tokens are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _put(session: Session, name: str, key: str | None) -> None:
    current = session.get(ApiKey, name)
    if key is None:
        if current:
            session.delete(current)
    elif not current or current.digest != digest(key):
        session.merge(ApiKey(id=name, name=name, digest=digest(key)))
