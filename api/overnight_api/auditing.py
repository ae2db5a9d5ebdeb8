"""Every change that is asked of the API, and every refusal of one, goes into the audit log."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response

from overnight.errors import ForbiddenError
from overnight.store import audit
from overnight_api.auth import READS, address_of

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


def note(request: Request, target: str | None = None, **details: Any) -> None:
    """Bodies hold secrets, so a route names what is worth keeping. This also has a read recorded."""
    request.state.audited = target, details


def audited(action: str, handle: Handler) -> Handler:
    async def handle_and_record(request: Request) -> Response:
        try:
            response = await handle(request)
        except ForbiddenError:
            await _record(request, action, allowed=False)
            raise
        if request.method not in READS or hasattr(request.state, "audited"):
            await _record(request, action, allowed=True)
        return response

    return handle_and_record


async def _record(request: Request, action: str, *, allowed: bool) -> None:
    if not (principal := getattr(request.state, "principal", None)):
        return
    target, details = getattr(request.state, "audited", (None, {}))
    target = target or "/".join(map(str, request.path_params.values()))
    more: dict[str, Any] = {"allowed": allowed, "details": details, "address": address_of(request)}
    await request.app.state.platform.database.write(
        lambda session: audit.add(session, principal.name, principal.via, action, target, **more)
    )
