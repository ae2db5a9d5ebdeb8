import asyncio

import pytest

from overnight.sandbox.types import Egress
from tests.fixtures.sandbox import EVERY_BACKEND


@pytest.fixture(params=EVERY_BACKEND)
def backend(request):
    """One suite for all of them."""
    return request.param


@pytest.fixture
def sandbox_with(open_backend):
    async def make(environ=None, **changes):
        return await open_backend(environ, **changes).create("test", egress=Egress(), env={})

    return make


class Origin:
    """A server on loopback that keeps the bytes of each request and answers `hello`."""

    def __init__(self):
        self.requests = []

    async def serve(self, reader, writer):
        request = await reader.readuntil(b"\r\n\r\n")
        if request.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            request += await reader.readuntil(b"\r\n\r\n")
        if b"Content-Length: 4" in request:
            request += await reader.readexactly(4)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello")
        self.requests.append(request)
        writer.write_eof()
        self.requests[-1] += await reader.read()
        writer.close()


@pytest.fixture
async def start_origin(backend_settings):
    servers = []

    async def start():
        origin = Origin()
        servers.append(await asyncio.start_server(origin.serve, "127.0.0.1", 0))
        origin.port = servers[-1].sockets[0].getsockname()[1]
        origin.address = f"127.0.0.1:{origin.port}"
        return origin

    yield start
    for server in servers:
        server.close()


@pytest.fixture
async def origin(start_origin):
    return await start_origin()
