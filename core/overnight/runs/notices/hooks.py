"""The addresses that are told."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import httpx2
from sqlmodel import Session, col, delete, select

from overnight.errors import InputError, NotFoundError, OvernightError
from overnight.runs.platform import Platform
from overnight.sandbox.addresses import require_reachable
from overnight.store.tables import Hook, Notice

MAX_HOOKS = 50
Format = Literal["json", "slack"]


@dataclass(frozen=True)
class Target:
    url: str = field(repr=False)
    secret: str | None = field(default=None, repr=False)


async def make(platform: Platform, target: Target, format: Format, by: str) -> Hook:
    """Checked and sealed, but not stored."""
    try:
        url = httpx2.URL(target.url.strip())
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) >= 2**16:
            raise ValueError
    except (httpx2.InvalidURL, ValueError):
        raise InputError("validation_error", "A webhook's URL looks like https://HOST/PATH.") from None
    port = url.port or (443 if url.scheme == "https" else 80)
    await require_reachable(url.host, port, await platform.allowed_hosts())
    id = f"hook-{uuid.uuid4()}"
    sealed = await platform.keyring.seal(json.dumps([str(url), target.secret]).encode(), id)
    return Hook(id=id, host=url.netloc.decode(), sealed=sealed, format=format, created_by=by)


async def target_of(platform: Platform, hook: Hook) -> Target:
    if (data := await platform.keyring.unseal(hook.sealed, hook.id)) is None:
        raise OvernightError("secret_damaged", "The webhook's address is damaged. Remove it, and add it again.")
    return Target(*json.loads(data))


def add(session: Session, hook: Hook) -> Hook:
    if len(listed(session)) >= MAX_HOOKS:
        raise InputError("validation_error", f"An installation may have {MAX_HOOKS} webhooks. Remove one first.")
    session.add(hook)
    return hook


def listed(session: Session) -> Sequence[Hook]:
    return session.exec(select(Hook).filter_by(agent_id=None).order_by(col(Hook.created_at))).all()


def get(session: Session, id: str) -> Hook:
    if hook := session.get(Hook, id):
        return hook
    raise NotFoundError("webhook_not_found", "There is no such webhook. `overnight notify ls` lists them.")


def remove(session: Session, id: str) -> None:
    hook = get(session, id)
    session.exec(delete(Notice).filter_by(hook_id=id))
    session.delete(hook)


def latest_notices(session: Session, id: str, limit: int) -> Sequence[Notice]:
    query = select(Notice).filter_by(hook_id=get(session, id).id)
    return session.exec(query.order_by(col(Notice.created_at).desc()).limit(limit)).all()
