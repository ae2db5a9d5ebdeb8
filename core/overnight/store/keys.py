"""API keys. Only their digests are stored."""

import hashlib

from sqlmodel import Session, select

from overnight.store.database import take_turns
from overnight.store.tables import ApiKey

HOME_KEY = "home"
"""The key in the home folder. Whoever can read it is the person who runs the stack."""
ADMIN_KEY = "admin"


def register(session: Session, home: str | None, admin: str | None) -> None:
    """The keys that a server is started with."""
    take_turns(session.connection(), "api keys")
    put(session, HOME_KEY, home)
    put(session, ADMIN_KEY, admin if admin != home else None)


def put(session: Session, name: str, key: str | None) -> None:
    """Make `key` the only key of that name; None revokes it."""
    current = session.get(ApiKey, name)
    if key is None:
        if current:
            session.delete(current)
    elif not current or current.digest != _digest(key):
        session.merge(ApiKey(name=name, digest=_digest(key)))


def find(session: Session, key: str) -> ApiKey | None:
    return session.exec(select(ApiKey).where(ApiKey.digest == _digest(key))).first()


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
