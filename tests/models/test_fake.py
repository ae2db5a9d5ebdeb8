"""The other tests mean something only if the fake really refuses what providers refuse."""

import json

import httpx2
import pytest

from tests.fakes.model import KEY, call, turn

PATHS = {"anthropic": "/v1/messages", "openai": "/v1/responses", "openai-compatible": "/v1/chat/completions"}
HEADERS = {"authorization": f"Bearer {KEY}", "x-api-key": KEY, "anthropic-version": "any"}


def post(model_server, protocol, body):
    return httpx2.post(model_server.url + PATHS[protocol], content=body, headers=HEADERS, trust_env=False)


@pytest.mark.parametrize(
    ("protocol", "old", "new", "words"),
    [
        ("anthropic", '"tool_use_id": "call_1_0"', '"tool_use_id": "other"', "follows no such call"),
        ("anthropic", "Looking.", " ", "blank"),
        ("anthropic", "Looking.", "\\ud800", "surrogate"),
        ("anthropic", "You fix bugs.", "You add bugs.", "signature"),
        ("anthropic", "Run a command.", "Run it.", "signature"),
        ("anthropic", "Fix the bug.", "Fix a bug.", "signature"),
        ("anthropic", '"name": "bash"', '"name": "bash", "cache_control": {}', "maximum of 4"),
        ("openai", '"encrypted_content": "', '"encrypted_content": "x', "could not be verified"),
        ("openai", '"type": "reasoning"', '"role": "developer", "content": ""', "required reasoning item"),
        ("openai", '"phase"', '"other"', "phase"),
        ("openai-compatible", '"reasoning_content"', '"other"', "reasoning_content"),
        ("openai-compatible", '"arguments": "{', '"arguments": "{{', "not a JSON object"),
        ("openai-compatible", '"role": "tool"', '"role": "user"', "without a result"),
    ],
)
async def test_a_damaged_request_is_refused(talk, model_server, protocol, old, new, words):
    model_server.script(turn(call("bash", command="ls"), text="Looking.", thinking="Hm."), "End.")
    await talk.step()
    await talk.step()
    response = post(model_server, protocol, json.dumps(model_server.requests[1].body).replace(old, new))
    assert response.status_code == 400
    assert words in model_server.refusals.pop()


def test_chat_is_served_without_a_stream_until_the_script_ends(model_server):
    model_server.script("Hello.")
    body = json.dumps({"model": "any", "messages": [{"role": "user", "content": "Hi."}]})
    assert post(model_server, "openai-compatible", body).json()["choices"][0]["message"]["content"] == "Hello."
    assert post(model_server, "openai-compatible", body).status_code == 400
    assert "no answer for request 2" in model_server.refusals.pop()
