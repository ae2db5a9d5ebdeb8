import json
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from overnight.models.types import Message, Reply, ToolCall, ToolResult, UserMessage
from tests.fakes.model import PROTOCOLS, call, turn
from tests.models.conftest import only

LS = call("bash", command="ls")


def thoughts(request):
    return [message.thinking for message in request.messages if message.role == "assistant"]


async def test_a_restart_sends_the_same_request_reasoning_included(talk, model_server):
    model_server.script(turn(LS, text="One.", thinking="First."), turn(LS, LS, thinking="Second."), "End.", "End.")
    await talk.step()
    await talk.step()
    before = list(talk.messages)
    await talk.step()
    talk.messages = before
    await talk.restart()
    await talk.step()
    *_, live, resumed = model_server.requests
    assert json.dumps(resumed.body) == json.dumps(live.body)
    assert thoughts(resumed) == ["First.", "Second."]


async def test_a_stored_transcript_still_replays(talk, model_server, protocol):
    stored = Path(__file__).parent / "transcripts" / f"{protocol}.json"
    talk.messages = TypeAdapter(list[Message]).validate_json(stored.read_bytes())
    model_server.script("End.")
    await talk.step()
    assert thoughts(model_server.requests[0]) == ["The tests will show it.", None, "One line is wrong."]


@only("anthropic")
async def test_redacted_and_omitted_thinking_go_back(talk, model_server):
    model_server.script(turn(LS, redacted=True), turn(LS, thinking=""), "End.")
    for _ in range(3):
        await talk.step()
    assert thoughts(model_server.requests[2]) == ["redacted", ""]


async def test_a_new_system_prompt_drops_only_reasoning_that_was_bound_to_the_old(talk, model_server, protocol):
    model_server.script(turn(LS, thinking="Old."), turn(LS, thinking="New."), "End.")
    await talk.step()
    talk.system = "You fix bugs, carefully."
    await talk.step()
    await talk.restart()
    await talk.step()
    assert thoughts(model_server.requests[2]) == [None if protocol == "anthropic" else "Old.", "New."]


async def test_a_shortened_conversation_is_sent_as_it_now_is(talk, model_server):
    model_server.script(turn(LS, thinking="One."), turn(LS, thinking="Two."), LS, "End.")
    for _ in range(3):
        await talk.step()
    talk.messages[:3] = [UserMessage("A summary.")]
    await talk.step()
    assert [message.text for message in model_server.requests[3].messages] == ["A summary.", "", "done", "", "done"]


@pytest.mark.parametrize("other", PROTOCOLS)
async def test_a_conversation_moves_to_another_model(talk, model_server, other):
    model_server.script(turn(LS.with_id("functions.bash:0"), text="Looking."), "End.")
    await talk.step()
    await talk.restart(**model_server.environ(other) | {"OVERNIGHT_MODEL": f"{other}:another"})
    await talk.step()
    _, reply, result = model_server.requests[1].messages
    assert (reply.text, reply.calls[0].arguments, result.text) == ("Looking.", {"command": "ls"}, "done")


async def test_results_go_before_what_the_user_said_meanwhile(talk, model_server):
    talk.messages += [
        Reply("", (ToolCall("a", "bash", None), ToolCall("b", "bash", {}))),
        ToolResult("a", "bash", "", is_error=True),
        UserMessage("Also this."),
        UserMessage(" \n"),
        ToolResult("b", "bash", "ok"),
    ]
    model_server.script("End.")
    await talk.step()
    sent = [(message.role, message.text) for message in model_server.requests[0].messages[2:]]
    assert sent == [("tool", "(empty)"), ("tool", "ok"), ("user", "Also this.")]


@pytest.mark.parametrize(
    "nothing", [turn(), turn(text=" \n"), turn(thinking="Hm."), turn(thinking="Hm", stop="cut_off")], ids=range(4)
)
async def test_an_empty_reply_does_not_poison_the_history(talk, model_server, nothing):
    model_server.script(nothing, "End.")
    reply = await talk.step()
    assert (reply.text, reply.calls) == ("", ())
    assert (await talk.step()).text == "End."


@pytest.mark.parametrize("written", ['{"command": ', "[1]", '"ls"', '{"n": NaN}'])
async def test_malformed_calls_are_never_sent_back_malformed(talk, model_server, written):
    model_server.script(call("no such.tool").written(written), "End.")
    [made] = (await talk.step()).calls
    assert (made.name, made.arguments) == ("no such.tool", None)
    await talk.restart()
    await talk.step()
    assert model_server.requests[1].messages[1].calls[0].arguments == {}


async def test_nul_and_lone_surrogates_are_safe_in_both_directions(talk, model_server):
    talk.system = "s\ud800"
    talk.messages = [UserMessage("u\0\udc80")]
    model_server.script(turn(call("bash", command="a\0\ud800"), text="t\0\ud800"), "End.")
    reply = await talk.step(result="r\udcff")
    assert (reply.text, reply.calls[0].arguments) == ("t␀\ufffd", {"command": "a\0\ufffd"})
    assert "\0" not in reply.native
    assert "".join(text for _, text in talk.deltas) == reply.text
    await talk.step()
    assert model_server.requests[1].text == "s\ufffd\nu␀\ufffd\nt␀\ufffd\nr\ufffd"


@only("anthropic")
async def test_cache_breakpoints_follow_the_last_two_requests(talk, model_server):
    model_server.respond_with(lambda _: LS)
    for _ in range(6):
        await talk.step()
    body = model_server.requests[-1].body
    assert "cache_control" in body["system"][0]
    assert [i for i, message in enumerate(body["messages"]) if "cache_control" in message["content"][-1]] == [8, 10]
