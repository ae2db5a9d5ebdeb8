"""Webhook deliveries: checking and storing them, listing them, and recording what came of them."""

import hashlib
import hmac
import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from sqlalchemy.orm import defer
from sqlmodel import Session, col, delete, select, update

from overnight.errors import InputError, NotFoundError
from overnight.states import DeliveryState
from overnight.store import paging
from overnight.store.database import insert_into, notify
from overnight.store.paging import Page
from overnight.store.tables import Delivery, Heard, now
from overnight.text import clip, storable

TOPIC = "deliveries"
MAX_BYTES = 25 * 1024 * 1024
"""GitHub's own limit."""
_WORD = re.compile(r"[A-Za-z0-9_.:-]{1,100}")
_MAX_OUTCOME_CHARACTERS = 2000


class Arrival(NamedTuple):
    id: str
    forge: str
    event: str
    payload: bytes


def is_signed(body: bytes, headers: Mapping[str, str], secrets: Sequence[str]) -> bool:
    given = headers.get("x-gitea-signature") or headers.get("x-hub-signature-256", "").removeprefix("sha256=")
    # Gitea signs the JSON even when it sends a form.
    signed = (body, _json_of(body)) if "x-gitea-signature" in headers else (body,)
    return any(
        hmac.compare_digest(
            given.lower().encode(errors="replace"), hmac.digest(key.encode(), data, "sha256").hex().encode()
        )
        for key in secrets
        for data in signed
    )


def parse(forge: str, body: bytes, headers: Mapping[str, str]) -> Arrival:
    """Gitea sends GitHub's headers too."""
    event = headers.get("x-gitea-event") or headers.get("x-github-event", "")
    id = headers.get("x-gitea-delivery") or headers.get("x-github-delivery", "")
    if not _WORD.fullmatch(event):
        raise InputError(
            "validation_error", f"The header X-{'Gitea' if forge == 'gitea' else 'GitHub'}-Event is missing."
        )
    payload = _json_of(body)
    try:
        is_object = isinstance(json.loads(payload), dict)
    except (ValueError, RecursionError):
        is_object = False
    if not is_object:
        raise InputError("validation_error", "The body must be a JSON object, or a form with one in `payload`.")
    id = id if _WORD.fullmatch(id) else hashlib.sha256(event.encode() + payload).hexdigest()[:32]
    return Arrival(id, forge, event, payload)


def store(session: Session, arrivals: Sequence[Arrival]) -> set[str]:
    """Returns the ids that are new."""
    notify(session, TOPIC)
    insert = insert_into(session, Delivery).on_conflict_do_nothing().returning(col(Delivery.id))
    rows = {
        each.id: each._asdict() | {"state": DeliveryState.NEW, "received_at": now(), "queued_at": now()}
        for each in arrivals
    }
    return set(session.connection().execute(insert, [rows[id] for id in sorted(rows)]).scalars())


def remarks(delivery: Delivery) -> list[str]:
    """The keys that the remark which it names may have. Gitea does not say whether a comment is part of a review."""
    if not delivery.remark:
        return []
    return [delivery.remark, delivery.remark.replace("comment/", "inline/")][: 2 if delivery.forge == "gitea" else 1]


def get(session: Session, id: str) -> Delivery:
    if delivery := session.get(Delivery, id):
        return delivery
    raise NotFoundError("delivery_not_found", "There is no such delivery. `overnight deliveries` lists them.")


def page(session: Session, limit: int, cursor: str | None, state: DeliveryState | None) -> Page[Delivery]:
    """Newest first, without their payloads."""
    query = select(Delivery).options(_WITHOUT_PAYLOAD)
    return paging.newest(session, query.filter_by(state=state) if state else query, Delivery.received_at, limit, cursor)


def replay(session: Session, id: str) -> Delivery:
    """What was done is not done again. What was refused is considered anew."""
    delivery = get(session, id)
    if delivery.errand:
        refused = delete(Heard).filter_by(thread_id=delivery.errand.partition(":")[2], refused=True)
        marking = col(Heard.key).startswith("label/") | col(Heard.key).startswith("assignment/")
        session.exec(refused.where(col(Heard.key).in_(remarks(delivery)) if delivery.remark else marking))
    delivery.state, delivery.outcome, delivery.queued_at = DeliveryState.NEW, None, now()
    notify(session, TOPIC)
    return delivery


def still_new(session: Session, ids: Sequence[str]) -> Sequence[Delivery]:
    query = select(Delivery).options(_WITHOUT_PAYLOAD).filter_by(state=DeliveryState.NEW)
    return session.exec(query.where(col(Delivery.id).in_(ids)).order_by(col(Delivery.received_at))).all()


def waiting_for(session: Session, errand: str) -> Sequence[Delivery]:
    query = select(Delivery).options(_WITHOUT_PAYLOAD).filter_by(state=DeliveryState.QUEUED, errand=errand)
    return session.exec(query.order_by(col(Delivery.received_at))).all()


def settle(session: Session, delivery: Delivery, state: DeliveryState, outcome: str) -> None:
    """Unless it has been replayed since it was read."""
    same = update(Delivery).filter_by(id=delivery.id, state=DeliveryState.QUEUED, queued_at=delivery.queued_at)
    session.exec(same.values(state=state, outcome=storable(clip(outcome, _MAX_OUTCOME_CHARACTERS))))


def _json_of(body: bytes) -> bytes:
    """By its shape, since people send either under the other's content type."""
    if not body.startswith(b"payload="):
        return body.removeprefix(b"\xef\xbb\xbf")
    return unquote_to_bytes(body.removeprefix(b"payload=").partition(b"&")[0].replace(b"+", b" "))


_WITHOUT_PAYLOAD = defer(Delivery.payload)  # type: ignore[arg-type]
