"""A span and a timing for each request, named by its route so that no id or text is in them."""

import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from overnight import metrics, tracing

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")


class Observing:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/healthz":
            return await self._app(scope, receive, send)
        began, answered = time.monotonic(), False
        method = scope["method"] if scope["method"] in _METHODS else "other"
        parent = {name.decode(): value.decode("latin-1") for name, value in scope["headers"] if name == b"traceparent"}

        def record(status: int) -> None:
            route = getattr(scope.get("route"), "path", "unknown")
            span.update_name(f"{method} {route}")
            span.set_attribute("http.response.status_code", status)
            metrics.REQUESTS.labels(method, route, status).observe(time.monotonic() - began)

        async def watched(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                record(message["status"])
            await send(message)

        with tracing.span(method, headers=parent) as span:
            try:
                return await self._app(scope, receive, watched)
            except Exception:
                if not answered:
                    record(500)
                raise
