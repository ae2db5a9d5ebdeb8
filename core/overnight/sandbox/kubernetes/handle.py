"""One attempt's connection to a pod's runner."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from overnight.errors import InputError, OvernightError
from overnight.sandbox.client import Connection, RunnerSandbox, unreachable
from overnight.sandbox.hosts import parse_host
from overnight.sandbox.kubernetes import pods
from overnight.sandbox.kubernetes.pods import Pod
from overnight.sandbox.runner.frames import Frame, Header
from overnight.sandbox.runner.ways import MAX_HOSTS_REACHED, MAX_REFUSALS
from overnight.sandbox.types import Refusal, SandboxUnreachableError
from overnight.text import headline

_CONNECT_SECONDS = 5
# A node that vanishes sends nothing, and a command may be silent for hours.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4}
_REFUSALS = TypeAdapter(tuple[Refusal, ...])


async def connect(pod: Pod, key: bytes) -> tuple[Connection, Header]:
    """The connection, and the runner's greeting."""
    try:
        reader, writer = await asyncio.wait_for(asyncio.open_connection(pod.address, pods.PORT), _CONNECT_SECONDS)
    except OSError as error:
        raise unreachable(f"its pod {pod.name} does not answer ({error.strerror or 'timed out'})") from None
    link = writer.get_extra_info("socket")
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEP_ALIVE.items():
        if hasattr(socket, option):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    writer.write(pods.token(key, pod.name))
    connection = Connection(reader, writer)
    try:
        return connection, (await connection.ask("hello"))[0]
    except BaseException:
        connection.close(unreachable("it stopped"))
        raise


class PodSandbox(RunnerSandbox):
    def __init__(
        self,
        name: str,
        connection: Connection,
        *,
        epoch: int,
        ticket: Callable[[], Awaitable[dict[str, Any]]],
        explain: Callable[[], Awaitable[OvernightError | None]],
    ) -> None:
        """`explain` finds out whether a connection broke because the pod is gone."""
        super().__init__(name, connection, epoch=epoch, restarted=False)
        self._ticket = ticket
        self._explain = explain

    @property
    def is_open(self) -> bool:
        return self._connection is not None and self._connection.is_open

    async def attach(self) -> None:
        self.restarted = (await self._ask("attach"))[0].get("restarted") is True

    async def stop(self) -> None:
        await self._ask("stop")

    async def hosts_reached(self) -> frozenset[str]:
        said = (await self._ask("reached"))[0].get("hosts")
        hosts = set()
        for host in said[:MAX_HOSTS_REACHED] if isinstance(said, list) else ():
            with contextlib.suppress(InputError):
                hosts.add(parse_host(str(host)))
        return frozenset(host for host in hosts if "*" not in host)

    async def close(self) -> None:
        self.cut(unreachable("this connection to it was closed"))
        await super().close()

    def cut(self, failure: OvernightError) -> None:
        if self._connection and self.is_open:
            self._connection.close(failure)

    def _refusals(self, command_id: str, reply: Header) -> tuple[Refusal, ...]:
        try:
            said = _REFUSALS.validate_python(reply.get("refusals"))[:MAX_REFUSALS]
        except ValidationError:
            return ()
        return tuple(Refusal(headline(each.host, 300), headline(each.message, 1000)) for each in said)

    async def _ask(self, op: str, payload: bytes = b"", **arguments: Any) -> Frame:
        try:
            return await super()._ask(
                op, payload, **arguments, **await self._ticket() if op in ("run", "start") else {}
            )
        except SandboxUnreachableError as error:
            raise (await self._explain() if self._connection else None) or error from None
