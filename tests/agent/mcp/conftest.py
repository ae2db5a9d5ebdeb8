import itertools
from types import SimpleNamespace

import pytest

from overnight.agent.mcp.toolbox import Toolbox
from overnight.agent.tools.base import ToolContext


@pytest.fixture
async def open_toolbox():
    opened = []

    def open_(*servers, sandbox=None, listed=frozenset({"127.0.0.1"})):
        opened.append(Toolbox(servers, sandbox, listed))
        return opened[-1]

    yield open_
    for toolbox in opened:
        await toolbox.close()


@pytest.fixture
def use():
    """Call a tool by its server's name for it, and hold every result to what the loop relies on."""
    keys = (f"call-{number}" for number in itertools.count())

    async def call(toolbox, offered, name, *, key=None, resumed=False, planning=False, sees_images=False, **arguments):
        (tool,) = toolbox.tools([offer for offer in offered if offer.tool == name])
        ledger = SimpleNamespace(run=SimpleNamespace(planning=planning))
        output = await tool.call(ToolContext(None, ledger, key or next(keys), resumed, 2000, sees_images), arguments)
        assert 0 < len(output.text) <= 2000
        assert b"\0" not in output.text.encode()
        return output

    return call
