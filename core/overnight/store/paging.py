"""Pages of records that have an id and a time."""

from collections.abc import Sequence
from typing import TypeVar

from sqlalchemy import ColumnElement, tuple_
from sqlmodel import Session, col, select

from overnight.errors import unknown_cursor
from overnight.store.queries import Page
from overnight.store.tables import Batch, Project, Proposal, Sweep

Row = TypeVar("Row", Sweep, Proposal, Project, Batch)


def newest(
    session: Session, table: type[Row], wanted: Sequence[ColumnElement[bool]], limit: int, cursor: str | None
) -> Page[Row]:
    order = (col(table.created_at), col(table.id))
    query = select(table).where(*wanted).order_by(*(column.desc() for column in order))
    if cursor:
        if not (last := session.exec(select(*order).where(col(table.id) == cursor)).first()):
            raise unknown_cursor()
        query = query.where(tuple_(*order) < tuple(last))
    rows = session.exec(query.limit(limit + 1)).all()
    return Page(rows[:limit], rows[limit - 1].id if len(rows) > limit else None)
