import socket
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from overnight.errors import OvernightError, TransientError
from overnight.models.types import ContextOverflowError, UserMessage
from overnight.retry_after import requested_wait
from tests.fakes.model import call, failure, raw, stall, turn
from tests.models.conftest import only

LS = call("bash", command="ls")
PROSE = "The quick brown fox jumps over the lazy dog. " * 2000


async def failed(talk):
    with pytest.raises(OvernightError) as raised:
        await talk.step()
    return raised.value


def variable(protocol, suffix):
    return ("ANTHROPIC" if protocol == "anthropic" else "OPENAI") + suffix


async def test_a_wrong_key_fails_for_good_and_is_not_shown(talk, model_server, protocol):
    key = talk.environ[variable(protocol, "_API_KEY")] = "wrong-secret-key"
    error = await failed(talk)
    assert (type(error), error.code) == (OvernightError, "model_auth")
    assert variable(protocol, "_API_KEY") in error.message
    assert key not in "".join(traceback.format_exception(error))


async def test_a_key_quoted_in_any_other_error_is_hidden(talk, model_server):
    model_server.script(failure(500, f"Upstream refused {model_server.key}."))
    assert (await failed(talk)).message.endswith("HTTP 500, Upstream refused [key].")


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (failure(403), "model_auth"),
        (failure(404, "The model does not exist", code="model_not_found"), "model_not_found"),
        (failure(402), "model_billing"),
        (failure(429, "You exceeded your current quota", code="insufficient_quota"), "model_billing"),
        (failure(400, "Your credit balance is too low"), "model_billing"),
        (failure(400, "You have reached your specified API usage limits."), "model_billing"),
        (failure(400, "This model does not support tools"), "model_rejected"),
        (failure(308, headers={"Location": "/v2"}), "model_not_found"),
        (raw("<html>Welcome</html>", "text/html"), "model_not_found"),
    ],
)
async def test_what_waiting_cannot_mend_is_not_transient(talk, model_server, answer, code):
    model_server.script(answer)
    error = await failed(talk)
    assert (type(error), error.code) == (OvernightError, code)


async def test_what_may_pass_is_transient_after_exactly_one_attempt(talk, model_server):
    answers = [
        *map(failure, (408, 409, 429, 500, 502, 503, 504, 529)),
        failure(529, "Overloaded", mid_stream=True),
        stall(hang_up=True),
        stall("Half a rep", hang_up=True),
        turn(LS, text="No end.", stop="none"),
        raw("<html>Bad gateway</html>", "text/html", 502),
        raw("", "text/event-stream"),
        raw("data: {broken\n\n", "text/event-stream"),
        raw("event: message_start\ndata: 5\n\n", "text/event-stream"),
        raw('{"error": "busy"}'),
        raw("[]"),
    ]
    model_server.script(*answers, "At last.")
    for attempts, answer in enumerate(answers, 1):
        error = await failed(talk)
        assert (type(error), error.code, len(model_server.requests)) == (
            TransientError,
            "model_unavailable",
            attempts,
        ), answer
    assert (await talk.step()).text == "At last."
    assert model_server.requests[-1].body == model_server.requests[0].body


async def test_the_wait_that_a_server_asks_for_is_passed_on(talk, model_server):
    model_server.script(failure(429, retry_after=7), failure(503))
    assert [(await failed(talk)).retry_after for _ in range(2)] == [7, None]


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after": "1", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "999999"}, 3600),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "nan"}, None),
    ],
)
def test_retry_after_is_read_in_every_form(headers, seconds):
    assert requested_wait(headers, 3600) == seconds


def test_a_date_in_retry_after_becomes_a_wait():
    date = format_datetime(datetime.now(UTC) + timedelta(minutes=30), usegmt=True)
    assert 1500 < requested_wait({"retry-after": date}, 3600) <= 1800


@pytest.mark.parametrize("text", [None, "Let me"])
async def test_silence_times_out(talk, model_server, text):
    talk.environ["OVERNIGHT_MODEL_TIMEOUT"] = "0.2"
    model_server.script(stall(text))
    error = await failed(talk)
    assert (type(error), error.code) == (TransientError, "model_unavailable")
    assert "OVERNIGHT_MODEL_TIMEOUT" in error.message


async def test_a_closed_port_names_the_address_variable(talk, protocol):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        talk.environ[variable(protocol, "_BASE_URL")] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        error = await failed(talk)
    assert (type(error), error.code) == (TransientError, "model_unreachable")
    assert variable(protocol, "_BASE_URL") in error.message


async def test_a_full_window_is_an_overflow(talk, model_server):
    model_server.context_window = 2000
    talk.messages = [UserMessage(PROSE)]
    error = await failed(talk)
    assert (type(error), error.code) == (ContextOverflowError, "context_overflow")


async def test_every_servers_words_for_an_overflow_are_known(talk, model_server):
    answers = [
        failure(400, "Prompt is too long: 9 tokens > 8 maximum"),
        failure(400, "input length and `max_tokens` exceed context limit: 7 + 2 > 8"),
        failure(400, "No.", code="context_length_exceeded"),
        failure(400, "Your input exceeds the context window of this model.", mid_stream=True),
        failure(400, "This model's Maximum Context Length is 8 tokens."),
        failure(500, "the request exceeds the available context size, try increasing it"),
        raw('{"error": "prompt too long; exceeded max context length by 4 tokens"}', status=400),
        raw("<html>Request Entity Too Large</html>", "text/html", 413),
    ]
    model_server.script(*answers)
    for answer in answers:
        assert type(await failed(talk)) is ContextOverflowError, answer


@only("anthropic")
async def test_a_window_that_fills_during_the_reply_is_an_overflow(talk, model_server):
    model_server.script(turn(LS, stop="model_context_window_exceeded"))
    assert type(await failed(talk)) is ContextOverflowError


async def test_silent_truncation_is_an_overflow(talk, model_server):
    model_server.script(LS, turn(LS, input_tokens=4096))
    await talk.step(result=PROSE)
    error = await failed(talk)
    assert type(error) is ContextOverflowError
    assert "read 4,096 of about" in error.message


@only("openai-compatible")
@pytest.mark.parametrize("count", [10, 100, 1999, 5000])
async def test_a_server_that_always_reports_one_count_is_not_truncating(talk, model_server, count):
    model_server.respond_with(lambda _: turn(LS, input_tokens=count))
    await talk.step(result=PROSE)
    assert (await talk.step()).usage.input_tokens == count


@only("openai-compatible")
async def test_text_that_takes_few_tokens_is_not_truncation(talk, model_server):
    model_server.script(LS, turn(LS, input_tokens=3000))
    await talk.step(result=("=" * 80 + "\n" + " " * 40 + "ok\n") * 1000)
    assert (await talk.step()).stop == "complete"
