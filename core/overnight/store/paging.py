"""Lists, a page at a time. A cursor names the last item, so rows that are added meanwhile shift nothing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from sqlalchemy import inspect, tuple_
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import Select, SelectOfScalar

from overnight.errors import InputError
from overnight.text import storable

T = TypeVar("T")
Join = Select[*tuple[Any, ...]]
"""Only the caller knows the type of its rows."""


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    next_cursor: str | None


def first(session: Session, query: SelectOfScalar[T] | Join, limit: int, cursor_of: Callable[[T], object]) -> Page[T]:
    """Of a query that has its order, and starts after any cursor."""
    rows: Sequence[Any] = session.exec(query.limit(limit + 1)).all()
    return Page(rows[:limit], str(cursor_of(rows[limit - 1])) if len(rows) > limit else None)


def by_name(names: Iterable[str], limit: int, cursor: str | None) -> Page[str]:
    """Of names that are at hand, so that only the page's are looked up."""
    rest = sorted(each for each in names if each > (cursor or ""))
    return Page(rest[:limit], rest[limit - 1] if len(rest) > limit else None)


def newest(session: Session, query: SelectOfScalar[T] | Join, by: datetime, limit: int, cursor: str | None) -> Page[T]:
    """`by` is a column of one of the query's tables, whose ids are the cursors."""
    return ordered(session, query, [by], limit, cursor, descending=True)


def ordered(
    session: Session,
    query: SelectOfScalar[T] | Join,
    by: Sequence[object],
    limit: int,
    cursor: str | None,
    *,
    descending: bool = False,
) -> Page[T]:
    """`by` are columns of one of the query's tables, whose ids are the cursors."""
    table = inspect(col(by[0]), raiseerr=True).class_
    order: list[Any] = [col(each) for each in (*by, table.id)]
    if cursor:
        if not (last := session.exec(select(*order).where(table.id == storable(cursor))).first()):
            raise unknown_cursor()
        query = query.where(tuple_(*order) < tuple(last) if descending else tuple_(*order) > tuple(last))

    def id_of(row: Any) -> object:
        return row.id if isinstance(row, table) else getattr(row, table.__name__).id

    return first(session, query.order_by(*(each.desc() if descending else each for each in order)), limit, id_of)


def unknown_cursor() -> InputError:
    return InputError("validation_error", "`cursor` is not from this list. Pass the last `nextCursor` as it is.")
