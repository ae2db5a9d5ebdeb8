"""What came of a period's work, and what got in its way."""

from collections import Counter
from collections.abc import Collection
from datetime import date, datetime, timedelta
from statistics import median
from typing import Literal, TypeVar

from pydantic import Field
from sqlmodel import Session, col, func, select

from overnight.models.jobs import Purpose
from overnight.schema import Schema
from overnight.states import STILL_MERGED, Outcome, Phase
from overnight.store import tables
from overnight.store.queries import at_work
from overnight.store.spending import ALL_PAUSED, EVALUATION
from overnight.store.tables import Agent, Repository, Run, Spend, Thread, now
from overnight.text import headline
from overnight.workspace.location import locate

_MOST = 50

T = TypeVar("T")


class Day(Schema):
    day: date
    cost_usd: float


class JobCost(Schema):
    purpose: Purpose | Literal["evaluation"]
    cost_usd: float


class Tally(Schema):
    name: str
    count: int


class Failure(Schema):
    code: str
    count: int
    message: str = Field(description="The latest.")
    agent_id: str


class Friction(Schema):
    repository: str
    kind: str = Field(description="`reported`, `flaky_test`, `slow_check`, `refused_host` or `setup_failed`.")
    text: str
    count: int
    agent_id: str


class Insights(Schema):
    opened: int = Field(
        description="Pull requests of the agents that began in the period. The counts below are of these."
    )
    merged: int = Field(description="With those that were edited first, and without those that were reverted.")
    merged_after_edits: int
    closed: int
    reverted: int
    merge_rate: float | None = Field(description="Of those that are no longer open.")
    cost_usd: float = Field(description="All that was spent in the period, merged or not.")
    unpriced_runs: int = Field(description="Runs whose cost is not in that figure.")
    cost_per_merge_usd: float | None = Field(description="Without what evaluations cost.")
    median_hours_to_merge: float | None = Field(description="From the task.")
    days: list[Day]
    jobs: list[JobCost] = Field(description="The period's cost for each job, the highest first.")
    verdicts: list[Tally]
    failures: list[Failure]
    friction: list[Friction]


def of_period(session: Session, days: int, repositories: Collection[str] | None) -> Insights:
    since = now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=days - 1)
    seen = at_work(repositories)
    keys = [
        row.key
        for row in session.exec(select(Repository))
        if repositories is None or locate(row.url).identity in repositories
    ]
    query = select(Thread.outcome, Thread.outcome_at, Thread.task_at).where(col(Thread.task_at) >= since)
    pulls = session.exec(query.where(col(Thread.repository_key).in_(keys))).all()
    outcomes = Counter(outcome for outcome, _, _ in pulls)
    hours = [
        (at - began).total_seconds() / 3600 for outcome, at, began in pulls if at and began and outcome in STILL_MERGED
    ]
    ended, by_day = len(pulls) - outcomes[None], _spending(session, Spend.day, since, repositories)
    by_job = Counter(_spending(session, Spend.purpose, since, repositories))
    cost = round(sum(by_day.values()), 6)
    of_work = round(cost - by_job[EVALUATION], 6)
    runs = (
        select(func.count())
        .select_from(Run)
        .join(Agent, col(Agent.id) == Run.agent_id)
        .where(seen, Run.created_at >= since)
    )
    unpriced = session.exec(runs.where(Run.unpriced)).one()
    verdicts = session.execute(
        runs.add_columns(col(Run.verdict))
        .where(col(Run.settled), ~col(Run.verify_only), col(Run.verdict).is_not(None))
        .where(col(Agent.project_id).is_(None))
        .group_by(col(Run.verdict))
    )
    return Insights(
        opened=len(pulls),
        merged=len(hours),
        merged_after_edits=outcomes[Outcome.MERGED_AFTER_EDITS],
        closed=outcomes[Outcome.CLOSED],
        reverted=outcomes[Outcome.REVERTED],
        merge_rate=len(hours) / ended if ended else None,
        cost_usd=cost,
        unpriced_runs=unpriced,
        cost_per_merge_usd=of_work / len(hours) if hours and (of_work or not unpriced) else None,
        median_hours_to_merge=median(hours) if hours else None,
        days=[Day(day=day, cost_usd=by_day.get(day, 0)) for day in (since.date() + timedelta(n) for n in range(days))],
        jobs=[
            JobCost.model_validate({"purpose": name, "cost_usd": round(usd, 6)}) for name, usd in by_job.most_common()
        ],
        verdicts=[Tally(name=name, count=count) for count, name in sorted(map(tuple, verdicts), reverse=True)],
        failures=_failures(session, since, repositories),
        friction=_friction(session, since, repositories),
    )


def _spending(session: Session, by: T, since: datetime, repositories: Collection[str] | None) -> dict[T, float]:
    query = select(col(by), func.sum(Spend.usd)).where(Spend.day >= since.date()).group_by(col(by))
    return dict(
        session.exec(query if repositories is None else query.where(col(Spend.repository).in_(repositories))).all()
    )


def _failures(session: Session, since: datetime, repositories: Collection[str] | None) -> list[Failure]:
    """With the runs that are paused for a cause now."""
    code, message = (
        func.coalesce(*pair) for pair in ((Run.error_code, Run.pause_code), (Run.error_message, Run.pause_message))
    )
    failed = col(Run.error_code).is_not(None) | (
        (col(Run.phase) == Phase.PAUSED) & col(Run.pause_code).not_in(("requested", ALL_PAUSED))
    )
    query = select(code, message, Run.agent_id).join(Agent, col(Agent.id) == Run.agent_id)
    rows = session.exec(
        query.where(at_work(repositories), failed, Run.created_at >= since).order_by(col(Run.created_at))
    ).all()
    latest = {name: (text, agent_id) for name, text, agent_id in rows}
    return [
        Failure(code=name, count=count, message=headline(latest[name][0] or "", 300), agent_id=latest[name][1])
        for name, count in Counter(name for name, _, _ in rows).most_common(_MOST)
    ]


def _friction(session: Session, since: datetime, repositories: Collection[str] | None) -> list[Friction]:
    table = tables.Friction
    same = (col(Agent.repository), col(table.kind), col(table.text))
    query = (
        select(*same).add_columns(func.count(), func.max(table.agent_id)).join(Agent, col(Agent.id) == table.agent_id)
    )
    query = query.where(at_work(repositories), col(table.created_at) >= since).group_by(*same)
    rows = session.execute(query.order_by(func.count().desc(), func.max(table.created_at).desc()).limit(_MOST))
    return [Friction(**dict(zip(Friction.model_fields, row, strict=True))) for row in rows]
