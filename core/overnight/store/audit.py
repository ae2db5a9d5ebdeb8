"""The audit log. It is only ever added to."""

import uuid
from typing import Any

from sqlmodel import Session, select

from overnight.store import paging
from overnight.store.paging import Page
from overnight.store.tables import Audit
from overnight.text import storable

_MAX_CHARACTERS = 500


def add(session: Session, actor: str, via: str, action: str, target: str = "", **more: Any) -> None:
    actor, target = storable(actor[:_MAX_CHARACTERS]), storable(target[:_MAX_CHARACTERS])
    session.add(Audit(id=uuid.uuid4().hex, actor=actor, via=via, action=action, target=target, **more))


def page(session: Session, limit: int, cursor: str | None, actor: str | None = None) -> Page[Audit]:
    """Newest first."""
    query = select(Audit).filter_by(actor=actor) if actor else select(Audit)
    return paging.newest(session, query, Audit.at, limit, cursor)
