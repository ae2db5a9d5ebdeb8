import asyncio
import os
import sys
from pathlib import Path

import pytest

from overnight.agent.mcp import stdio, toolbox
from overnight.agent.mcp.servers import McpServer
from overnight.errors import FencedError
from overnight.sandbox.types import Egress
from tests.fixtures.sandbox import EVERY_BACKEND

UNRULY = Path(__file__).with_name("unruly.sh").read_text()
NOTES = """
from mcp.server.mcpserver import MCPServer

server, notes = MCPServer("notes"), []

@server.tool()
def add(text: str) -> str:
    "Keep a note."
    notes.append(text)
    return f"{len(notes)}: {text[-20:]}"

server.run()
"""


def unruly(*args):
    return McpServer(name="unruly", command="bash", args=["-c", UNRULY, "-", *args], env={"API_TOKEN": "dummy-token"})


@pytest.fixture
async def box(open_toolbox, sandbox):
    made = open_toolbox(unruly(), sandbox=sandbox)
    offered, problems = await made.discover()
    assert problems == []
    return made, offered


async def test_a_server_made_with_the_library_keeps_its_state_for_the_next_worker(open_backend, open_toolbox, use):
    sandboxes = open_backend({"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"})
    sandbox = await sandboxes.create("test", egress=Egress(), env={})
    server = McpServer(name="notes", command="python", args=["-c", NOTES])
    first = open_toolbox(server, sandbox=sandbox)
    offered, problems = await first.discover()
    assert (problems, [(tool.name, tool.effect) for tool in first.tools(offered)]) == (
        [],
        [("mcp_notes_add", "may_write")],
    )
    assert (await use(first, offered, "add", text="x" * 200_000 + " it's `é` $HOME\n")).text.endswith("`é` $HOME\n")
    await first.close()
    second = open_toolbox(server, sandbox=await sandboxes.attach("test", epoch=1))
    assert (await use(second, offered, "add", text="b")).text == "2: b"
    assert (await use(second, offered, "add")).is_error


@pytest.mark.parametrize("backend", EVERY_BACKEND)
async def test_a_server_is_started_again_with_the_sandbox(box, sandboxes, sandbox, open_toolbox, use):
    assert [(await use(*box, "count", key=key)).text for key in "ab"] == ["1", "2"]
    assert (await sandbox.run("true", timeout=5)).background == 0
    await sandboxes.stop("test")
    again = open_toolbox(unruly(), sandbox=await sandboxes.attach("test", epoch=1))
    assert (await use(again, box[1], "count", key="b", resumed=True)).text == "2"
    assert (await use(again, box[1], "count")).text.startswith("1\n[The server had stopped and was started again")


async def test_an_interrupted_call_is_awaited_and_not_repeated(box, sandboxes, sandbox, open_toolbox, use):
    calling = asyncio.create_task(use(*box, "slow", key="a"))
    await sandbox.run("until [[ -e begun ]]; do sleep 0.02; done", timeout=30)
    attached = await sandboxes.attach("test", epoch=1)
    with pytest.raises(FencedError):
        await calling
    again = open_toolbox(unruly(), sandbox=attached)
    resuming = asyncio.create_task(use(again, box[1], "slow", key="a", resumed=True))
    await attached.write_file("proceed", b"")
    assert (await resuming).text == "1"
    assert "outcome unknown" in (await use(again, box[1], "count", key="b", resumed=True)).text
    assert (await use(again, box[1], "count")).text == "2"


async def test_only_a_server_that_is_stuck_is_stopped_after_a_timeout(box, use, monkeypatch):
    async def impatiently(name, ping_seconds):
        with monkeypatch.context() as patch:
            patch.setattr(toolbox, "CALL_SECONDS", 0.2)
            patch.setattr(stdio, "PING_SECONDS", ping_seconds)
            return (await use(*box, name)).text

    await use(*box, "count")
    assert "did not answer within 0.2 s.\nThe outcome is unknown" in await impatiently("ignore", 30)
    assert (await use(*box, "count")).text == "2"
    assert "was stopped" in await impatiently("hang", 0.2)
    assert (await use(*box, "count")).text.startswith("1\n")


async def test_failures_are_told_to_the_model_and_the_next_call_works(box, sandbox, use, monkeypatch):
    assert "no such city" in (await use(*box, "refuse")).text
    assert (await use(*box, "curious")).text == "declined"
    assert [refusal.host for refusal in (await use(*box, "fetch")).refusals] == ["packages.test"]
    crashed = await use(*box, "crash")
    assert crashed.is_error
    assert "status 7. It wrote: bad key [secret API_TOKEN of MCP server unruly]" in crashed.text
    monkeypatch.setattr(stdio, "MAX_MESSAGE_BYTES", 50_000)
    assert "its answer is over" in (await use(*box, "flood")).text
    await sandbox.run(f"rm -r {stdio.FOLDER}", timeout=5)
    assert (await use(*box, "count", planning=True)).text == "1"


async def test_a_long_result_is_clipped_and_saved(box, sandbox, use):
    output = await use(*box, "long")
    assert output.text.startswith("1 2 3")
    assert f"The whole result is in {output.incidental}" in output.text
    assert b" 2500 " in await sandbox.read_file(output.incidental, limit=100_000)


async def test_settings_reach_the_server_as_written_and_are_not_kept_on_disk(open_toolbox, sandbox, use):
    made = open_toolbox(unruly("$HOME; 'a'"), sandbox=sandbox)
    offered, _ = await made.discover()
    assert not (await sandbox.run("grep -rsD skip 'dummy[-]token' /var/log/overnight /var/tmp", timeout=5)).head
    output = await use(made, offered, "secret")
    assert output.text == "[secret API_TOKEN of MCP server unruly] $HOME; 'a' /workspace"


async def test_a_server_without_a_handshake_is_understood(open_toolbox, sandbox, use):
    offered, _ = await open_toolbox(unruly("stateless"), sandbox=sandbox).discover()
    assert (await use(open_toolbox(unruly("stateless"), sandbox=sandbox), offered, "count")).text == "1"


async def test_a_server_that_does_not_start_leaves_the_others(open_toolbox, sandbox, monkeypatch):
    missing = McpServer(name="missing", command="no-such-program")
    offered, (problem,) = await open_toolbox(missing, unruly(), sandbox=sandbox).discover()
    assert {offer.server for offer in offered} == {"unruly"}
    assert problem.startswith("The MCP server missing is not available: it did not start: it exited with status 127")
    monkeypatch.setattr(stdio, "START_SECONDS", 0.2)
    mute = McpServer(name="mute", command="sleep", args=["600"])
    assert await open_toolbox(mute, sandbox=sandbox).discover() == (
        [],
        ["The MCP server mute is not available: it did not start: it did not answer within 0.2 s."],
    )
    assert not (await sandbox.run("grep -sx sleep /proc/*/comm", timeout=5)).head
