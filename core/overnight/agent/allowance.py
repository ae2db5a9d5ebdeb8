"""The team's monthly budgets and a project's own, asked before each request.

A request sets aside the most that it can cost, so that runs which work at once cannot pass a budget together.
"""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from sqlmodel import Session

from overnight.store import projects, spending
from overnight.store.database import take_turns
from overnight.store.ledger import Ledger, Transaction
from overnight.store.tables import Budget

_WAIT_SECONDS = 0.5


@dataclass(frozen=True)
class OverBudget:
    code: str
    cause: str
    advice: str = ""
    """How the run goes on, which is no use to one that ends here."""

    @property
    def message(self) -> str:
        return f"{self.cause} {self.advice}".rstrip()


@dataclass(frozen=True)
class Shortfall:
    """A monthly budget that has no room for a request."""

    budget: Budget
    spent_usd: float = 0
    may_clear: bool = False
    """There would be room, but for what other requests have set aside."""

    @property
    def name(self) -> str:
        purpose = "for sweeps " if self.budget.scope == spending.SWEEPS else ""
        return f"the monthly budget {purpose}of {self.budget.key or 'the installation'}"


def shortfalls(session: Session, repository: str, person: str, ceiling: float | None) -> Iterator[Shortfall]:
    """Every budget has room for a free request, and none for one whose price is unknown."""
    for budget in spending.applying(session, repository, person) if ceiling != 0 else ():
        if ceiling is None:
            yield Shortfall(budget)
            continue
        # In this order, a request that is charged in between counts twice, and never not at all.
        held = spending.held(session, budget.scope, budget.key)
        spent = spending.spent(session, budget.scope, budget.key)
        if spent + held + ceiling > budget.monthly_usd:
            yield Shortfall(budget, spent, may_clear=spent + ceiling <= budget.monthly_usd)


async def reserve(ledger: Ledger, ceiling: float | None, tokens: int = 0) -> OverBudget | None:
    """None if the request may be made."""
    is_restrained = partial(spending.is_restrained, repository=ledger.agent.repository, person=ledger.run.started_by)
    while ledger.agent.project_id is not None or await ledger.database.read(is_restrained):
        if (answer := await ledger.write(partial(_set_aside, ceiling=ceiling, tokens=tokens))) != "wait":
            return answer
        await asyncio.sleep(_WAIT_SECONDS)
    return None


def _set_aside(tx: Transaction, ceiling: float | None, tokens: int) -> OverBudget | Literal["wait"] | None:
    session, tx.run.held_usd = tx.session, 0
    if spending.is_paused(session):
        return OverBudget(spending.ALL_PAUSED, spending.PAUSED_CAUSE, spending.PAUSED_ADVICE)
    take_turns(session.connection(), "budgets")
    own = _within_project(session, tx.agent.project_id, ceiling, tokens) if tx.agent.project_id else None
    if isinstance(own, OverBudget):
        return own
    must_wait = own == "wait"
    for shortfall in shortfalls(session, tx.agent.repository, tx.run.started_by, ceiling):
        if not shortfall.may_clear:
            return _over_monthly_budget(shortfall, ceiling)
        must_wait = True
    if must_wait:
        return "wait"
    tx.run.held_usd = ceiling or 0
    return None


def _within_project(
    session: Session, id: str, ceiling: float | None, tokens: int
) -> OverBudget | Literal["wait"] | None:
    held = spending.held(session, spending.PROJECT, id) if ceiling else 0
    project, spent = projects.get(session, id), projects.spent(session, id)
    if ceiling is None and project.needs_price:
        fix = "Set OVERNIGHT_INPUT_PRICE and OVERNIGHT_OUTPUT_PRICE, or give a budget in tokens"
        cause = f"The model's price is unknown, so the budget cannot be kept. {fix}."
        return OverBudget(spending.PROJECT_UNPRICED, cause)
    ceiling = ceiling or 0
    if spent.usd + ceiling > project.max_cost_usd:
        state = f"The project has spent ${spent.usd:.2f}, and one more step could cost ${ceiling:.2f}"
        cause = f"{state}, which would pass its budget of ${project.max_cost_usd:.2f}."
        return OverBudget(spending.OVER_PROJECT_BUDGET, cause)
    if spent.tokens + tokens > project.max_tokens:
        cause = f"One more step would pass the project's budget of {project.max_tokens:,} tokens."
        return OverBudget(spending.OVER_PROJECT_TOKENS, cause)
    return "wait" if spent.usd + held + ceiling > project.max_cost_usd else None


def _over_monthly_budget(shortfall: Shortfall, ceiling: float | None) -> OverBudget:
    if ceiling is None:
        fix = (
            "Set OVERNIGHT_INPUT_PRICE and OVERNIGHT_OUTPUT_PRICE, to 0 if it is free, or use another model. "
            "For any but the default model, give its prices in OVERNIGHT_MODELS"
        )
        cause = f"The model's price is unknown, so {shortfall.name} cannot be kept. {fix}."
        return OverBudget(spending.OVER_BUDGET, cause)
    state = f"${shortfall.spent_usd:.2f} of ${shortfall.budget.monthly_usd:.2f} is spent"
    cause = f"This would pass {shortfall.name}: {state}, and one more step could cost ${ceiling:.2f}."
    return OverBudget(spending.OVER_BUDGET, cause, "The run goes on when an admin raises it, or next month.")
