"""A period's sums, from the roll-ups that are good and the records of those that are not."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date, timedelta

from sqlalchemy import ColumnElement, select, tuple_
from sqlmodel import Session, col, func

from overnight.states import Group, Trade
from overnight.store.queries import visible
from overnight.store.rollups import sources
from overnight.store.rollups.sources import Source, Sum
from overnight.store.tables import Agent, Rollup, Spend, Stale, now

ALL = "*"
"""In the place of a repository: the day's total, so that an admin's figures need no row of each."""
ADDED_UP = (
    func.sum(Rollup.number),
    func.sum(Rollup.usd),
    func.max(Rollup.latest),
    # SQLite makes NULL of strings that are all empty.
    func.coalesce(func.aggregate_strings(col(Rollup.hours), ""), ""),
)
# Longer than a transaction takes, and than machines' clocks differ.
_LATE = timedelta(hours=1)

Sums = dict[Source, dict[str, Sum]]
Cells = dict[tuple[Source, date], set[str]]


def first_day(days: int) -> date:
    """Of a period that ends today."""
    return now().date() - timedelta(days=days - 1)


def open_day() -> date:
    """The first whose spending steps may still add to. They mark nothing, so it is not rolled up yet."""
    return (now() - _LATE).date()


def is_due(still_open: date) -> ColumnElement[bool]:
    return (col(Stale.source) != Source.SPEND) | (col(Stale.day) < still_open)


def cells(marks: Iterable[tuple[str, date, str]]) -> Cells:
    found: Cells = defaultdict(set)
    for source, day, repository in marks:
        found[Source(source), day].add(repository)
    return found


def sums(session: Session, wanted: Collection[Source], first: date, repositories: Collection[str] | None) -> Sums:
    """Its queries must all see one moment, as those of `Database.read` do."""
    still_open, connection = open_day(), session.connection()
    marks = select(col(Stale.source), col(Stale.day), col(Stale.repository)).distinct()
    marks = marks.where(col(Stale.source).in_(wanted), col(Stale.day) >= first, is_due(still_open))
    marks = marks if repositories is None else marks.where(col(Stale.repository).in_(repositories))
    stale = cells(connection.execute(marks).tuples())

    day, place = tuple_(col(Rollup.source), col(Rollup.day)), col(Rollup.repository)
    good = place == ALL if repositories is None else place.in_(repositories)
    if stale:
        is_fresh = tuple_(*day.clauses, place).not_in(marks)
        parts = day.in_(stale) & (place != ALL) & is_fresh
        good = (good & day.not_in(stale)) | parts if repositories is None else good & is_fresh
    query = select(col(Rollup.source), col(Rollup.name), *ADDED_UP).group_by(col(Rollup.source), col(Rollup.name))
    # A process whose clock is ahead may have rolled up a day that is open here.
    is_closed = (col(Rollup.source) != Source.SPEND) | (col(Rollup.day) < still_open)
    query = query.where(col(Rollup.source).in_(wanted), col(Rollup.day) >= first, is_closed, good)

    found: Sums = {source: defaultdict(Sum) for source in wanted}
    for source, name, number, usd, latest, hours in connection.execute(query).all():
        found[source][name] = Sum(number, usd, latest, hours)
    for (source, on), places in stale.items():
        for name, added in _by_name(sources.entries(session, source, on, places)).items():
            found[source][name] = found[source][name].plus(added)
    if Source.SPEND in wanted:
        found[Source.SPEND] |= _spent_since(session, max(first, still_open), repositories)
    if Source.REVIEWS in wanted:
        for name, added in _reviews_at_work(session, first, repositories).items():
            found[Source.REVIEWS][name] = found[Source.REVIEWS][name].plus(added)
    return found


def _by_name(entries: sources.Entries) -> dict[str, Sum]:
    """Apart from the period's sums, whose `hours` are too long to be copied for each record."""
    found: dict[str, Sum] = defaultdict(Sum)
    for _, name, added in entries:
        found[name] = found[name].plus(added)
    return found


def _spent_since(session: Session, first: date, repositories: Collection[str] | None) -> dict[str, Sum]:
    same = (col(Spend.day), col(Spend.purpose))
    query = select(*same, func.sum(Spend.usd)).where(col(Spend.day) >= first).group_by(*same)
    query = query if repositories is None else query.where(col(Spend.repository).in_(repositories))
    return {f"{day}\n{purpose}": Sum(usd=usd) for day, purpose, usd in session.connection().execute(query)}


def _reviews_at_work(session: Session, first: date, repositories: Collection[str] | None) -> dict[str, Sum]:
    query = select(col(Agent.unpriced), func.count(), func.sum(Agent.cost_usd)).group_by(col(Agent.unpriced))
    query = query.filter_by(trade=Trade.REVIEWER, group=Group.WORKING)
    query = query.where(visible(repositories), col(Agent.created_at) >= sources.midnight(first))
    rows = session.connection().execute(query)
    return {"unpriced" if unpriced else "priced": Sum(number, usd) for unpriced, number, usd in rows}
