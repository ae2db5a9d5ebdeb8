"""Sending a notice, at least once. Its id stays the same, so a receiver can drop a repeat."""

import asyncio
import hmac

import httpx2
from sqlmodel import Session, update

from overnight import __version__
from overnight.errors import InputError, OvernightError, TransientError
from overnight.retry_after import requested_wait
from overnight.runs.notices import hooks
from overnight.runs.platform import Platform
from overnight.sandbox.outbound import outbound_client
from overnight.store.tables import Hook, Notice

TRIES = 20
"""With back-off, about an hour."""
_SECONDS = 15
_LONGEST_WAIT = 3600


async def send(platform: Platform, notice_id: str) -> None:
    def read(session: Session) -> tuple[Notice, Hook] | None:
        notice = session.get(Notice, notice_id)
        return (notice, session.get_one(Hook, notice.hook_id)) if notice and notice.state == "pending" else None

    if not (found := await platform.database.read(read)):
        return
    notice, hook = found
    failure = None
    try:
        await _post(platform, notice, hook)
    except OvernightError as error:
        failure = error
    again = isinstance(failure, TransientError) and notice.tries + 1 < TRIES
    state = "pending" if again else "failed" if failure else "sent"
    values = {"state": state, "tries": notice.tries + 1, "problem": failure and failure.message}
    await platform.database.write(lambda session: session.exec(update(Notice).filter_by(id=notice_id).values(values)))
    if failure and again:
        raise failure


async def _post(platform: Platform, notice: Notice, hook: Hook) -> None:
    target, body = await hooks.target_of(platform, hook), notice.body.encode()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"overnight/{__version__}",
        "X-Webhook-ID": notice.id,
        "X-Webhook-Event": notice.event,
    }
    if target.secret:
        headers["X-Webhook-Signature"] = f"sha256={hmac.digest(target.secret.encode(), body, 'sha256').hex()}"
    try:
        async with (
            asyncio.timeout(_SECONDS),
            await outbound_client(await platform.allowed_hosts()) as http,
            http.stream("POST", target.url, content=body, headers=headers, follow_redirects=False) as response,
        ):
            status, wait = response.status_code, requested_wait(response.headers, _LONGEST_WAIT)
    except (httpx2.HTTPError, TimeoutError) as error:
        raise TransientError("webhook_failed", f"{hook.host} did not answer ({type(error).__name__}).") from None
    if status >= 500 or status in (408, 425, 429):
        raise TransientError("webhook_failed", f"{hook.host} answered {status}.", retry_after=wait)
    if status >= 300:
        raise InputError("webhook_failed", f"{hook.host} answered {status}. Check the webhook's URL and secret.")
