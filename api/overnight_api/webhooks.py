"""Routes for forges' deliveries: receiving them, and seeing what came of them."""

import json
from datetime import datetime
from typing import Annotated, Any

from fastapi import Path, Request
from pydantic import Field

from overnight.forge.hosts import ForgeKind
from overnight.schema import Schema
from overnight.states import DeliveryState
from overnight.store import tables
from overnight.threads import deliveries
from overnight.threads.intake import Intake
from overnight_api.auth import ThePlatform
from overnight_api.errors import UnauthorizedError
from overnight_api.routing import admin_router, public_router
from overnight_api.schemas import Items, PageLimit, items_of

router = admin_router("deliveries")
public = public_router("deliveries")

DeliveryId = Annotated[str, Path(alias="deliveryId")]


class Received(Schema):
    id: str
    duplicate: bool


class Delivery(Schema):
    id: str
    forge: str
    event: str
    action: str | None
    repository: str | None
    number: int | None
    sender: str | None
    state: DeliveryState
    outcome: str | None = Field(description="What it caused, or why it was ignored or failed.")
    received_at: datetime


class WholeDelivery(Delivery):
    payload: dict[str, Any]


@public.post("/webhooks/{forge}", status_code=202)
async def receive_delivery(forge: ForgeKind, request: Request) -> Received:
    """For a forge's webhook, as JSON or a form. It is stored before it is answered, and handled after."""
    intake: Intake = request.app.state.intake
    body, headers = await request.body(), dict(request.headers)
    if not await intake.is_signed(forge, body, headers):
        fix = f"The webhook's secret must be the server's OVERNIGHT_{forge.upper()}_WEBHOOK_SECRET"
        raise UnauthorizedError("unauthorized", f"The signature is missing or wrong. {fix}.")
    id, is_new = await intake.store(forge, body, headers)
    return Received(id=id, duplicate=not is_new)


@router.get("/deliveries")
async def list_deliveries(
    platform: ThePlatform, limit: PageLimit = 20, cursor: str | None = None, state: DeliveryState | None = None
) -> Items[Delivery]:
    """Newest first."""
    page = await platform.database.read(lambda session: deliveries.page(session, limit, cursor, state))
    return items_of(page, _view)


@router.get("/deliveries/{deliveryId}")
async def get_delivery(id: DeliveryId, platform: ThePlatform) -> WholeDelivery:
    delivery = await platform.database.read(lambda session: deliveries.get(session, id))
    # A lone surrogate cannot be sent on.
    text = json.dumps(json.loads(delivery.payload), ensure_ascii=False).encode(errors="replace")
    return WholeDelivery(**dict(_view(delivery)), payload=json.loads(text))


@router.post("/deliveries/{deliveryId}/replay", status_code=202)
async def replay_delivery(id: DeliveryId, platform: ThePlatform) -> Delivery:
    """Handle it again. What it has done is not done twice; what was refused is considered anew."""
    return _view(await platform.database.write(lambda session: deliveries.replay(session, id)))


def _view(delivery: tables.Delivery) -> Delivery:
    return Delivery.model_validate(delivery, from_attributes=True)
