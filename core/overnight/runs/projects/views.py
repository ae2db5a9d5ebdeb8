"""Projects as the API shows them."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from pydantic import Field
from sqlmodel import Session, col, select

from overnight.projects.judging import Decision
from overnight.runs.views import Problem
from overnight.schema import Schema
from overnight.states import BatchKind, Phase, ProjectState, TaskState, Trade
from overnight.store import projects, tables
from overnight.text import clip, headline
from overnight.verify.receipt import Receipt, Verdict
from overnight.workspace.location import locate

_TEXT_CHARACTERS = 10_000
_MOST_ROUNDS = 50
_POINTS = 120


class ProjectAgent(Schema):
    id: str
    role: Trade
    name: str
    task: str | None
    phase: Phase
    steps: int


class ProjectRound(Schema):
    number: int
    agent_id: str
    decision: Decision
    summary: str


class Project(Schema):
    id: str
    name: str
    goal: str = Field(description="Clipped to 10,000 characters.")
    checks: list[str]
    planned: bool = Field(description="False: the goal is its one task.")
    state: ProjectState
    question: str | None = Field(description="A message answers it.")
    pause: Problem | None
    result: str | None
    notices: list[str]
    messages: list[str]
    width: int
    attempts: int
    models: list[str]
    max_cost_usd: float
    max_tokens: int
    cost_usd: float | None = Field(description="Absent when a model's price is unknown.")
    total_tokens: int
    tasks: dict[TaskState, int] = Field(description="How many are in each state, without areas.")
    agents: list[ProjectAgent] = Field(description="Those whose runs have not ended.")
    planner_id: str | None
    queue_id: str | None = Field(description="The agent whose runs are the batches.")
    rounds: list[ProjectRound] = Field(description="The latest 50.")
    repository: str
    repo_url: str
    base_commit: str
    head: str
    branch: str | None = Field(description="Absent until something has landed.")
    pr_url: str | None
    verification: Receipt | None = Field(description="Of the whole branch, as of the latest round.")
    url: str
    created_by: str
    created_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, session: Session, row: tables.Project, base_url: str) -> "Project":
        spent, busy = projects.spent(session, row.id), [] if row.finished_at else projects.busy(session, row.id)
        state, code, message = row.state, row.pause_code, row.pause_message
        # As when the team's budget has run out, which the project need not be resumed from.
        if state == ProjectState.WORKING and busy and all(run.phase == Phase.PAUSED for _, run in busy):
            state, code, message = ProjectState.PAUSED, busy[0][1].pause_code, busy[0][1].pause_message
        own = {
            "goal": clip(row.goal, _TEXT_CHARACTERS),
            "state": state,
            "pause": Problem(code=code, message=message or "") if code else None,
            "cost_usd": None if spent.unpriced else round(spent.usd, 6),
            "total_tokens": spent.tokens,
            "tasks": projects.counts(session, row.id),
            "agents": [
                ProjectAgent(id=a.id, role=a.trade, name=a.name, task=a.task, phase=run.phase, steps=run.steps)
                for a, run in sorted(busy, key=lambda each: each[0].created_at)
            ],
            "rounds": [each | {"number": number} for number, each in enumerate(row.rounds, 1)][-_MOST_ROUNDS:],
            "repo_url": locate(row.repo_url).display,
            "branch": row.branch if row.head != row.base_commit else None,
            "verification": row.receipt,
            "url": f"{base_url}/projects/{row.id}",
        }
        return cls.model_validate(row.model_dump() | own)


class TaskAttempt(Schema):
    agent_id: str
    model: str
    verdict: Verdict | None


class ProjectTask(Schema):
    key: str
    number: int
    title: str
    body: str = Field(description="Clipped to 10,000 characters.")
    parent: str | None = Field(description="The key of its area.")
    after: list[str]
    area: bool
    check: str | None
    changes_tests: bool
    state: TaskState
    agents: list[str]
    ranking: list[TaskAttempt] = Field(description="Of several attempts, best first.")
    review: str | None
    conflicts: int
    failures: int
    problem: str | None
    note: str | None
    commit: str | None
    landed_at: datetime | None

    @classmethod
    def of(cls, row: tables.ProjectTask, after: Sequence[str]) -> "ProjectTask":
        own = {"after": after, "parent": row.parent or None, "body": clip(row.body, _TEXT_CHARACTERS)}
        return cls.model_validate(row.model_dump() | own)


class GraphNode(Schema):
    key: str
    title: str
    state: TaskState
    area: bool
    after: list[str]


class ProjectGraph(Schema):
    nodes: list[GraphNode] = Field(description="All tasks, in the plan's order. A key holds its areas' keys.")

    @classmethod
    def of(cls, session: Session, id: str) -> "ProjectGraph":
        table, after = tables.ProjectTask, projects.dependencies(session, id)
        query = select(table.key, table.title, table.state, table.area).filter_by(project_id=id)
        return cls(
            nodes=[
                GraphNode(key=key, title=title, state=TaskState(state), area=area, after=after.get(key, []))
                for key, title, state, area in session.exec(query.order_by(col(table.number)))
            ]
        )


class Batch(Schema):
    id: str = Field(description="Also its run's.")
    kind: BatchKind
    phase: Phase
    tasks: list[str]
    landed: list[str]
    conflicts: list[str]
    failures: list[str]
    verifications: int
    verdict: Verdict | None
    head: str | None = Field(description="Where it took the branch.")
    problem: str | None
    created_at: datetime

    @classmethod
    def of(cls, row: tables.Batch, run: tables.Run) -> "Batch":
        outcomes = {
            name: list(getattr(row, name)) if run.settled else [] for name in ("landed", "conflicts", "failures")
        }
        own = {"phase": run.phase, "verdict": run.verdict, "head": run.head_commit if run.settled else None}
        problem = headline(run.error_message or "", 400) or None
        return cls.model_validate(row.model_dump() | outcomes | own | {"problem": problem})


class ProgressPoint(Schema):
    at: datetime
    commits: int
    cost_usd: float
    total_tokens: int


class ProjectProgress(Schema):
    points: list[ProgressPoint] = Field(description="Running totals. Spending is known to the minute.")

    @classmethod
    def of(cls, session: Session, row: tables.Project) -> "ProjectProgress":
        start, task = row.created_at, tables.ProjectTask
        step = max(((row.finished_at or tables.now()) - start) / _POINTS, timedelta(milliseconds=1))

        def place(moment: datetime | None) -> int:
            return min(_POINTS, max(1, -((start - (moment or start)) // step)))

        landed = select(task.landed_at).filter_by(project_id=row.id).where(col(task.commit).is_not(None))
        commits, point = (
            Counter(map(place, session.exec(landed))),
            ProgressPoint(at=start, commits=0, cost_usd=0, total_tokens=0),
        )
        spending: dict[int, list[tables.ProjectSpend]] = {}
        for each in session.exec(select(tables.ProjectSpend).filter_by(project_id=row.id)):
            spending.setdefault(place(each.at), []).append(each)
        points = [point]
        for index in range(1, _POINTS + 1):
            spent = spending.get(index, [])
            point = ProgressPoint(
                at=start + index * step,
                commits=point.commits + commits[index],
                cost_usd=round(point.cost_usd + sum(each.usd for each in spent), 6),
                total_tokens=point.total_tokens + sum(each.tokens for each in spent),
            )
            points.append(point)
        return cls(points=points)
