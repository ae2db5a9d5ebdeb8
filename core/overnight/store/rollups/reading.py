"""A period's sums, from the roll-ups that are good and the records of those that are not."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, date, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, select, true, tuple_
from sqlmodel import Session, col, func

from overnight.states import Group, Trade
from overnight.store.queries import visible
from overnight.store.rollups import sources
from overnight.store.rollups.sources import Source, Sum
from overnight.store.tables import Agent, Rollup, Spend, Stale, now

ALL = "*"
"""In the place of a repository: the day's total, so that an admin's figures need no row of each."""
# Longer than a transaction takes, and than machines' clocks differ.
_LATE = timedelta(hours=1)

_MOST_NAMED = 1000

Sums = dict[str, Sum]
"""By name. Any other name gives an empty one."""


def first_day(days: int) -> date:
    """Of a period that ends today."""
    return now().date() - timedelta(days=days - 1)


def open_day() -> date:
    """The first whose spending steps may still add to. They mark nothing, so it is not rolled up yet."""
    return (now() - _LATE).date()


def added_up(source: Source) -> list[ColumnElement[Any]]:
    """The columns of a `Sum`. Joining strings is slow, so it is done only where there are any."""
    packed = func.aggregate_strings(col(Rollup.packed), "") if source in (Source.PULLS, Source.CONDUCT) else None
    return [func.sum(Rollup.number), func.sum(Rollup.usd), func.max(Rollup.latest), func.coalesce(packed, "")]


def sums(
    session: Session, source: Source, first: date, repositories: Collection[str] | None, most: int | None = None
) -> Sums:
    """Its queries must all see one moment, as those of `Database.read` do.

    With `most`, it has that many with the highest numbers, and may lack others.
    """
    still_open, connection = open_day(), session.connection()

    def in_period(table: type[Stale] | type[Rollup]) -> ColumnElement[bool]:
        own = (col(table.source) == source) & (col(table.day) >= first)
        return own & (col(table.day) < still_open) if source == Source.SPEND else own

    marks = select(col(Stale.day), col(Stale.repository)).where(
        in_period(Stale), _among(Stale.repository, repositories)
    )
    stale: dict[date, set[str]] = defaultdict(set)
    for day, repository in connection.execute(marks.distinct()).all():
        stale[day].add(repository)
    found: Sums = defaultdict(Sum, _unrolled(session, source, first, still_open, repositories))
    for day, places in stale.items():
        for name, added in _by_name(sources.entries(session, source, day, places)).items():
            found[name] = found[name].plus(added)

    on, place = col(Rollup.day), col(Rollup.repository)
    good = place == ALL if repositories is None else place.in_(repositories)
    if stale:
        is_fresh = tuple_(on, place).not_in(marks)
        parts = on.in_(stale) & (place != ALL) & is_fresh
        good = (good & on.not_in(stale)) | parts if repositories is None else good & is_fresh
    query = select(col(Rollup.name), *added_up(source)).where(in_period(Rollup), good).group_by(col(Rollup.name))
    if most and len(found) <= _MOST_NAMED:
        # The records can lift only their own names among the highest.
        order = (col(Rollup.name).in_(found), func.sum(Rollup.number), func.max(Rollup.latest))
        query = query.order_by(*(each.desc() for each in order), col(Rollup.name).desc()).limit(most + len(found))
    for name, *parts_of_sum in connection.execute(query).all():
        found[name] = found[name].plus(Sum(*parts_of_sum))
    return found


def sums_since(session: Session, source: Source, moment: datetime, repositories: Collection[str]) -> Sums:
    """For a period that begins within a day, whose rest is read from the records. Spending has no time of day."""
    day = moment.astimezone(UTC).date()
    found = sums(session, source, day + timedelta(days=1), repositories)
    for _, name, added in sources.entries(session, source, day, repositories, moment):
        found[name] = found[name].plus(added)
    return found


def _by_name(entries: sources.Entries) -> Sums:
    """One day at a time, since `packed` is copied whenever it grows."""
    found: Sums = defaultdict(Sum)
    for _, name, added in entries:
        found[name] = found[name].plus(added)
    return found


def _unrolled(
    session: Session, source: Source, first: date, still_open: date, repositories: Collection[str] | None
) -> Sums:
    """What steps still change, and so is in no roll-up."""
    if source == Source.SPEND:
        same = (col(Spend.day), col(Spend.purpose))
        spent = select(*same, func.sum(Spend.usd)).group_by(*same)
        spent = spent.where(col(Spend.day) >= max(first, still_open), _among(Spend.repository, repositories))
        return {f"{day}\n{purpose}": Sum(usd=usd) for day, purpose, usd in session.connection().execute(spent)}
    if source == Source.REVIEWS:
        busy = select(col(Agent.unpriced), func.count(), func.sum(Agent.cost_usd)).group_by(col(Agent.unpriced))
        busy = busy.filter_by(trade=Trade.REVIEWER, group=Group.WORKING)
        busy = busy.where(visible(repositories), col(Agent.created_at) >= sources.midnight(first))
        rows = session.connection().execute(busy)
        return {"unpriced" if unpriced else "priced": Sum(number, usd) for unpriced, number, usd in rows}
    return {}


def _among(repository: str, repositories: Collection[str] | None) -> ColumnElement[bool]:
    return true() if repositories is None else col(repository).in_(repositories)
