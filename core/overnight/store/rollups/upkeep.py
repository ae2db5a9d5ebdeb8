"""Storing stale cells again."""

from collections import defaultdict
from collections.abc import Collection
from datetime import date
from functools import partial

from sqlalchemy import delete, insert, literal, select
from sqlmodel import Session, col

from overnight.store.database import Database, take_turns
from overnight.store.rollups import reading, sources
from overnight.store.rollups.reading import ALL
from overnight.store.rollups.sources import Source, Sum
from overnight.store.tables import Rollup, Stale

_COLUMNS = ("source", "day", "repository", "name", "number", "usd", "latest", "packed")


async def tend(database: Database) -> None:
    """A transaction for each source and day, so that SQLite's other writers get their turns."""
    for source, day in await database.read(due):
        await database.write(partial(refresh, source=source, day=day))


def due(session: Session) -> list[tuple[Source, date]]:
    is_due = (col(Stale.source) != Source.SPEND) | (col(Stale.day) < reading.open_day())
    marks = select(col(Stale.source), col(Stale.day)).where(is_due).distinct()
    return [(Source(source), day) for source, day in session.execute(marks.order_by(col(Stale.day).desc()))]


def refresh(session: Session, source: Source, day: date) -> None:
    take_turns(connection := session.connection(), "rollups")
    # The marks go before the records are read: a change that commits in between leaves its own.
    taken = delete(Stale).filter_by(source=source, day=day).returning(col(Stale.repository))
    if not (repositories := set(connection.scalars(taken))):
        return
    connection.execute(
        delete(Rollup).filter_by(source=source, day=day).where(col(Rollup.repository).in_([ALL, *repositories]))
    )
    if rows := _rows(session, source, day, repositories):
        connection.execute(insert(Rollup), rows)
    same = (col(Rollup.source), col(Rollup.day), col(Rollup.name))
    totals = select(*same[:2], literal(ALL), same[2], *reading.added_up(source)).filter_by(source=source, day=day)
    connection.execute(insert(Rollup).from_select(_COLUMNS, totals.group_by(*same)))


def _rows(session: Session, source: Source, day: date, repositories: Collection[str]) -> list[dict[str, object]]:
    found: dict[tuple[str, str], Sum] = defaultdict(Sum)
    for repository, name, added in sources.entries(session, source, day, repositories):
        found[repository, name] = found[repository, name].plus(added)
    return [dict(zip(_COLUMNS, (source, day, *key, *total), strict=True)) for key, total in found.items()]
