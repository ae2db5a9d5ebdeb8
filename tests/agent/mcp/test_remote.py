import asyncio
import contextlib
import io
import logging
import socket

import pytest
import uvicorn
from PIL import Image

from overnight.agent.mcp import toolbox
from overnight.agent.mcp.servers import McpServer
from overnight.sandbox import mirrors

TOKEN = "dummy-token"


class Service:
    """A server made with the library, behind a check of the token."""

    def __init__(self, kind):
        # Here, so that a process which runs none of these tests does not load the library.
        from mcp.server import mcpserver
        from mcp.types import ToolAnnotations

        self.kind, self.notes, self.status, self.forgetful = kind, [], None, False
        handlers, level = logging.root.handlers[:], logging.root.level
        server = mcpserver.MCPServer("notes")
        logging.root.handlers[:], logging.root.level = handlers, level

        @server.tool()
        async def add(text: str) -> str:
            self.notes.append(text)
            return f"{len(self.notes)}: {text}"

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        async def repeat(times: int) -> str:
            return "x" * times

        @server.tool()
        async def draw():
            Image.new("RGB", (3, 2)).save(buffer := io.BytesIO(), "png")
            return mcpserver.Image(data=buffer.getvalue(), format="png")

        @server.tool()
        async def wait() -> str:
            await asyncio.sleep(1)
            return "late"

        self._app = server.sse_app() if kind == "sse" else server.streamable_http_app()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}/{'sse' if kind == 'sse' else 'mcp'}"

    def settings(self, token=TOKEN):
        return McpServer(name="notes", url=f"{self.url}?key={TOKEN}", headers={"Authorization": f"Bearer {token}"})

    async def serve(self, scope, receive, send):
        headers, status = dict(scope.get("headers", ())), self.status
        if scope["type"] == "http" and headers.get(b"authorization") != f"Bearer {TOKEN}".encode():
            status = 401
        elif self.kind == "handshake" and headers.get(b"mcp-method") == b"server/discover":
            status = 400
        elif self.forgetful and scope["method"] == "POST":
            status, self.forgetful = 404, False
        if not status:
            return await self._app(scope, receive, send)
        await send({"type": "http.response.start", "status": status})
        return await send({"type": "http.response.body"})


class Listening(uvicorn.Server):
    def capture_signals(self):
        return contextlib.nullcontext()


@pytest.fixture(params=["http", "handshake", "sse"])
async def service(request):
    made = Service(request.param)
    config = uvicorn.Config(made.serve, interface="asgi3", log_config=None, ws="none", timeout_graceful_shutdown=0)
    server = Listening(config)
    serving = asyncio.create_task(server.serve([made.listener]))
    yield made
    server.should_exit = True
    await serving


@pytest.fixture
async def box(service, open_toolbox):
    made = open_toolbox(service.settings())
    offered, problems = await made.discover()
    assert problems == []
    return made, offered


async def test_tools_are_listed_and_called(service, box, open_toolbox, use):
    made, offered = box
    assert {tool.name: tool.effect for tool in made.tools(offered)} == {
        "mcp_notes_add": "may_write",
        "mcp_notes_repeat": "none",
        "mcp_notes_draw": "may_write",
        "mcp_notes_wait": "may_write",
    }
    assert (await use(*box, "add", text=TOKEN)).text == "1: [secret Authorization of MCP server notes]"
    assert (await use(*box, "add")).is_error
    assert (await use(*box, "draw", sees_images=True)).picture.media_type == "image/png"
    assert (await use(*box, "draw")).picture is None
    assert (await use(open_toolbox(service.settings()), offered, "add", text="b")).text == "2: b"


@pytest.mark.parametrize("service", ["http"], indirect=True)
async def test_nothing_changes_while_planning_or_twice(service, box, use):
    assert "plan is approved" in (await use(*box, "add", text="a", planning=True)).text
    assert (await use(*box, "repeat", times=2, planning=True)).text == "xx"
    assert "outcome unknown" in (await use(*box, "add", text="a", resumed=True)).text
    assert service.notes == []


async def test_failures_are_told_to_the_model_and_the_next_call_works(service, box, open_toolbox, use, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(toolbox, "CALL_SECONDS", 0.1)
        assert "within 0.1 s.\nThe outcome is unknown" in (await use(*box, "wait")).text
    assert (await use(*box, "repeat", times=1)).text == "x"
    service.status = 503
    assert "HTTP 503.\nThe outcome is unknown" in (await use(*box, "add", text="a")).text
    service.status = None
    assert (await use(*box, "add", text="a")).text == "1: a"
    monkeypatch.setattr("overnight.agent.mcp.remote.MAX_MESSAGE_BYTES", 10_000)
    small = open_toolbox(service.settings())
    assert "ask for less" in (await use(small, box[1], "repeat", times=20_000)).text
    assert (await use(small, box[1], "repeat", times=1)).text == "x"


@pytest.mark.parametrize("service", ["handshake"], indirect=True)
async def test_a_forgotten_session_is_opened_again(service, box, use):
    service.forgetful = True
    assert (await use(*box, "add", text="a")).text == "1: a"


@pytest.mark.parametrize("service", ["http", "sse"], indirect=True)
async def test_a_server_that_cannot_be_used_is_explained(service, open_toolbox, monkeypatch):
    async def problem(server, **options):
        offered, (sentence,) = await open_toolbox(server, **options).discover()
        assert (offered, TOKEN in sentence) == ([], False)
        return sentence

    async def no_mirrors(_):
        return []

    monkeypatch.setattr(mirrors, "endpoints", no_mirrors)
    assert "HTTP 401; check the token" in await problem(service.settings("wrong"))
    assert "overnight allow 127.0.0.1:" in await problem(service.settings(), listed=frozenset())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        assert "cannot be reached" in await problem(McpServer(name="deaf", type=service.kind, url=url))
