"""What came of a period's work, and what got in its way."""

import heapq
from collections import defaultdict
from collections.abc import Collection
from datetime import date, timedelta
from typing import Literal

from pydantic import Field
from sqlmodel import Session, select

from overnight.models.jobs import Purpose
from overnight.schema import Schema
from overnight.states import Outcome
from overnight.store.rollups import reading
from overnight.store.rollups.sources import HOURS, OPEN, Source, Sum
from overnight.store.spending import EVALUATION
from overnight.store.tables import Repository
from overnight.workspace.location import locate

_MOST = 50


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
    first = reading.first_day(days)
    keys = None if repositories is None else _keys(session, repositories)
    pulls = reading.sums(session, Source.PULLS, first, keys)
    runs, spent = (reading.sums(session, source, first, repositories) for source in (Source.RUNS, Source.SPEND))
    friction = reading.sums(session, Source.FRICTION, first, repositories, _MOST)
    opened, unpriced = sum(each.number for each in pulls.values()), runs["unpriced"].number
    merged, hours = _median("".join(each.packed for each in pulls.values()))
    ended = opened - pulls[OPEN].number
    by_day, by_job = (_spending(spent, part) for part in (0, 1))
    cost = round(sum(by_day.values()), 6)
    of_work = round(cost - by_job.get(EVALUATION, 0), 6)
    return Insights(
        opened=opened,
        merged=merged,
        merged_after_edits=pulls[Outcome.MERGED_AFTER_EDITS].number,
        closed=pulls[Outcome.CLOSED].number,
        reverted=pulls[Outcome.REVERTED].number,
        merge_rate=merged / ended if ended else None,
        cost_usd=cost,
        unpriced_runs=unpriced,
        cost_per_merge_usd=of_work / merged if merged and (of_work or not unpriced) else None,
        median_hours_to_merge=hours,
        days=[Day(day=day, cost_usd=by_day.get(str(day), 0)) for day in (first + timedelta(n) for n in range(days))],
        jobs=[
            JobCost.model_validate({"purpose": name, "cost_usd": usd})
            for name, usd in sorted(by_job.items(), key=lambda job: (-job[1], job[0]))
        ],
        verdicts=[Tally(name=name, count=total.number) for name, total in _commonest(runs, "verdict\n")],
        failures=[_failure(*each) for each in _commonest(runs, "failure\n")],
        friction=[_friction(*each) for each in _commonest(friction)],
    )


def _keys(session: Session, repositories: Collection[str]) -> list[str]:
    # Parsing every address would take longer than the figures do.
    endings = {each.rpartition("/")[2] for each in repositories}
    return [
        key
        for key, site, name in session.exec(select(Repository.key, Repository.site, Repository.name)).all()
        if name.rpartition("/")[2].lower() in endings and locate(f"{site}/{name}.git").identity in repositories
    ]


def _median(hours: str) -> tuple[int, float | None]:
    """With how many there are."""
    if not hours:
        return 0, None
    # Here, because loading it would slow every start.
    import numpy

    values = numpy.frombuffer(bytes.fromhex(hours), HOURS.format)
    return len(values), float(numpy.median(values))


def _spending(sums: dict[str, Sum], part: int) -> dict[str, float]:
    found: dict[str, float] = defaultdict(float)
    for name, total in sums.items():
        found[name.split("\n")[part]] += total.usd
    return {name: round(usd, 6) for name, usd in found.items()}


def _commonest(sums: dict[str, Sum], prefix: str = "") -> list[tuple[str, Sum]]:
    named = ((name.removeprefix(prefix), total) for name, total in sums.items() if name.startswith(prefix))
    return heapq.nlargest(_MOST, named, key=lambda each: (each[1].number, each[1].latest, each[0]))


def _failure(code: str, total: Sum) -> Failure:
    _, agent_id, message = total.latest.split("\n")
    return Failure(code=code, count=total.number, message=message, agent_id=agent_id)


def _friction(name: str, total: Sum) -> Friction:
    (repository, kind, text), agent_id = name.split("\n", 2), total.latest.split("\n")[1]
    return Friction(repository=repository, kind=kind, text=text, count=total.number, agent_id=agent_id)
