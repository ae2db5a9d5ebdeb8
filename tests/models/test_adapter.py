import asyncio
import json

import pytest

from overnight.models.types import Request, ToolCall, UserMessage
from tests.fakes.model import KEY, call, raw, stall, turn
from tests.models.conftest import BASH, only

LS = call("bash", command="ls")


def chat_stream(*deltas):
    choices = [{"index": 0, "delta": delta} for delta in deltas] + [{"index": 0, "delta": {}, "finish_reason": "stop"}]
    return raw("".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices), "text/event-stream")


async def test_a_reply_streams_and_keeps_its_calls_in_order(talk, model_server):
    model_server.script(
        turn(LS.with_id("a"), call("bash", command="pwd").with_id("b"), text="Voilà 🙂", thinking="Hm.")
    )
    reply = await talk.step()
    assert (reply.text, reply.stop) == ("Voilà 🙂", "complete")
    assert reply.calls == (ToolCall("a", "bash", {"command": "ls"}), ToolCall("b", "bash", {"command": "pwd"}))
    assert [text for kind, text in talk.deltas if kind == "assistant"] == ["Voi", "là ", "🙂"]
    assert "".join(text for kind, text in talk.deltas if kind == "thinking") == "Hm."


async def test_the_prompt_and_tools_arrive_unchanged(talk, model_server):
    model_server.script("Hello.")
    await talk.step()
    [request] = model_server.requests
    assert request.system == "You fix bugs."
    assert request.tools["bash"]["parameters"] == BASH.parameters
    assert not request.tools["bash"].get("strict")


async def test_a_request_needs_neither_a_system_prompt_nor_tools(talk, model_server):
    model_server.script("Hello.")
    await (await talk.model()).reply(Request(" ", [], [UserMessage("Hi.")], "k" * 100), lambda *_: None)
    assert model_server.requests[0].text == "\nHi."
    assert "tools" not in model_server.requests[0].body


async def test_one_connection_serves_a_conversation(talk, model_server):
    model_server.script(LS, LS, LS)
    for _ in range(3):
        await talk.step()
    assert len({request.connection for request in model_server.requests}) == 1


@only("anthropic")
@pytest.mark.parametrize(
    ("name", "thinking"), [("claude-sonnet-5-5", {"type": "adaptive"}), ("claude-haiku-4-5", None)]
)
async def test_claude_thinks_adaptively_where_it_can(talk, model_server, name, thinking):
    talk.environ["OVERNIGHT_MODEL"] = f"anthropic:{name}"
    model_server.script(LS)
    await talk.step()
    assert model_server.requests[0].body.get("thinking") == thinking


@only("openai")
async def test_nothing_is_stored_at_openai(talk, model_server):
    model_server.script(LS)
    await talk.step()
    body = model_server.requests[0].body
    assert (body["store"], body["prompt_cache_key"], body["tools"][0]["strict"]) == (False, "conversation-1", False)


@only("openai-compatible")
async def test_a_compatible_server_gets_only_the_fields_that_all_accept(talk, model_server):
    model_server.key = None
    model_server.script(LS, LS)
    await talk.restart(OPENAI_API_KEY="")
    await talk.step()
    await talk.restart(OVERNIGHT_MAX_OUTPUT_TOKENS="500")
    await talk.step()
    plain, limited = model_server.requests
    assert plain.body.keys() == {"model", "messages", "tools", "stream", "stream_options"}
    assert "authorization" not in plain.headers
    assert limited.body["max_tokens"] == 500


async def test_the_sdks_own_variables_are_ignored(talk, model_server, monkeypatch):
    for provider in ("ANTHROPIC", "OPENAI"):
        monkeypatch.setenv(f"{provider}_API_KEY", "stray")
        monkeypatch.setenv(f"{provider}_BASE_URL", f"{model_server.url}/stray")
        monkeypatch.setenv(f"{provider}_CUSTOM_HEADERS", "Authorization: Bearer stray")
    monkeypatch.setenv("OPENAI_ORG_ID", "stray")
    model_server.script(LS)
    await talk.step()
    headers = str(model_server.requests[0].headers)
    assert KEY in headers
    assert "stray" not in headers


async def test_a_server_on_this_machine_is_not_reached_through_the_proxy(talk, model_server, monkeypatch):
    monkeypatch.setenv("http_proxy", model_server.url)  # It answers 404 to a request meant for a proxy.
    monkeypatch.setenv("no_proxy", "")
    model_server.script("Direct.")
    assert (await talk.step()).text == "Direct."


@only("anthropic", "openai-compatible")
async def test_the_endpoint_works_as_the_base_address(talk, model_server):
    talk.environ["ANTHROPIC_BASE_URL"] = f"{model_server.url}/v1/"
    talk.environ["OPENAI_BASE_URL"] = f"{model_server.url}/v1/chat/completions"
    model_server.script("Found.")
    assert (await talk.step()).text == "Found."


async def test_a_cut_off_reply_lists_its_calls_and_the_conversation_goes_on(talk, model_server):
    model_server.script(turn(LS, call("write").written('{"path": "a", "con'), stop="cut_off"), "Again.")
    reply = await talk.step()
    assert reply.stop == "cut_off"
    assert [(c.name, c.arguments) for c in reply.calls] == [("bash", {"command": "ls"}), ("write", None)]
    await talk.step()
    assert model_server.requests[1].last_results == ["done", "done"]


async def test_a_refusal_is_not_a_complete_reply(talk, model_server):
    model_server.script(turn(text="No.", stop="refused"))
    assert (await talk.step()).stop == "refused"


@only("anthropic")
async def test_calls_that_failed_the_providers_schema_check_may_not_run(talk, model_server):
    model_server.script(turn(LS, stop="schema_enforcement_failed"))
    assert (await talk.step()).stop == "cut_off"


@only("openai-compatible")
async def test_a_server_that_ignores_the_output_limit_is_cut_off(talk, model_server):
    talk.environ["OVERNIGHT_MAX_OUTPUT_TOKENS"] = "16"
    model_server.script(chat_stream(*[{"content": "a"}] * 1000), "Next.")
    reply = await talk.step()
    assert reply.stop == "cut_off"
    assert 16 <= len(reply.text) <= 128
    assert (await talk.step()).text == "Next."


async def test_missing_and_repeated_call_ids_are_replaced(talk, model_server):
    model_server.script(turn(LS.with_id("x"), LS.with_id("x"), LS.with_id("")), turn(LS.with_id("x")), "Done.")
    calls = (await talk.step()).calls
    await talk.restart()
    calls += (await talk.step()).calls
    await talk.step()
    assert calls[0].id == "x"
    assert len({c.id for c in calls if c.id}) == 4


@only("openai-compatible")
@pytest.mark.parametrize("first", [{"index": 0}, {}, {"index": 0, "id": "a"}])
async def test_parallel_calls_that_are_numbered_alike_stay_apart(talk, model_server, first):
    second = first | ({"id": "b"} if "id" in first else {})
    model_server.script(
        chat_stream(
            {"tool_calls": [first | {"function": {"name": "bash", "arguments": '{"command":'}}]},
            {"tool_calls": [first | {"function": {"arguments": '"ls"}'}}]},
            {"tool_calls": [second | {"function": {"name": "bash", "arguments": '{"command":"pwd"}'}}]},
        )
    )
    assert [c.arguments for c in (await talk.step()).calls] == [{"command": "ls"}, {"command": "pwd"}]


@only("openai-compatible")
async def test_a_name_repeated_in_every_chunk_is_read_once(talk, model_server):
    pieces = [{"index": 0, "id": "a", "function": {"name": "bash", "arguments": text}} for text in ('{"n":', "1}")]
    model_server.script(chat_stream(*[{"tool_calls": [piece]} for piece in pieces]))
    assert (await talk.step()).calls == (ToolCall("a", "bash", {"n": 1}),)


@only("openai-compatible")
async def test_a_signature_on_a_call_is_sent_back(talk, model_server):
    signature = {"google": {"thought_signature": "signed"}}
    piece = {"index": 0, "id": "a", "function": {"name": "bash", "arguments": "{}"}, "extra_content": signature}
    model_server.script(chat_stream({"tool_calls": [piece]}), "Done.")
    await talk.step()
    await talk.step()
    assert model_server.requests[1].body["messages"][2]["tool_calls"][0]["extra_content"] == signature


@only("openai-compatible")
async def test_a_server_that_cannot_stream_works(talk, model_server):
    calls = [{"id": "a", "function": {"name": "bash", "arguments": {"command": "ls"}}}]
    answer = {
        "choices": [{"message": {"content": "Looking.", "tool_calls": calls}}],
        "usage": {"prompt_tokens": 70, "completion_tokens": 7},
    }
    model_server.script(raw(json.dumps(answer)))
    reply = await talk.step()
    assert (reply.text, reply.calls) == ("Looking.", (ToolCall("a", "bash", {"command": "ls"}),))
    assert (reply.stop, reply.usage.input_tokens, reply.usage.output_tokens) == ("complete", 70, 7)


@pytest.mark.parametrize("text", [None, "Let me"])
async def test_cancelling_a_stalled_request_returns_at_once(talk, model_server, text):
    model_server.script(stall(text), "Next.")
    step = asyncio.create_task(talk.step())
    await asyncio.to_thread(model_server.wait_for_requests, 1)
    while text and not talk.deltas:
        await asyncio.sleep(0.01)
    step.cancel()
    await asyncio.wait([step], timeout=30)
    assert step.cancelled()
    assert (await talk.step()).text == "Next."


async def test_a_listeners_own_error_is_not_blamed_on_the_model(talk, model_server):
    model_server.script("Hello.")
    with pytest.raises(ZeroDivisionError):
        await (await talk.model()).reply(Request("", [], talk.messages, "k"), lambda *_: 1 / 0)
