"""A sandbox's only way out: an HTTP proxy that checks the name first and then the address."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

import h11

from overnight.errors import OvernightError
from overnight.sandbox import addresses, upstream
from overnight.sandbox.addresses import Address
from overnight.sandbox.hosts import Endpoint, matches, split
from overnight.sandbox.runner.forwarder import MAX_CONNECTIONS, copy
from overnight.sandbox.runner.ways import MAX_HOSTS_REACHED, MAX_REFUSALS, Stream
from overnight.sandbox.types import Egress, ListedHosts, Refusal
from overnight.sandbox.upstream import Upstream

_CHUNK = 64 * 1024
_REQUEST_SECONDS = 60
_CONNECT_SECONDS = 15
_NOT_FORWARDED = {b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade"}


class _Target(NamedTuple):
    host: str
    port: int
    path: str | None
    """None for a tunnel."""


class _DeclinedError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Proxy:
    """Serves one sandbox. `on_reached` gets all the hosts so far, before the first byte goes to a new one."""

    def __init__(
        self,
        egress: Egress,
        listed_hosts: ListedHosts,
        environ: Mapping[str, str],
        reached: frozenset[str],
        on_reached: Callable[[frozenset[str]], Awaitable[None]],
    ) -> None:
        self.reached = reached
        self._egress = egress
        self._listed_hosts = listed_hosts
        self._environ = environ
        self._on_reached = on_reached
        self._unreported: dict[str, Refusal] = {}
        self._reported: dict[str, tuple[Refusal, ...]] = {}
        self._connections: set[asyncio.Task[None]] = set()
        self._server: asyncio.Server | None = None

    async def listen(self, listener: socket.socket) -> None:
        self._server = await asyncio.start_server(self.accept, sock=listener, backlog=MAX_CONNECTIONS)

    async def close(self) -> None:
        if self._server:
            self._server.close()
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def refusals_for(self, command_id: str) -> tuple[Refusal, ...]:
        """A command that has ended takes the refusals that no other has taken, and keeps them."""
        if self._unreported and command_id not in self._reported:
            self._reported[command_id] = tuple(self._unreported.values())
            self._unreported.clear()
        return self._reported.get(command_id, ())

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= MAX_CONNECTIONS:
            writer.close()
            return
        task = asyncio.create_task(self.serve((reader, writer)))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)
        task.add_done_callback(lambda _: writer.close())

    async def serve(self, client: Stream, on_decided: Callable[[], None] = lambda: None) -> None:
        """One connection. `on_decided` is called before the first byte of the answer."""
        parser = h11.Connection(h11.SERVER)
        with contextlib.suppress(OSError, EOFError):
            try:
                request, target = await _read_request(parser, client[0])
                server, via = await self._open(target)
            except _DeclinedError as declined:
                on_decided()
                await _decline(client, declined)
                return
            on_decided()
            with contextlib.closing(server[1]):
                if target.path is None:
                    client[1].write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                    server[1].write(parser.trailing_data[0])
                    await _splice(client, server)
                else:
                    await _relay(_rewritten(request, target, via), parser, client, server)

    async def _open(self, target: _Target) -> tuple[Stream, Upstream | None]:
        host, port, path = target
        try:
            found = await self._admitted(host, port)
            via = upstream.choose(self._environ, "http" if path else "https", host, port, found)
            server = await (_connect_upstream(via, target) if via else _connect(found, port))
        except OvernightError as error:
            raise _DeclinedError(HTTPStatus.BAD_GATEWAY, error.message) from None
        except (OSError, EOFError, asyncio.LimitOverrunError) as error:
            reason = str(error) or "no answer"
            raise _DeclinedError(HTTPStatus.BAD_GATEWAY, f"{host} cannot be reached: {reason}") from None
        if host not in self.reached and len(self.reached) < MAX_HOSTS_REACHED:
            self.reached |= {host}
            await self._on_reached(self.reached)
        return server, via

    async def _admitted(self, host: str, port: int) -> list[Address]:
        if matches(await self._listed_hosts(), host, port):
            return await addresses.resolve(host)
        # Before any look-up, since a name can carry data to whoever answers for it.
        if not self._egress.any_public_host and not matches(self._egress.hosts, host, port):
            raise self._refuse(host, port, "set-up did not use it and it is not listed")
        found = await addresses.resolve(host)
        admitted = await addresses.admit(found, port, self._environ)
        if found and not admitted:
            raise self._refuse(host, port, "its address is not public")
        return admitted

    def _refuse(self, host: str, port: int, reason: str) -> _DeclinedError:
        refusal = addresses.refusal(host, port, reason)
        if len(self._unreported) < MAX_REFUSALS:
            self._unreported[refusal.host] = refusal
        return _DeclinedError(HTTPStatus.FORBIDDEN, refusal.message)


async def _next_event(parser: h11.Connection, reader: asyncio.StreamReader) -> object:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(await reader.read(_CHUNK))
    return event


async def _read_request(parser: h11.Connection, reader: asyncio.StreamReader) -> tuple[h11.Request, _Target]:
    try:
        async with asyncio.timeout(_REQUEST_SECONDS):
            request = await _next_event(parser, reader)
        if not isinstance(request, h11.Request):
            raise EOFError
        return request, _target(request)
    except (h11.ProtocolError, ValueError):
        message = "This is a proxy. It takes `CONNECT host:port`, and requests for whole http:// addresses."
        raise _DeclinedError(HTTPStatus.BAD_REQUEST, message) from None


def _target(request: h11.Request) -> _Target:
    text = request.target.decode("ascii")
    if request.method == b"CONNECT":
        host, port = split(text)
        return _Target(host, port or 443, None)
    url = urlsplit(text)
    # With both, a server could take part of the body for a second request, which nobody has checked.
    if url.scheme != "http" or {b"content-length", b"transfer-encoding"} <= dict(request.headers).keys():
        raise ValueError("not a request that can be forwarded")
    host, port = split(url.netloc.rpartition("@")[2])
    return _Target(host, port or 80, (url.path or "/") + (f"?{url.query}" if url.query else ""))


def _rewritten(request: h11.Request, target: _Target, via: Upstream | None) -> h11.Request:
    """`Host` names the checked host, or a server that several share would answer for any of them."""
    authority = str(Endpoint(target.host, None if target.port == 80 else target.port))
    headers = [(b"Host", authority.encode()), (b"Connection", b"close"), *(via.headers if via else [])]
    headers += [(name, value) for name, value in request.headers.raw_items() if name.lower() not in _NOT_FORWARDED]
    origin = f"http://{authority}" if via else ""
    return h11.Request(method=request.method, target=f"{origin}{target.path}", headers=headers)


async def _splice(client: Stream, server: Stream) -> None:
    """Copy both ways until the server has no more to say."""
    sending = asyncio.create_task(copy(client[0], server[1]))
    try:
        await copy(server[0], client[1])
    finally:
        sending.cancel()


async def _relay(request: h11.Request, parser: h11.Connection, client: Stream, server: Stream) -> None:
    """Forward exactly one request, and the answer as it comes."""
    sender = h11.Connection(h11.CLIENT)

    async def send() -> None:
        event: object = request
        try:
            while isinstance(event, h11.Request | h11.Data | h11.EndOfMessage):
                server[1].write(sender.send(event) or b"")
                await server[1].drain()
                if isinstance(event, h11.EndOfMessage):
                    return
                event = await _next_event(parser, client[0])
        except h11.ProtocolError:
            server[1].close()
        except OSError:
            return

    sending = asyncio.create_task(send())
    try:
        await copy(server[0], client[1])
    finally:
        sending.cancel()


async def _connect(found: list[Address], port: int) -> Stream:
    """By address, so that a second look-up cannot give another answer than the one that was checked."""
    failure = OSError("its name cannot be resolved")
    # A broken IPv6 route is common, and costs a whole timeout for each address.
    for address in sorted(found, key=lambda address: address.version):
        try:
            return await asyncio.wait_for(asyncio.open_connection(str(address), port), _CONNECT_SECONDS)
        except OSError as error:
            failure = error
    raise failure


async def _connect_upstream(via: Upstream, target: _Target) -> Stream:
    async with asyncio.timeout(_REQUEST_SECONDS):
        reader, writer = await asyncio.open_connection(via.host, via.port, ssl=via.tls)
        if target.path is not None:
            return reader, writer
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(writer.close)
            authority = str(Endpoint(target.host, target.port)).encode()
            request = h11.Request(method="CONNECT", target=authority, headers=[(b"Host", authority), *via.headers])
            writer.write(h11.Connection(h11.CLIENT).send(request))
            status = (await reader.readuntil(b"\r\n\r\n")).partition(b" ")[2][:3]
            if not status.startswith(b"2"):
                raise OSError(f"the upstream proxy answered {status.decode(errors='replace')}")
            on_failure.pop_all()
    return reader, writer


async def _decline(client: Stream, declined: _DeclinedError) -> None:
    reader, writer = client
    body = f"{declined}\n".encode()
    head = (
        f"HTTP/1.1 {declined.status.value} {declined.status.phrase}\r\n"
        f"Content-Type: text/plain; charset=utf-8\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    )
    writer.write(head.encode() + body)
    writer.write_eof()
    # Closing with part of a request unread would reset the connection, and the answer with it.
    async with asyncio.timeout(_CONNECT_SECONDS):
        while await reader.read(_CHUNK):
            pass
