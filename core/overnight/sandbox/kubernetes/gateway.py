"""The egress proxy that all pods share. It holds no state, and no credential but the key that signs tickets."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Mapping
from dataclasses import asdict

import structlog

from overnight import metrics
from overnight.sandbox.kubernetes import tickets
from overnight.sandbox.proxy import Proxy

_TICKET_SECONDS = 10

log = structlog.get_logger(__name__)


class Gateway:
    def __init__(self, key: bytes, environ: Mapping[str, str]) -> None:
        self._key = key
        self._environ = environ
        self.connections: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def listening(self, host: str | None, port: int) -> AsyncIterator[None]:
        """The next port only accepts and hangs up: a sandbox that can reach it is not confined by NetworkPolicy."""
        servers = (
            await asyncio.start_server(self._accept, host, port, limit=tickets.MAX_BYTES, backlog=1024),
            await asyncio.start_server(lambda _, writer: writer.close(), host, port + 1),
        )
        try:
            yield
        finally:
            for server in servers:
                server.close()
            for task in self.connections:
                task.cancel()
            await asyncio.gather(*self.connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(self.connections.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            ticket = tickets.honour(self._key, await asyncio.wait_for(reader.readline(), _TICKET_SECONDS))
        except (OSError, ValueError):
            return
        if not ticket:
            return

        async def listed() -> frozenset[str]:
            return ticket.listed

        async def unrecorded(_: frozenset[str]) -> None:
            return

        def tell_runner() -> None:
            refusals = proxy.refusals_for("")
            verdict = {"reached": list(proxy.reached), "refusals": list(map(asdict, refusals))}
            writer.write(f"{json.dumps(verdict)}\n".encode())
            outcome = "refused" if refusals else "allowed" if proxy.reached else "failed"
            metrics.EGRESS.labels(outcome).inc()
            hosts = [*proxy.reached, *(refusal.host for refusal in refusals)]
            log.info("egress", sandbox=ticket.sandbox, host=next(iter(hosts), None), outcome=outcome)

        proxy = Proxy(ticket.egress, listed, self._environ, frozenset(), unrecorded)
        await proxy.serve((reader, writer), tell_runner)
