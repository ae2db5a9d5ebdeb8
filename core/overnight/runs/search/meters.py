"""Who pays for the models that search asks."""

from dataclasses import dataclass

from sqlmodel import Session

from overnight import metrics
from overnight.agent import allowance, budget
from overnight.errors import OvernightError
from overnight.models.jobs import Line
from overnight.models.metering import Meter
from overnight.models.types import Usage
from overnight.store import spending
from overnight.store.database import Database, fenced
from overnight.store.ledger import Ledger

UPKEEP = "search index"
"""In the place of a person."""


@dataclass
class RunMeter(Meter):
    ledger: Ledger

    async def allow(self, ceiling: float | None) -> None:
        run = self.ledger.run
        if ceiling and run.cost_usd + ceiling > run.max_cost_usd:
            raise OvernightError("cost_limit", "It could pass the run's cap on cost.")
        if over := await allowance.reserve(self.ledger, ceiling):
            raise OvernightError(over.code, over.message)

    async def pay(self, line: Line, usage: Usage) -> None:
        await budget.pay(self.ledger, line, usage)


@dataclass
class TeamMeter(Meter):
    """For a request that belongs to no run."""

    database: Database
    repository: str
    person: str

    async def allow(self, ceiling: float | None) -> None:
        if refusal := await self.database.read(lambda session: self._refusal(session, ceiling)):
            raise OvernightError(*refusal)

    async def pay(self, line: Line, usage: Usage) -> None:
        if cost := usage.cost_usd:
            metrics.COST.inc(cost)
            # The money is spent, even if the errand that asked has been taken over since.
            with fenced(None):
                await self.database.write(
                    lambda session: spending.add(session, self.repository, self.person, cost, purpose=line.purpose)
                )

    def _refusal(self, session: Session, ceiling: float | None) -> tuple[str, str] | None:
        if spending.is_paused(session):
            return spending.ALL_PAUSED, "An admin has paused all work, so search asks no model."
        if not (shortfall := next(allowance.shortfalls(session, self.repository, self.person, ceiling), None)):
            return None
        if ceiling is None:
            fix = "Give its `input_price` in OVERNIGHT_MODELS, as 0 if it is free"
            return spending.OVER_BUDGET, f"The model's price is unknown, so {shortfall.name} cannot be kept. {fix}."
        return spending.OVER_BUDGET, f"Asking the model would pass {shortfall.name}. An admin can raise it."
