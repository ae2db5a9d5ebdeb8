"""The morning's figures, and one agent's chart."""

from pydantic import Field
from sqlalchemy import select as select_rows
from sqlmodel import Session, col, func, select

from overnight.schema import Schema
from overnight.states import Group
from overnight.store import outlays, queries
from overnight.store.queries import AgentFilter
from overnight.store.tables import Agent, Checkpoint, Step

MAX_POINTS = 400
MOST_COUNTED, MOST_FOUND = 1000, 100
"""In each group, without and with a search. Every open dashboard polls the counts, and exact ones read every agent."""


class Counts(Schema):
    needs_you: int = 0
    working: int = 0
    ready: int = 0
    done: int = 0


class Overview(Schema):
    counts: Counts
    counted_to: int = Field(description="A count that has reached this means that many or more.")
    day_cost_usd: float = Field(description="In this hour and the 23 before it.")
    month_cost_usd: float


class Point(Schema):
    step: int
    context_tokens: int
    cost_usd: float | None = Field(description="So far. Absent from the first step whose price is unknown.")


class Chart(Schema):
    points: list[Point]
    summaries: list[int] = Field(description="The steps after which the conversation was summarized.")


def of_agents(session: Session, wanted: AgentFilter) -> Overview:
    most = MOST_FOUND if wanted.words.split() else MOST_COUNTED
    matching = select(Agent.group).where(*wanted.conditions()).limit(most)
    if not wanted.words.isascii():
        # The groups' own indexes are for ASCII. An order keeps the planner from reading the table from its start.
        matching = matching.order_by(col(Agent.created_at).desc())
    counts = [select(func.count()).select_from(matching.filter_by(group=group).subquery()) for group in Group]
    counted = session.execute(select_rows(*(each.scalar_subquery() for each in counts))).one()
    return Overview(
        counts=Counts(**{group.value: count for group, count in zip(Group, counted, strict=True)}),
        counted_to=most,
        day_cost_usd=round(outlays.of_day(session, wanted.repositories), 6),
        month_cost_usd=round(outlays.of_month(session, wanted.repositories), 6),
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
