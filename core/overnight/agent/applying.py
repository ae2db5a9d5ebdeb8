"""The apply model, within a run: its fallbacks, its budget and its cost line. No failure of it fails the run."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from overnight import tracing
from overnight.agent import budget
from overnight.agent.editing.replacing import EditError
from overnight.agent.editing.rewriting import stopping_after
from overnight.agent.editing.vetting import RewriteError
from overnight.closing import closing
from overnight.errors import OvernightError
from overnight.models.catalog import open_model, settings_of
from overnight.models.jobs import Purpose, models_for
from overnight.models.types import Model, Reply, Request
from overnight.settings import Settings
from overnight.store.ledger import Ledger

T = TypeVar("T")


async def rewrite(ledger: Ledger, settings: Settings, request: Request, accept: Callable[[Reply], T]) -> T:
    """Ask each model in turn until `accept`, which may block, takes a reply. Raises `EditError` if it takes none."""
    reason = ""
    for name in models_for(settings, Purpose.APPLY):
        try:
            async with closing(await open_model(name, settings_of(name, settings), Purpose.APPLY)) as model:
                return await asyncio.to_thread(accept, await _ask(ledger, model, request))
        except RewriteError as error:
            reason = f"The apply model tried, but its rewrite {error.message}."
        except OvernightError as error:
            if not error.code.startswith("model_") and error.code not in ("invalid_model", "context_overflow"):
                raise
            # The agent can do without, so only a person needs the cause.
            await ledger.emit("notice", code="apply_failed", message=f"The apply model failed. {error.message}")
            reason = reason or "The apply model is not available."
    raise EditError("not_applied", reason)


async def _ask(ledger: Ledger, model: Model, request: Request) -> Reply:
    if over := await budget.check(ledger, model, request, within_step=True):
        raise OvernightError("model_over_budget", over.message)
    try:
        async with budget.charging_waste(model, ledger):
            with tracing.span("apply request"):
                reply = await model.reply(request, stopping_after(len(request.messages[0].text)))
    except OvernightError as error:
        # Many models refuse a prediction or a temperature, each in words of its own.
        if error.code != "model_rejected" or not request.draft:
            raise
        return await _ask(ledger, model, replace(request, draft=""))
    await budget.pay(ledger, model.line, reply.usage)
    return reply
