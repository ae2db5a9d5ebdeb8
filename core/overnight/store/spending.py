"""What has been spent this month, the budgets for it, and the switch that stops all spending."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any, Literal

from sqlalchemy import ColumnElement, bindparam, true
from sqlmodel import Session, col, func, select

from overnight.states import SWEEPERS, Phase
from overnight.store import outlays
from overnight.store.database import insert_into
from overnight.store.tables import Agent, Budget, Mark, Run, Spend, SweepTerms, now

Scope = Literal["installation", "repository", "person"]

SWEEPS = "sweeps"
"""The scope of a repository's budget for sweeps, which is kept with its other terms."""
PROJECT = "project"
"""The scope of one project's budget, which is for its whole life."""
PAUSE_MARK = "paused"
OVER_BUDGET, ALL_PAUSED = "budget_limit", "all_paused"
OVER_PROJECT_BUDGET, OVER_PROJECT_TOKENS, PROJECT_UNPRICED = "project_budget", "project_tokens", "project_unpriced"
PROJECT_LIMITS = (OVER_PROJECT_BUDGET, OVER_PROJECT_TOKENS, PROJECT_UNPRICED)
EVALUATION = "evaluation"
"""The purpose of all that exams spend."""
PAUSED_CAUSE, PAUSED_ADVICE = "An admin has paused all work.", "The run goes on when they lift that."
PAUSED_MESSAGE = f"{PAUSED_CAUSE} {PAUSED_ADVICE}"
_FIGURES = ("requests", "total_tokens", "cost_usd")
# Built once, because every step runs them.
_PAUSED = select(Mark.name).where(Mark.name == PAUSE_MARK)
_APPLYING = select(Budget).where(
    (col(Budget.scope) == "installation")
    | ((col(Budget.scope) == "repository") & (col(Budget.key) == bindparam("repository")))
    | ((col(Budget.scope) == "person") & (col(Budget.key) == bindparam("person")))
)
_RESTRAINED = select(_PAUSED.exists() | _APPLYING.exists())


def month() -> date:
    return now().date().replace(day=1)


def add(
    session: Session, repository: str, person: str, usd: float, day: date | None = None, purpose: str = "code"
) -> None:
    """With a `day`, it records again what has been counted in the totals already."""
    if not day:
        outlays.add(session, repository, usd)
    key = {"day": day or now().date(), "repository": repository, "person": person, "purpose": str(purpose)}
    row = insert_into(session, Spend).values(**key, usd=usd)
    session.exec(row.on_conflict_do_update(index_elements=list(key), set_={"usd": Spend.usd + usd}))


def add_up(lines: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """One cost line for each job and model. A cost that is unknown in part is unknown."""
    sums: dict[tuple[str, str], dict[str, Any]] = {}
    for line in lines:
        total = sums.setdefault((line["purpose"], line["model"]), line | dict.fromkeys(_FIGURES, 0))
        for name in _FIGURES:
            total[name] = None if None in (total[name], line[name]) else total[name] + line[name]
    return list(sums.values())


def is_paused(session: Session) -> bool:
    return session.exec(_PAUSED).first() is not None


def is_restrained(session: Session, repository: str, person: str) -> bool:
    """Whether all is paused or a budget applies."""
    found = session.connection().scalar(_RESTRAINED, {"repository": repository, "person": person})
    return bool(found) or person in SWEEPERS


def applying(session: Session, repository: str, person: str) -> Sequence[Budget]:
    budgets = session.exec(_APPLYING, params={"repository": repository, "person": person}).all()
    if person not in SWEEPERS:
        return budgets
    terms = session.get(SweepTerms, repository) or SweepTerms(repository=repository)
    return [*budgets, Budget(scope=SWEEPS, key=repository, monthly_usd=terms.monthly_usd)]


def spent(session: Session, scope: str, key: str) -> float:
    if scope == "installation":
        return outlays.of_month(session)
    mine = _within(scope, key, Spend.repository, Spend.person)
    return session.exec(select(func.sum(Spend.usd)).where(Spend.day >= month(), mine)).one() or 0.0


def held(session: Session, scope: str, key: str) -> float:
    """The most that the requests now on their way can cost."""
    query = select(func.sum(Run.held_usd)).join(Agent, col(Agent.id) == Run.agent_id)
    asking = col(Run.phase).in_((Phase.WORKING, Phase.SUMMARIZING))
    mine = col(Agent.project_id) == key if scope == PROJECT else _within(scope, key, Agent.repository, Run.started_by)
    return session.exec(query.where(asking, mine)).one() or 0.0


def _within(scope: str, key: str, repository: str, person: str) -> ColumnElement[bool]:
    if scope == SWEEPS:
        return (col(repository) == key) & col(person).in_(SWEEPERS)
    return true() if scope == "installation" else col(repository if scope == "repository" else person) == key
