"""The audit log. It is only ever added to."""

import uuid
from typing import Any

from sqlalchemy import tuple_
from sqlmodel import Session, col, select

from overnight.errors import unknown_cursor
from overnight.store.queries import Page
from overnight.store.tables import Audit
from overnight.text import storable

_MAX_CHARACTERS = 500


def add(session: Session, actor: str, via: str, action: str, target: str = "", **more: Any) -> None:
    actor, target = storable(actor[:_MAX_CHARACTERS]), storable(target[:_MAX_CHARACTERS])
    session.add(Audit(id=uuid.uuid4().hex, actor=actor, via=via, action=action, target=target, **more))


def page(session: Session, limit: int, cursor: str | None, actor: str | None = None) -> Page[Audit]:
    """Newest first."""
    order = (col(Audit.at), col(Audit.id))
    query = select(Audit).order_by(*(column.desc() for column in order))
    if actor:
        query = query.filter_by(actor=actor)
    if cursor:
        if not (last := session.exec(select(*order).where(Audit.id == cursor)).first()):
            raise unknown_cursor()
        query = query.where(tuple_(*order) < tuple(last))
    rows = session.exec(query.limit(limit + 1)).all()
    return Page(rows[:limit], rows[limit - 1].id if len(rows) > limit else None)
