import json
from dataclasses import asdict

import pytest
from pydantic import TypeAdapter

from overnight.models.catalog import open_model
from overnight.models.types import Message, Request, ToolResult, ToolSpec, UserMessage
from overnight.settings import load
from tests.fakes.model import PROTOCOLS

BASH = ToolSpec(
    "bash",
    "Run a command.",
    {
        "type": "object",
        "properties": {"command": {"type": "string"}, "timeout": {"type": "integer", "minimum": 1}},
        "required": ["command"],
    },
)


class Conversation:
    """The smallest agent loop: it answers every call, and can be restarted from stored messages."""

    def __init__(self, environ):
        self.environ = environ
        self.system = "You fix bugs."
        self.messages = [UserMessage("Fix the bug.")]
        self.deltas = []
        self._model = None

    async def model(self):
        if self._model is None:
            settings = load(self.environ)
            self._model = await open_model(settings.model, settings)
        return self._model

    async def step(self, result="done"):
        request = Request(self.system, [BASH], self.messages, "conversation-1")
        reply = await (await self.model()).reply(request, lambda *delta: self.deltas.append(delta))
        self.messages.append(reply)
        self.messages += [ToolResult(call.id, call.name, result) for call in reply.calls] or [UserMessage("Go on.")]
        return reply

    async def restart(self, **environ):
        await self.close()
        self.environ |= environ
        stored = json.dumps([asdict(m) for m in self.messages], ensure_ascii=False, sort_keys=True, allow_nan=False)
        self.messages = TypeAdapter(list[Message]).validate_json(stored.encode())

    async def close(self):
        if self._model:
            await self._model.close()
        self._model = None


def only(*protocols):
    return pytest.mark.parametrize("protocol", protocols)


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    return request.param


@pytest.fixture
async def talk(model_server, protocol, tmp_path):
    conversation = Conversation(model_server.environ(protocol) | {"OVERNIGHT_HOME": str(tmp_path)})
    yield conversation
    await conversation.close()
