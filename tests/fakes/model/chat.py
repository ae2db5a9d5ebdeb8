"""Chat completions, with the demands of the strictest compatible servers."""

from tests.fakes.model.received import Seen, pictures_of, pieces, require, seen_call, text_of

PATH = "/v1/chat/completions"
OVERFLOW = "This model's maximum context length is {window} tokens. However, you requested {tokens} tokens."
END = [(None, "[DONE]")]
_STOPS = {"cut_off": "length", "refused": "content_filter"}


def key(headers):
    return headers.get("authorization", "").removeprefix("Bearer ")


def read(request, reasoned):
    if (prediction := request.body.get("prediction")) is not None:
        require(prediction["type"] == "content" and isinstance(prediction["content"], str), "invalid prediction")
        for name in ("tools", "max_completion_tokens", "logprobs"):
            require(name not in request.body, f"{name} is not supported with predicted outputs")
    for tool in request.body.get("tools", ()):
        request.tools[tool["function"]["name"]] = tool["function"]
    for index, message in enumerate(request.body["messages"]):
        text = text_of(message.get("content"), "image_url" if message["role"] == "user" else None)
        if message["role"] == "system":
            require(index == 0, "a system message must come first")
            request.system = text
        elif message["role"] == "assistant":
            calls = tuple(
                seen_call(call["id"], call["function"]["name"], call["function"]["arguments"])
                for call in message.get("tool_calls") or ()
            )
            thinking = message.get("reasoning_content")
            for call in calls:
                require(reasoned.get(call.id, thinking) == thinking, "reasoning_content must be passed back")
            request.messages.append(Seen("assistant", text, calls, thinking=thinking))
        else:
            require(message["role"] in ("user", "tool"), f"unknown role {message['role']}")
            pictures = pictures_of(message.get("content"), "image_url", lambda part: part["image_url"]["url"])
            request.messages.append(Seen(message["role"], text, call_id=message.get("tool_call_id"), pictures=pictures))


def caches(request):
    return True


def error(failure):
    return {"error": {"message": failure.message, "type": failure.code or "api_error", "code": failure.code}}


def error_event(failure):
    return None, error(failure)


def whole(request, turn, counts, number):
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}} for c in turn.calls
    ]
    message = {"role": "assistant", "content": turn.text or None, "reasoning_content": turn.thinking}
    choice = {"index": 0, "message": message | ({"tool_calls": calls} if calls else {}), "finish_reason": _stop(turn)}
    return _head(request, number) | {"object": "chat.completion", "choices": [choice], "usage": _usage(counts)}


def events(request, turn, counts, number):
    """The events that carry the reply, and those that end it."""
    head = _head(request, number) | {"object": "chat.completion.chunk"}

    def chunk(delta, reason=None):
        return None, head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    body = [chunk({"role": "assistant"})]
    body += [chunk({"reasoning_content": piece}) for piece in pieces(turn.thinking or "")]
    body += [chunk({"content": piece}) for piece in pieces(turn.text)]
    for index, call in enumerate(turn.calls):
        start = {"index": index, "type": "function", "function": {"name": call.name, "arguments": ""}}
        body.append(chunk({"tool_calls": [start | ({"id": call.id} if call.id else {})]}))
        body += [
            chunk({"tool_calls": [{"index": index, "function": {"arguments": p}}]}) for p in pieces(call.arguments)
        ]
    ending = [chunk({}, _stop(turn))]
    if turn.usage and request.body.get("stream_options", {}).get("include_usage"):
        ending.append((None, head | {"choices": [], "usage": _usage(counts)}))
    return body, ending + END


def _head(request, number):
    return {"id": f"chatcmpl-{number}", "created": 1_700_000_000, "model": request.body["model"]}


def _stop(turn):
    return (_STOPS | {"complete": "tool_calls" if turn.calls else "stop"}).get(turn.stop, turn.stop)


def _usage(counts):
    read = counts.fresh + counts.cached
    return {
        "prompt_tokens": read,
        "completion_tokens": counts.output,
        "total_tokens": read + counts.output,
        "prompt_tokens_details": {"cached_tokens": counts.cached},
    }
