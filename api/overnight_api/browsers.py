"""What keeps other sites out: the Host and Origin of requests, and the headers of responses."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from overnight.runs.platform import Platform
from overnight_api import errors

POLICY = "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
_HEADERS = {
    b"content-security-policy": POLICY.encode(),
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
    b"cache-control": b"no-store",
}
# They take no cookie, and tunnels and load balancers reach them under any name.
_OPEN = ("/webhooks/", "/healthz")


class SameSiteOnly:
    def __init__(self, app: ASGIApp, platform: Platform) -> None:
        self._app = app
        self._platform = platform

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].startswith(_OPEN):
            return await self._app(scope, receive, send)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                given = {name.lower() for name, _ in message["headers"]}
                message["headers"] = [*message["headers"], *(each for each in _HEADERS.items() if each[0] not in given)]
            await send(message)

        refusal = self._refusal(Headers(scope=scope))
        return await (errors.respond(403, *refusal) if refusal else self._app)(scope, receive, with_headers)

    def _refusal(self, headers: Headers) -> tuple[str, str] | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        public = urlsplit((self._platform.settings.public_url or "").lower())
        # A page can point a name of its own at this machine. It cannot do that with an address, or with localhost.
        if not _is_well_formed(host) or (self._platform.embedded and host != public.netloc and not _is_fixed(host)):
            return "host_refused", "This server does not go by that name. Set OVERNIGHT_PUBLIC_URL to its address."
        if origin and origin not in (f"http://{host}", f"https://{host}", f"{public.scheme}://{public.netloc}"):
            return "origin_refused", "The request comes from another site. Call the API from a server, with a key."
        return None


def _is_well_formed(host: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(f"//{host}")
        return parts.netloc == host and "@" not in host and parts.port != 0
    return False


def _is_fixed(host: str) -> bool:
    name = urlsplit(f"//{host}").hostname or ""
    with suppress(ValueError):
        return ip_address(name) is not None
    return name == "localhost" or name.endswith(".localhost")
