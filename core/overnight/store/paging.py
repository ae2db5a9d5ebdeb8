"""Lists, a page at a time. A cursor holds the last item's place, so rows that come or go meanwhile shift nothing."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from pydantic_core import from_json, to_json
from sqlalchemy import inspect, tuple_
from sqlmodel import Session, col
from sqlmodel.sql.expression import Select, SelectOfScalar

from overnight.errors import InputError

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
    """`by` is a column of one of the query's tables, whose ids break ties."""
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
    """`by` are text or time columns of one of the query's tables, whose ids break ties."""
    table = inspect(col(by[0]), raiseerr=True).class_
    order: list[Any] = [col(each) for each in (*by, table.id)]
    if cursor:
        last = _place(cursor, table, order)
        query = query.where(tuple_(*order) < last if descending else tuple_(*order) > last)

    def cursor_of(row: Any) -> str:
        own = row if isinstance(row, table) else getattr(row, table.__name__)
        return cursor_at(table, *(getattr(own, each.key) for each in order))

    return first(session, query.order_by(*(each.desc() if descending else each for each in order)), limit, cursor_of)


def cursor_at(table: type, *place: str | datetime) -> str:
    """An id alone would lead nowhere once its row was deleted."""
    return urlsafe_b64encode(to_json([table.__name__, *place])).decode().rstrip("=")


def _place(cursor: str, table: Any, order: Sequence[Any]) -> tuple[str | datetime, ...]:
    try:
        name, *texts = from_json(urlsafe_b64decode(f"{cursor}=="))
        if name == table.__name__ and all(isinstance(each, str) for each in texts):
            kinds = (table.model_fields[each.key].annotation for each in order)
            return tuple(
                datetime.fromisoformat(text).astimezone(UTC) if kind is datetime else text
                for kind, text in zip(kinds, texts, strict=True)
            )
    except (ValueError, TypeError, OverflowError):
        pass
    raise unknown_cursor()


def unknown_cursor() -> InputError:
    return InputError("validation_error", "`cursor` is not from this list. Pass the last `nextCursor` as it is.")
