"""The team's monthly budgets and a project's own, asked before each request.

A request sets aside the most that it can cost, so that runs which work at once cannot pass a budget together.
"""

import asyncio
from functools import partial
from typing import Literal

from sqlmodel import Session

from overnight.store import projects, spending
from overnight.store.database import take_turns
from overnight.store.ledger import Ledger, Transaction
from overnight.store.tables import Budget

_WAIT_SECONDS = 0.5

Refusal = tuple[str, str]


async def reserve(ledger: Ledger, ceiling: float | None, tokens: int = 0) -> Refusal | None:
    """Returns a code and a message if the request may not be made."""
    is_restrained = partial(spending.is_restrained, repository=ledger.agent.repository, person=ledger.run.started_by)
    while ledger.agent.project_id is not None or await ledger.database.read(is_restrained):
        if (answer := await ledger.write(partial(_set_aside, ceiling=ceiling, tokens=tokens))) != "wait":
            return answer
        await asyncio.sleep(_WAIT_SECONDS)
    return None


def _set_aside(tx: Transaction, ceiling: float | None, tokens: int) -> Refusal | Literal["wait"] | None:
    session, tx.run.held_usd = tx.session, 0
    if spending.is_paused(session):
        return spending.ALL_PAUSED, spending.PAUSED_MESSAGE
    take_turns(session.connection(), "budgets")
    own = _within_project(session, tx.agent.project_id, ceiling, tokens) if tx.agent.project_id else None
    if isinstance(own, tuple):
        return own
    must_wait = own == "wait"
    for budget in spending.applying(session, tx.agent.repository, tx.run.started_by) if ceiling != 0 else ():
        if ceiling is None:
            fix = (
                "Set OVERNIGHT_INPUT_PRICE and OVERNIGHT_OUTPUT_PRICE, to 0 if it is free, or use another model. "
                "For any but the default model, give its prices in OVERNIGHT_MODELS"
            )
            return spending.OVER_BUDGET, f"The model's price is unknown, so {_name(budget)} cannot be kept. {fix}."
        # In this order, a request that is charged in between counts twice, and never not at all.
        held, spent = (
            spending.held(session, budget.scope, budget.key),
            spending.spent(session, budget.scope, budget.key),
        )
        if spent + ceiling > budget.monthly_usd:
            state = f"${spent:.2f} of ${budget.monthly_usd:.2f} is spent, and one more step could cost ${ceiling:.2f}"
            message = (
                f"This would pass {_name(budget)}: {state}. The run goes on when an admin raises it, or next month."
            )
            return spending.OVER_BUDGET, message
        must_wait |= spent + held + ceiling > budget.monthly_usd
    if must_wait:
        return "wait"
    tx.run.held_usd = ceiling or 0
    return None


def _within_project(session: Session, id: str, ceiling: float | None, tokens: int) -> Refusal | Literal["wait"] | None:
    held = spending.held(session, spending.PROJECT, id) if ceiling else 0
    project, spent = projects.get(session, id), projects.spent(session, id)
    if ceiling is None and project.needs_price:
        fix = "Set OVERNIGHT_INPUT_PRICE and OVERNIGHT_OUTPUT_PRICE, or give a budget in tokens"
        return spending.OVER_PROJECT_BUDGET, f"The model's price is unknown, so the budget cannot be kept. {fix}."
    ceiling = ceiling or 0
    if spent.usd + ceiling > project.max_cost_usd:
        state = f"The project has spent ${spent.usd:.2f}, and one more step could cost ${ceiling:.2f}"
        return spending.OVER_PROJECT_BUDGET, f"{state}, which would pass its budget of ${project.max_cost_usd:.2f}."
    if spent.tokens + tokens > project.max_tokens:
        message = f"One more step would pass the project's budget of {project.max_tokens:,} tokens."
        return spending.OVER_PROJECT_BUDGET, message
    return "wait" if spent.usd + held + ceiling > project.max_cost_usd else None


def _name(budget: Budget) -> str:
    return (
        f"the monthly budget {'for sweeps ' * (budget.scope == spending.SWEEPS)}of {budget.key or 'the installation'}"
    )
