"""The morning's figures, one agent's chart, and each repository's environment."""

from collections.abc import Collection
from datetime import datetime, timedelta

from pydantic import Field
from sqlmodel import Session, col, func, select

from overnight.schema import Schema
from overnight.states import Group
from overnight.store import queries, spending
from overnight.store.queries import AgentFilter, at_work, visible
from overnight.store.tables import Agent, Checkpoint, Run, Spend, Step, now
from overnight.workspace.recipe import Recipe

MAX_POINTS = 400
_BUILDS = 5
_RUNS_SEARCHED = 200


class Counts(Schema):
    needs_you: int = 0
    working: int = 0
    ready: int = 0
    done: int = 0


class Overview(Schema):
    counts: Counts
    day_cost_usd: float = Field(description="In the last 24 hours.")
    month_cost_usd: float


class Point(Schema):
    step: int
    context_tokens: int
    cost_usd: float | None = Field(description="So far. Absent from the first step whose price is unknown.")


class Chart(Schema):
    points: list[Point]
    summaries: list[int] = Field(description="The steps after which the conversation was summarized.")


class Build(Schema):
    agent_id: str
    run_id: str
    at: datetime
    problem: str | None
    reused: bool


class Environment(Schema):
    repository: str
    image: str | None
    setup: list[str]
    checks: list[str]
    services: list[str]
    builds: list[Build]


def of_agents(session: Session, wanted: AgentFilter) -> Overview:
    counted = session.exec(select(Agent.group, func.count()).where(*wanted.conditions()).group_by(col(Agent.group)))
    day = select(func.sum(Step.cost_usd)).where(Step.at > now() - timedelta(days=1))
    month = select(func.sum(Spend.usd)).where(Spend.day >= spending.month())
    if (seen := wanted.repositories) is not None:
        day = day.join(Agent, col(Agent.id) == Step.agent_id).where(visible(seen))
        month = month.where(col(Spend.repository).in_(seen))
    return Overview(
        counts=Counts(**{Group(group).value: count for group, count in counted}),
        day_cost_usd=round(session.exec(day).one() or 0, 6),
        month_cost_usd=round(session.exec(month).one() or 0, 6),
    )


def chart(session: Session, agent_id: str) -> Chart:
    """Steps count across all of its runs. A long one is thinned out, keeping each summary's peak."""
    runs = queries.all_runs(session, agent_id)
    before = {run.id: sum(earlier.steps for earlier in runs[:index]) for index, run in enumerate(runs)}
    marked = select(Checkpoint.run_id, Checkpoint.step).where(
        Checkpoint.agent_id == agent_id, Checkpoint.source != "end"
    )
    summaries = sorted({before[run_id] + step for run_id, step in session.exec(marked)})
    columns = select(Step.run_id, Step.number, Step.context_tokens, Step.cost_usd).filter_by(agent_id=agent_id)
    steps = sorted((before[run_id] + number, tokens, cost) for run_id, number, tokens, cost in session.exec(columns))
    stride = len(steps) // MAX_POINTS + 1
    kept = {step + offset for step in summaries[:: len(summaries) // MAX_POINTS + 1] for offset in (0, 1)}
    points: list[Point] = []
    total: float | None = 0.0
    for index, (step, tokens, cost) in enumerate(steps):
        total = None if total is None or cost is None else total + cost
        if index % stride == 0 or step in kept or index == len(steps) - 1:
            points.append(Point(step=step, context_tokens=tokens, cost_usd=total and round(total, 6)))
    return Chart(points=points, summaries=summaries)


def environments(session: Session, repositories: Collection[str] | None) -> list[Environment]:
    """As each repository's latest agent found it."""
    found = []
    for repository in sorted(queries.repositories(session) if repositories is None else repositories):
        own = select(Agent).where(at_work([repository])).order_by(col(Agent.created_at).desc())
        if agent := session.exec(own.limit(1)).first():
            recipe = Recipe.model_validate(agent.recipe)
            found.append(
                Environment(
                    repository=repository,
                    image=recipe.image,
                    setup=list(recipe.setup),
                    checks=[check.command for check in recipe.checks],
                    services=[service.name for service in recipe.services],
                    builds=_builds(session, repository) if recipe.setup else [],
                )
            )
    return found


def _builds(session: Session, repository: str) -> list[Build]:
    """The latest, and those before it in which the commands really ran."""
    query = select(Run.agent_id, Run.id, Run.created_at, Run.setup).add_columns(
        col(Run.error_code), col(Run.error_message)
    )
    query = query.join(Agent, col(Agent.id) == Run.agent_id).where(at_work([repository]), ~col(Agent.emptied))
    builds: list[Build] = []
    for agent_id, run_id, at, setup, code, message in session.execute(
        query.order_by(col(Run.created_at).desc()).limit(_RUNS_SEARCHED)
    ):
        problem, reused = (
            message if code == "setup_failed" else (setup or {}).get("problem"),
            (setup or {}).get("reused", False),
        )
        if (setup or problem) and not (builds and reused and not problem):
            builds.append(
                Build(agent_id=agent_id, run_id=run_id, at=at, problem=problem, reused=reused and not problem)
            )
    return builds[:_BUILDS]
