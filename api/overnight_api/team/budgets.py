"""Routes for monthly budgets, and for the switch that pauses everything."""

from fastapi import Request
from pydantic import Field, StrictBool
from sqlmodel import Session, col, select

from overnight.errors import InputError
from overnight.runs import budgets
from overnight.schema import Schema
from overnight.states import Role
from overnight.store import spending, tables
from overnight.team import reach
from overnight_api import auditing
from overnight_api.auth import ThePlatform, ThePrincipal
from overnight_api.routing import new_router
from overnight_api.schemas import Body, Items, Word

router = new_router("budgets", write=Role.ADMIN)


class BudgetRequest(Body):
    scope: spending.Scope
    key: Word = Field(default="", description="The repository, or the person's name.")
    monthly_usd: float | None = Field(ge=0, le=10**9, description="Null removes the budget.")


class Budget(Schema):
    scope: spending.Scope
    key: str
    monthly_usd: float | None
    spent_usd: float = Field(description="In this calendar month, by UTC.")


class Pause(Body):
    paused: StrictBool


@router.get("/budgets")
async def list_budgets(principal: ThePrincipal, platform: ThePlatform) -> Items[Budget]:
    """For anyone but an admin, those that can stop their own work."""

    def read(session: Session) -> list[Budget]:
        rows = session.exec(select(tables.Budget).order_by(col(tables.Budget.scope), col(tables.Budget.key))).all()
        return [Budget(**row.model_dump(), spent_usd=spending.spent(session, row.scope, row.key)) for row in rows]

    items = await platform.database.read(read)
    seen = await principal.reach.among(each.key for each in items if each.scope == "repository")
    return Items(
        items=[each for each in items if principal.role == Role.ADMIN or each.key in ("", principal.name, *seen)]
    )


@router.put("/budgets")
async def put_budget(body: BudgetRequest, request: Request, platform: ThePlatform) -> Budget:
    """Runs that a budget has paused go on if they now can."""
    if bool(body.key) == (body.scope == "installation"):
        raise InputError("validation_error", "`key` names the repository or the person. The installation has none.")
    person = body.key if body.key.startswith("oidc:") else body.key.lower()
    key = reach.identity(body.key) if body.scope == "repository" else person
    if "*" in key:
        raise InputError("validation_error", "A budget is for one repository or person. Name it in full.")
    await budgets.put(platform.database, body.scope, key, body.monthly_usd)
    auditing.note(request, f"{body.scope} {key}".strip(), monthlyUsd=body.monthly_usd)
    spent = await platform.database.read(lambda session: spending.spent(session, body.scope, key))
    return Budget(scope=body.scope, key=key, monthly_usd=body.monthly_usd, spent_usd=spent)


@router.put("/pause")
async def set_pause(body: Pause, request: Request, platform: ThePlatform) -> Pause:
    """Pause every run, and each new one before it starts. Lifting it resumes them."""
    await budgets.set_paused(platform.database, body.paused)
    auditing.note(request, paused=body.paused)
    return body
