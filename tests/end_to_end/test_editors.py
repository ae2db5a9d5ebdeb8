"""`overnight mcp`, as an editor uses it."""

import asyncio
import threading

import pytest
from mcp import Client, StdioServerParameters

from tests.fakes.embeddings import EmbeddingServer
from tests.fakes.model import call, turn
from tests.fixtures.calculator import FINISH, FIX
from tests.fixtures.repos import git
from tests.fixtures.stack import COMMAND


@pytest.fixture
def embeddings():
    with EmbeddingServer() as server:
        yield server


async def test_an_editor_searches_and_sees_an_agent_through(overnight, model_server, calculator, embeddings):
    heard = threading.Event()
    model_server.script(
        turn(call("plan", steps=["Make it add"]), text="Thinking it over."),
        lambda _: heard.wait(60) and call("ask", question="Integers only?"),
        turn(FIX, FINISH),
    )
    (calculator / "unsaved.py").write_text("def triangular_number(n):\n    return n * (n + 1) // 2\n")
    # Too many to embed while a search waits.
    for number in range(70):
        (calculator / f"note{number}.txt").write_text("The automobile\n" if number == 7 else f"Filler {number}\n")
    environ = overnight.environ | embeddings.environ()
    server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=environ, cwd=calculator)

    async def use(tool, progress_callback=None, **arguments):
        result = await editor.call_tool(tool, arguments, progress_callback=progress_callback)
        assert not result.is_error, result.content
        return result.structured_content

    async def refusal(tool, **arguments):
        result = await editor.call_tool(tool, arguments)
        assert result.is_error
        return result.content[0].text

    async def hear(*_):
        heard.set()

    async with Client(server) as editor:
        tools = (await editor.list_tools()).tools
        readers = {tool.name for tool in tools if tool.annotations.read_only_hint}
        assert (len(tools), readers) == (7, {"search", "list_agents", "follow_agent", "get_patch"})

        first = await use("search", query="triangular number", limit=1)
        (hit,) = first["results"]
        assert (hit["path"], hit["start_line"], "n * (n + 1)" in hit["excerpt"]) == ("unsaved.py", 1, True)
        assert "by words only" in first["notes"][0]
        while not (near := (await use("search", query="car", limit=1))["results"]):
            await asyncio.sleep(0.2)
        assert near[0]["path"] == "note7.txt"

        started = await use("start_agent", task="Fix add", plan=True)
        id = started["run"]["id"]
        assert "uncommitted" in started["log"]
        planned = await use("follow_agent", id=id, after=started["cursor"], wait_seconds=50)
        assert (planned["run"]["state"], "1. Make it add" in planned["run"]["needs"]) == ("waiting", True)
        assert ("Thinking it over." in planned["log"], "uncommitted" in planned["log"]) == (True, False)

        await use("control_agent", id=id, action="approve")
        await asyncio.to_thread(model_server.wait_for_requests, 2)
        assert (await use("follow_agent", id=id, wait_seconds=0))["run"]["state"] == "working"
        asking = await use("follow_agent", hear, id=id, after=planned["cursor"], wait_seconds=50)
        assert "Integers only?" in asking["run"]["needs"]

        await use("message_agent", id=id, message="Any numbers.")
        done = (await use("follow_agent", id=id[:12], wait_seconds=50))["run"]
        assert (done["state"], "test_add" in done["receipt"]) == ("verified", True)
        assert "a + b" in git(calculator, "show", f"{done['branch']}:calc.py")
        (hit,) = (await use("search", query="def add", ref=done["branch"], limit=1))["results"]
        assert (hit["path"], "a + b" in hit["excerpt"]) == ("calc.py", True)
        assert "+    return a + b" in (await use("get_patch", id=done["agent_id"]))["result"]
        assert [run["id"] for run in (await use("list_agents", limit=1))["runs"]] == [id]

        assert "No run's id starts with" in await refusal("follow_agent", id="nothing")
        assert "already ended" in await refusal("control_agent", id=id, action="cancel")
        assert "50" in await refusal("follow_agent", id=id, wait_seconds=51)
        assert "nowhere" in await refusal("start_agent", task="Fix", repo="nowhere")
        assert "nowhere" in await refusal("search", query="add", repo="nowhere")
        assert "empty" in await refusal("search", query=" ")
