"""The HTTP client that the providers' SDKs send through.

The libraries convert, check and copy a whole conversation for every request, which at 200 steps costs more than the
rest of a step. So they are given a stand-in, and the prompt, encoded once, is put in its place here.
"""

import json
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import httpx2

from overnight import answers

OPENAI_URL = "https://api.openai.com/v1"
CONNECT_SECONDS = 10
# Long enough for most commands, and below the minute after which load balancers drop an idle connection.
KEEP_ALIVE_SECONDS = 50

# The SDKs add more from variables of their own, which are not our settings and may hold another account's key.
_KEPT_HEADERS = ("accept", "accept-encoding", "content-type", "user-agent", "anthropic-version", "anthropic-beta")
NEVER_PROXIED = ("all://localhost", "all://127.0.0.1", "all://[::1]")
_STAND_IN_FIELDS = ("messages", "input")

_prompt: ContextVar[bytes] = ContextVar("prompt")


@contextmanager
def sending(prompt: bytes) -> Iterator[None]:
    """Requests made within carry `prompt`: members of a JSON object, without its braces."""
    token = _prompt.set(prompt)
    try:
        yield
    finally:
        _prompt.reset(token)


@cache
def _tls(*_authorities: str | None) -> ssl.SSLContext:
    """Reading the authorities takes longer than a step, and each agent would hold a copy of them."""
    return httpx2.create_ssl_context()


class Connection(httpx2.AsyncClient):
    def __init__(self, credentials: dict[str, str], read_timeout: float) -> None:
        super().__init__(
            timeout=httpx2.Timeout(read_timeout, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
            mounts=dict.fromkeys(NEVER_PROXIED),
            event_hooks={"response": [answers.cap]},
            verify=_tls(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
        )
        self._credentials = credentials

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        fields = {name: value for name, value in json.loads(request.content).items() if name not in _STAND_IN_FIELDS}
        body = b"%b,%b}" % (json.dumps(fields).encode()[:-1], _prompt.get())
        headers = {name: request.headers[name] for name in _KEPT_HEADERS if name in request.headers}
        whole = httpx2.Request(
            "POST", request.url, headers=headers | self._credentials, content=body, extensions=request.extensions
        )
        response = await super().send(whole, **options)
        is_page = response.is_success and "text/html" in response.headers.get("content-type", "")
        if not (response.is_redirect or is_page):
            return response
        # The address is wrong. The libraries would take this for a broken stream, which is worth retrying.
        await response.aclose()
        found = "a web page" if is_page else f"a redirect to {response.headers.get('location')}"
        return httpx2.Response(404, text=f"this address is {found}", request=whole)
