import itertools

import pytest

from overnight.agent.tools.base import ToolContext


@pytest.fixture
def use(sandbox):
    """Call a tool as the loop does, and hold every result to what the loop relies on."""
    keys = (f"call-{number}" for number in itertools.count())

    async def call(tool, *, key=None, resumed=False, output_limit=16_000, **arguments):
        output = await tool.call(ToolContext(sandbox, None, key or next(keys), resumed, output_limit), arguments)
        assert 0 < len(output.text) <= output_limit
        assert b"\0" not in output.text.encode()
        return output

    return call
