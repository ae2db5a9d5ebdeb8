"""Routes for the webhooks that the installation sends."""

from datetime import datetime
from typing import Annotated

from fastapi import Path, Request
from pydantic import Field

from overnight.runs.notices import hooks
from overnight.schema import Schema
from overnight_api import auditing
from overnight_api.auth import TheCaller, ThePlatform
from overnight_api.routing import admin_router
from overnight_api.schemas import Identified, Items, PageLimit, WebhookRequest

router = admin_router("webhooks")

HookId = Annotated[str, Path(alias="webhookId")]


class NewWebhook(WebhookRequest):
    format: hooks.Format = "json"


class Webhook(Schema):
    id: str
    host: str = Field(description="The rest of its URL may be a secret, and is never shown.")
    format: str
    created_by: str
    created_at: datetime


class Notice(Schema):
    id: str
    event: str
    agent_id: str | None
    state: str = Field(description="`pending`, `sent` or `failed`.")
    tries: int
    problem: str | None
    created_at: datetime


@router.post("/webhooks", status_code=201)
async def add_webhook(body: NewWebhook, request: Request, platform: ThePlatform, caller: TheCaller) -> Webhook:
    """It is told when any run ends or needs a person, and what becomes of pull requests."""
    hook = await hooks.make(platform, body.target(), body.format, caller.name)
    auditing.note(request, hook.id, host=hook.host)
    return Webhook.model_validate(await platform.database.write(lambda s: hooks.add(s, hook)), from_attributes=True)


@router.get("/webhooks")
async def list_webhooks(platform: ThePlatform) -> Items[Webhook]:
    rows = await platform.database.read(hooks.listed)
    return Items(items=[Webhook.model_validate(row, from_attributes=True) for row in rows])


@router.delete("/webhooks/{webhookId}")
async def remove_webhook(id: HookId, platform: ThePlatform) -> Identified:
    await platform.database.write(lambda session: hooks.remove(session, id))
    return Identified(id=id)


@router.get("/webhooks/{webhookId}/notices")
async def list_notices(id: HookId, platform: ThePlatform, limit: PageLimit = 20) -> Items[Notice]:
    """The latest."""
    rows = await platform.database.read(lambda session: hooks.latest_notices(session, id, limit))
    return Items(items=[Notice.model_validate(row, from_attributes=True) for row in rows])
