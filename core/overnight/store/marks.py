"""Moments that all processes must agree on."""

from datetime import datetime, timedelta

from sqlmodel import Session

from overnight.store.database import take_turns
from overnight.store.tables import Mark, now


def get(session: Session, name: str) -> datetime | None:
    return mark.at if (mark := session.get(Mark, name)) else None


def put(session: Session, name: str, at: datetime) -> None:
    take_turns(session.connection(), name)
    session.merge(Mark(name=name, at=at))


def first(session: Session, name: str) -> datetime:
    """When this was first called for the name."""
    if not get(session, name):
        take_turns(session.connection(), name)
    if not (at := get(session, name)):
        put(session, name, at := now())
    return at


def is_due(session: Session, name: str, every: timedelta) -> bool:
    """True for one caller in each period."""
    take_turns(session.connection(), name)
    if (last := get(session, name)) and now() - last < every:
        return False
    put(session, name, now())
    return True
