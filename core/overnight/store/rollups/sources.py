"""What is rolled up. Each source reads one day of some repositories, and names the sums that its records go into.

A column that a source reads must be watched by its triggers, so a change here needs a migration that replaces them
and marks the source's cells stale.
"""

import json
import struct
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Result, Select, bindparam, case, select
from sqlmodel import Session, col, func

from overnight.states import STILL_MERGED, Group, Phase, Trade
from overnight.store.queries import at_work, visible
from overnight.store.spending import ALL_PAUSED
from overnight.store.tables import Agent, Episode, Finding, Friction, Run, Spend, Thread
from overnight.store.tables.learning import HABITS
from overnight.text import headline

HOURS = struct.Struct("<d")
CONDUCT = struct.Struct(f"<{2 + len(HABITS)}d")
"""Of some episodes: how many have a reward, the sum of those, and the sum of each habit."""
ALIKE = ("repository", "trade", "model", "version", "adapter")
"""What the episodes of one sum share. Its name is a JSON list of these."""
OPEN = "open"
"""The name of pull requests that have no outcome yet."""
_MESSAGE_CHARACTERS = 300


class Source(StrEnum):
    RUNS = "runs"
    FRICTION = "friction"
    PULLS = "pulls"
    """Its repositories go by their keys, as threads' do."""
    SPEND = "spend"
    REVIEWS = "reviews"
    FINDINGS = "findings"
    CONDUCT = "conduct"


class Sum(NamedTuple):
    """Both SQL and `plus` can add these up, in any order."""

    number: int = 0
    usd: float = 0
    latest: str = ""
    """The newest record's time, its agent and any message, a line each."""
    packed: str = ""
    """In hex, one after another: each merge's `HOURS`, since a median needs them all, or each cell's `CONDUCT`."""

    def plus(self, other: "Sum") -> "Sum":
        latest = max(self.latest, other.latest)
        return Sum(self.number + other.number, self.usd + other.usd, latest, self.packed + other.packed)


Query = Select[*tuple[Any, ...]]
Rows = Result[*tuple[Any, ...]]
Entries = Iterator[tuple[str, str, Sum]]
"""A repository, a name, and what to add under it. A name's parts are a line each."""


def entries(
    session: Session, source: Source, day: date, repositories: Collection[str], since: datetime | None = None
) -> Entries:
    """`since` leaves out the day's earlier records."""
    query, read = _SOURCES[source]
    start, end = since or midnight(day), midnight(day + timedelta(days=1))
    cells = {"day": day, "start": start, "end": end, "repositories": list(repositories)}
    return read(session.connection().execute(query, cells))


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _in_cells(repository: str, at: datetime | None) -> tuple[ColumnElement[bool], ...]:
    return _in_repositories(repository), col(at) >= bindparam("start"), col(at) < bindparam("end")


def _in_repositories(repository: str) -> ColumnElement[bool]:
    return col(repository).in_(bindparam("repositories", expanding=True))


def _columns(*columns: Any) -> Query:
    return select(*columns)


def _latest(at: datetime, agent_id: str, message: str = "") -> str:
    return f"{at.astimezone(UTC):%Y%m%d%H%M%S%f}\n{agent_id}\n{message}"


_IS_JUDGED = col(Run.settled) & ~col(Run.verify_only) & col(Agent.project_id).is_(None)
_HAS_FAILED = col(Run.error_code).is_not(None) | (
    (col(Run.phase) == Phase.PAUSED) & col(Run.pause_code).not_in(("requested", ALL_PAUSED))
)
_RUNS = _columns(
    Run.repository,
    Run.created_at,
    Run.agent_id,
    Run.unpriced,
    case((_IS_JUDGED, Run.verdict)),
    case((_HAS_FAILED, func.coalesce(Run.error_code, Run.pause_code))),
    func.coalesce(Run.error_message, Run.pause_message, ""),
).where(col(Run.agent_id) == Agent.id, at_work(None), *_in_cells(Run.repository, Run.created_at))


def _runs(rows: Rows) -> Entries:
    """A run that is paused for a cause counts as a failure while it is."""
    for repository, at, agent_id, unpriced, verdict, code, message in rows:
        if unpriced:
            yield repository, "unpriced", Sum(1)
        if verdict:
            yield repository, f"verdict\n{verdict}", Sum(1)
        if code:
            latest = _latest(at, agent_id, headline(message, _MESSAGE_CHARACTERS))
            yield repository, f"failure\n{code}", Sum(1, latest=latest)


_FRICTION = _columns(Agent.repository, Friction.created_at, Friction.agent_id, Friction.kind, Friction.text).where(
    col(Friction.agent_id) == Agent.id, at_work(None), *_in_cells(Agent.repository, Friction.created_at)
)


def _friction(rows: Rows) -> Entries:
    for repository, at, agent_id, kind, text in rows:
        yield repository, f"{repository}\n{kind}\n{text}", Sum(1, latest=_latest(at, agent_id))


_PULLS = _columns(Thread.repository_key, Thread.task_at, Thread.outcome, Thread.outcome_at).where(
    *_in_cells(Thread.repository_key, Thread.task_at)
)


def _pulls(rows: Rows) -> Entries:
    for key, began, outcome, at in rows:
        hours = HOURS.pack((at - began).total_seconds() / 3600).hex() if at and outcome in STILL_MERGED else ""
        yield key, outcome or OPEN, Sum(1, packed=hours)


_SPEND = _columns(Spend.repository, Spend.day, Spend.purpose, Spend.usd).where(
    _in_repositories(Spend.repository), col(Spend.day) == bindparam("day")
)


def _spend(rows: Rows) -> Entries:
    for repository, day, purpose, usd in rows:
        yield repository, f"{day}\n{purpose}", Sum(usd=usd)


_IS_REVIEWER = visible(None) & (col(Agent.trade) == Trade.REVIEWER)
# Not those at work, whose cost every step changes.
_REVIEWS = _columns(Agent.repository, Agent.cost_usd, Agent.unpriced).where(
    _IS_REVIEWER, col(Agent.group) != Group.WORKING, *_in_cells(Agent.repository, Agent.created_at)
)


def _reviews(rows: Rows) -> Entries:
    for repository, usd, unpriced in rows:
        yield repository, "unpriced" if unpriced else "priced", Sum(1, usd)


_FINDINGS = _columns(Agent.repository, Finding.reproduced, Finding.posted, Finding.outcome).where(
    col(Finding.review_id) == Agent.id, _IS_REVIEWER, *_in_cells(Agent.repository, Finding.created_at)
)


def _findings(rows: Rows) -> Entries:
    for repository, reproduced, posted, outcome in rows:
        yield repository, f"{'reproduced' if reproduced else 'reasoned'}\n{(posted and outcome) or ''}", Sum(1)


_ALIKE = [getattr(Episode, name) for name in ALIKE]
_SUMMED = [func.sum(getattr(Episode, name)) for name in ("reward", *HABITS)]
_CONDUCT = (
    _columns(*_ALIKE, func.count(), func.count(col(Episode.reward)), *_SUMMED)
    .where(col(Episode.asked).is_not(None), *_in_cells(Episode.repository, Episode.created_at))
    .group_by(*_ALIKE)
)


def _conduct(rows: Rows) -> Entries:
    """A name for each figure would make almost as many rows as there are episodes."""
    for row in rows:
        alike, (agents, *figures) = row[: len(ALIKE)], row[len(ALIKE) :]
        packed = CONDUCT.pack(*(each or 0 for each in figures)).hex()
        yield row.repository, json.dumps(alike), Sum(agents, packed=packed)


_SOURCES: dict[Source, tuple[Query, Callable[[Rows], Entries]]] = {
    Source.RUNS: (_RUNS, _runs),
    Source.FRICTION: (_FRICTION, _friction),
    Source.PULLS: (_PULLS, _pulls),
    Source.SPEND: (_SPEND, _spend),
    Source.REVIEWS: (_REVIEWS, _reviews),
    Source.FINDINGS: (_FINDINGS, _findings),
    Source.CONDUCT: (_CONDUCT, _conduct),
}
