"""How a connection gets from the sandbox to the egress proxy."""

import asyncio
import itertools
import json
import socket
import time
from abc import ABC, abstractmethod

from .frames import Frame, Header

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]

MAX_REFUSALS = 20
MAX_HOSTS_REACHED = 1000
_CHUNK = 1024 * 1024
_GATEWAY_SECONDS = 15


class Way(ABC):
    """Where the proxy runs in the process that owns the sandbox, that process sees its verdicts by itself."""

    @abstractmethod
    async def open(self) -> Stream: ...

    async def hear_verdict(self, reader: asyncio.StreamReader) -> None:
        return

    def update(self, request: Header) -> None:
        return

    def reached(self) -> list[str]:
        return []

    def refusals_for(self, command: str) -> list[Header]:
        return []


class Socket(Way):
    """The proxy's socket is mounted in the sandbox."""

    def __init__(self, path: str) -> None:
        self._path = path

    async def open(self) -> Stream:
        return await asyncio.open_unix_connection(self._path)


class Gateway(Way):
    """A proxy that all sandboxes share. It keeps nothing: a ticket gives the rules, and it sends back a verdict."""

    def __init__(self, config: Header) -> None:
        self._address, self._ticket = config["gateway"], config["ticket"]
        self._reached: set[str] = set()
        self._unreported: dict[str, Header] = {}
        self._reported: dict[str, list[Header]] = {}

    async def open(self) -> Stream:
        deadline = time.monotonic() + _GATEWAY_SECONDS
        while True:
            try:
                reader, writer = await asyncio.wait_for(asyncio.open_connection(*self._address), _GATEWAY_SECONDS)
                break
            except OSError:
                # It may be restarting.
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.5)
        writer.write(f"{self._ticket}\n".encode())
        return reader, writer

    async def hear_verdict(self, reader: asyncio.StreamReader) -> None:
        verdict = json.loads(await reader.readline())
        if len(self._reached) < MAX_HOSTS_REACHED:
            self._reached.update(verdict["reached"])
        if len(self._unreported) < MAX_REFUSALS:
            self._unreported.update((refusal["host"], refusal) for refusal in verdict["refusals"])

    def update(self, request: Header) -> None:
        if "ticket" in request:
            self._address, self._ticket = request["gateway"], request["ticket"]

    def reached(self) -> list[str]:
        return sorted(self._reached)

    def refusals_for(self, command: str) -> list[Header]:
        if self._unreported and command not in self._reported:
            self._reported[command], self._unreported = list(self._unreported.values()), {}
        return self._reported.get(command, [])


class Relay(Way):
    """The owner's connection is the sandbox's only link, so the owner fetches and delivers the bytes."""

    REQUESTS = ("accept", "pull", "push", "drop")

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._new: asyncio.Queue[int] = asyncio.Queue()
        self._streams: dict[int, Stream] = {}

    async def open(self) -> Stream:
        near, far = socket.socketpair()
        number = next(self._numbers)
        self._streams[number] = await asyncio.open_connection(sock=far, limit=_CHUNK)
        self._new.put_nowait(number)
        return await asyncio.open_connection(sock=near, limit=_CHUNK)

    async def answer(self, request: Header, payload: bytes) -> Frame:
        if request["op"] == "accept":
            return {"stream": await self._new.get()}, b""
        if not (stream := self._streams.get(request["stream"])):
            return {}, b""
        if request["op"] == "pull":
            return {}, await stream[0].read(_CHUNK)
        if request["op"] == "push":
            stream[1].write(payload)
            await stream[1].drain()
        else:
            self._streams.pop(request["stream"])[1].close()
        return {}, b""


def choose(config: Header) -> Way:
    if "gateway" in config:
        return Gateway(config)
    return Socket(config["proxy_socket"]) if "proxy_socket" in config else Relay()
