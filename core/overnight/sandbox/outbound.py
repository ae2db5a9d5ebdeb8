"""What the worker fetches for a user, under the address rules of a sandbox's proxy."""

import asyncio
import os
import ssl
from typing import NamedTuple

import httpx2

from overnight.errors import InputError, OvernightError, TransientError
from overnight.sandbox import addresses, upstream
from overnight.sandbox.addresses import Address
from overnight.sandbox.hosts import WEB_PORTS, Endpoint, matches, normalize
from overnight.text import headline

DOWNLOAD_SECONDS = 120
MAX_SCANNED_BYTES = 200_000_000
_MAX_URL = 8192
_MAX_REDIRECTS = 10
_CONNECT_SECONDS = 15
_WORTH_ANOTHER_TRY = {408, 425, 429}


class _Route(NamedTuple):
    transport: httpx2.AsyncHTTPTransport
    addresses: list[Address]
    """Empty when the upstream proxy connects."""


class _CheckedTransport(httpx2.AsyncBaseTransport):
    """Every request passes here, so every hop of a redirect does."""

    def __init__(self, listed: frozenset[str], tls: ssl.SSLContext) -> None:
        self._listed = listed
        self._tls = tls
        # A pool for each name: one pool would reuse a connection for a name that its certificate does not cover.
        self._routes: dict[tuple[str, str, int], _Route] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = _origin(request.url)
        route = self._routes.get(origin) or self._routes.setdefault(origin, await self._route(*origin))
        response = await _send(route, origin[1], request)
        if response.has_redirect_location:
            # The client would read a redirect's body into memory, however long.
            await response.aclose()
            kept = [(name, value) for name, value in response.headers.raw if not name.lower().startswith(b"content-")]
            return httpx2.Response(response.status_code, headers=kept)
        return response

    async def aclose(self) -> None:
        for route in self._routes.values():
            await route.transport.aclose()

    async def _route(self, scheme: str, host: str, port: int) -> _Route:
        found = await addresses.resolve(host)
        admitted = found if matches(self._listed, host, port) else await addresses.admit(found, port, os.environ)
        via = upstream.choose(os.environ, scheme, host, port, admitted)
        # An upstream proxy resolves the name again and may pick any of its addresses.
        if admitted != found and (via or not admitted):
            raise InputError("host_refused", addresses.refusal(host, port, "its address is not public").message)
        if via:
            proxy = httpx2.Proxy(
                f"{'https' if via.tls else 'http'}://{Endpoint(via.host, via.port)}",
                headers=via.headers,
                ssl_context=self._tls if via.tls else None,
            )
            return _Route(httpx2.AsyncHTTPTransport(verify=self._tls, proxy=proxy), [])
        if not admitted:
            raise httpx2.ConnectError("its name cannot be resolved")
        # A broken IPv6 route is common, and costs a whole timeout for each address.
        return _Route(httpx2.AsyncHTTPTransport(verify=self._tls), sorted(admitted, key=lambda one: one.version))


async def outbound_client(listed: frozenset[str], *, timeout: float = 30) -> httpx2.AsyncClient:
    """Its requests raise `InputError` for a refused host. It follows redirects only when asked to."""
    # Loading the certificates takes tens of milliseconds.
    tls = await asyncio.to_thread(httpx2.create_ssl_context)
    return httpx2.AsyncClient(
        transport=_CheckedTransport(listed, tls),
        timeout=httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
        max_redirects=_MAX_REDIRECTS,
        trust_env=False,
    )


async def download(url: str, listed: frozenset[str], *, limit: int, keep_end: bool = False) -> bytes:
    """With `keep_end`, a longer body gives its last `limit` bytes, or the last before `MAX_SCANNED_BYTES`."""
    target = parse_url(url)
    # Only the host is ever named: a signed address holds its key in the query, and some hold it in the path.
    host = headline(target.host, 80)
    try:
        async with (
            asyncio.timeout(DOWNLOAD_SECONDS),
            await outbound_client(listed) as client,
            client.stream("GET", target, follow_redirects=True) as response,
        ):
            if not response.is_success:
                raise _refusal(host, response.status_code)
            return await _body(response, host, limit, keep_end)
    except (TimeoutError, httpx2.TimeoutException):
        raise TransientError("download_failed", f"The download from {host} took too long. Try again later.") from None
    except (httpx2.TooManyRedirects, httpx2.InvalidURL, UnicodeError):
        raise InputError("download_failed", f"The redirects from {host} lead nowhere. Check the address.") from None
    except httpx2.DecodingError:
        raise InputError("download_failed", f"{host} sent a damaged compressed body. Use another address.") from None
    except httpx2.RequestError as error:
        raise TransientError(
            "download_failed", f"The download from {host} failed: {reason(error)}. Check the address and the network."
        ) from None


def parse_url(url: str) -> httpx2.URL:
    """Raises `InputError`, which does not quote it, unless it is an http or https address."""
    try:
        parsed = httpx2.URL(url if len(url) <= _MAX_URL else "")
    except (httpx2.InvalidURL, UnicodeError):
        raise _invalid_url() from None
    _origin(parsed)
    return parsed


def reason(error: httpx2.RequestError) -> str:
    """A protocol error's own text quotes what was sent or received, which may hold a key."""
    if isinstance(error, httpx2.TimeoutException):
        return "it did not answer in time"
    if isinstance(error, httpx2.ConnectError | httpx2.ProxyError):
        return headline(str(error), 200) or "no connection could be made"
    return "the connection broke"


def _origin(url: httpx2.URL) -> tuple[str, str, int]:
    try:
        host, port = normalize(url.raw_host.decode("ascii")), WEB_PORTS[url.scheme] if url.port is None else url.port
        # Decoding a malformed international name raises, and the client would do it later.
        is_valid = url.scheme in WEB_PORTS and 0 < port < 65536 and bool(url.host)
    except (ValueError, KeyError):
        raise _invalid_url() from None
    if not is_valid:
        raise _invalid_url()
    return url.scheme, host, port


def _invalid_url() -> InputError:
    return InputError(
        "invalid_url", f"That is not a web address. Write it as https://HOST/PATH, in at most {_MAX_URL:,} characters."
    )


async def _send(route: _Route, host: str, request: httpx2.Request) -> httpx2.Response:
    """By address, so that a second look-up cannot give another answer than the one that was checked."""
    if not route.addresses:
        return await route.transport.handle_async_request(request)
    for address in route.addresses:
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=str(address)),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        try:
            return await route.transport.handle_async_request(pinned)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            failure = error
    raise failure


def _refusal(host: str, status: int) -> OvernightError:
    if status >= 500 or status in _WORTH_ANOTHER_TRY:
        return TransientError("download_failed", f"{host} answered {status}. Try again later.")
    return InputError("download_failed", f"{host} answered {status}. Check that the address opens without signing in.")


async def _body(response: httpx2.Response, host: str, limit: int, keep_end: bool) -> bytes:
    kept, seen = bytearray(), 0
    # The client inflates a compressed body a piece at a time.
    async for piece in response.aiter_bytes():
        kept += piece
        seen += len(piece)
        if seen > limit and not keep_end:
            raise InputError("download_too_large", f"The file at {host} is over {limit:,} bytes. Use a smaller one.")
        del kept[: max(0, len(kept) - limit)]
        if seen >= MAX_SCANNED_BYTES:
            break
        # One read can inflate to many pieces, with no wait between them.
        await asyncio.sleep(0)
    return bytes(kept)
