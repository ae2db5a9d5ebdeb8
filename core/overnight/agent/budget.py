"""A run's caps and the team's budgets, checked before each request, so that no limit on cost is ever passed."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from sqlmodel import col, update

from overnight import metrics
from overnight.agent import allowance
from overnight.agent.allowance import OverBudget
from overnight.errors import FencedError
from overnight.models.jobs import Line
from overnight.models.types import TOKENS_IN_A_PICTURE, Model, Reply, Request, Usage, pictures_in
from overnight.states import Trade
from overnight.store import projects, spending
from overnight.store.database import append
from overnight.store.ledger import Ledger, Transaction
from overnight.store.tables import Run, Step
from overnight.text import count

# Fewer than real text has, so that the estimate errs towards stopping early.
_BYTES_PER_TOKEN = 2


async def check(
    ledger: Ledger, model: Model, request: Request, times: int = 1, *, within_step: bool = False
) -> OverBudget | None:
    """`times`: how many requests of that size are made at once."""
    tokens = estimate_tokens(request)
    ceiling = (each := model.cost_ceiling(tokens)) and each * times
    if over := _check_caps(ledger.run, 0 if within_step else times, tokens * times, ceiling):
        return over
    return await allowance.reserve(ledger, ceiling, tokens * times)


def _check_caps(run: Run, steps: int, tokens: int, ceiling: float | None) -> OverBudget | None:
    if run.steps + steps > run.max_steps:
        return OverBudget("step_limit", f"The run reached its cap of {count(run.max_steps, 'step')}.")
    if run.seconds >= run.max_hours * 3600:
        return OverBudget("time_limit", f"The run reached its cap of {run.max_hours:g} hours of work.")
    if run.total_tokens + tokens > run.max_tokens:
        return OverBudget("token_limit", f"One more step would pass the run's cap of {run.max_tokens:,} tokens.")
    if ceiling is not None and run.cost_usd + ceiling > run.max_cost_usd:
        return OverBudget(
            "cost_limit",
            f"The run has spent ${run.cost_usd:.2f}, and one more step could cost ${ceiling:.2f}, which would pass its "
            f"cap of ${run.max_cost_usd:.2f}. That assumes a reply as long as OVERNIGHT_MAX_OUTPUT_TOKENS allows.",
        )
    return None


def charge(tx: Transaction, line: Line, usage: Usage, *, is_step: bool = False) -> None:
    run, cost = tx.run, usage.cost_usd or 0.0
    for account in (run, tx.agent):
        account.cost_usd += cost
        account.unpriced |= usage.cost_usd is None
    run.held_usd = 0
    run.cost_lines = _with_usage(run.cost_lines, line, usage)
    if cost:
        purpose = spending.EVALUATION if tx.agent.trade == Trade.EXAMINEE else line.purpose
        spending.add(tx.session, tx.agent.repository, run.started_by, cost, purpose=purpose)
    if tx.agent.project_id:
        projects.charge(tx.session, tx.agent.project_id, usage.cost_usd, usage.context_tokens + usage.output_tokens)
    if is_step:
        run.steps += 1
        figures = {"context_tokens": usage.context_tokens, "cost_usd": usage.cost_usd}
        append(tx.session, Step, run_id=run.id, number=run.steps, agent_id=run.agent_id, **figures)
    elif cost:
        tx.session.exec(
            update(Step).filter_by(run_id=run.id, number=run.steps).values(cost_usd=col(Step.cost_usd) + cost)
        )
    run.input_tokens += usage.input_tokens
    run.output_tokens += usage.output_tokens
    run.cache_write_tokens += usage.cache_write_tokens
    run.cache_read_tokens += usage.cache_read_tokens
    metrics.COST.inc(usage.cost_usd or 0.0)
    for kind in ("input", "output", "cache_write", "cache_read"):
        metrics.TOKENS.labels(kind).inc(max(0, getattr(usage, f"{kind}_tokens")))


def _with_usage(lines: list[dict[str, Any]], line: Line, usage: Usage) -> list[dict[str, Any]]:
    added = {"requests": 1, "total_tokens": usage.context_tokens + usage.output_tokens, "cost_usd": usage.cost_usd}
    return spending.add_up([*lines, line._asdict() | added])


async def pay(ledger: Ledger, line: Line, usage: Usage) -> None:
    await ledger.write(lambda tx: charge(tx, line, usage))


@asynccontextmanager
async def charging_waste(model: Model, ledger: Ledger) -> AsyncIterator[None]:
    """Providers bill a reply that breaks off, so retries of one must count towards the caps."""
    try:
        yield
    except BaseException:
        if usage := model.wasted():
            with suppress(FencedError):
                await pay(ledger, model.line, usage)
        raise


def estimate_tokens(request: Request) -> int:
    """What the provider counted for the last reply, plus a cautious guess for all that came after it."""
    size = 0
    for message in reversed(request.messages):
        if isinstance(message, Reply):
            return message.usage.context_tokens + message.usage.output_tokens + size // _BYTES_PER_TOKEN
        size += len(message.text.encode()) + len(pictures_in([message])) * TOKENS_IN_A_PICTURE * _BYTES_PER_TOKEN
    return (size + len(request.system) + len(repr(request.tools))) // _BYTES_PER_TOKEN
