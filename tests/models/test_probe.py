import pytest

from overnight.models.probe import probe
from tests.fakes.model import call, failure, turn
from tests.models.conftest import only


async def test_a_model_that_calls_the_tool_passes(talk, model_server):
    model_server.script(lambda request: call(*request.tools, word="lantern"))
    assert await probe(await talk.model()) is None


@only("openai-compatible")
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (turn(text="I am ready.", input_tokens=30), "drops the tools"),
        (turn(text="I am ready."), "without calling a tool"),
        (turn(text='{"name": "ready", "arguments": {"word": "lantern"}}'), "--tool-call-parser"),
        (call("ready").written("{"), "malformed"),
        (turn(thinking="Hm", stop="cut_off"), "OVERNIGHT_MAX_OUTPUT_TOKENS"),
        (failure(401), "OPENAI_API_KEY"),
    ],
)
async def test_a_problem_is_named_with_its_fix(talk, model_server, answer, words):
    model_server.script(answer)
    assert words in await probe(await talk.model())
