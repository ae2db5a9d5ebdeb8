"""Anthropic's Messages API."""

import re

from tests.fakes.model.received import Seen, digest, pictures_of, pieces, require, seen_call, text_of

PATH = "/v1/messages"
OVERFLOW = "prompt is too long: {tokens} tokens > {window} maximum"
END = []
MAX_BREAKPOINTS = 4
_STOPS = {"cut_off": "max_tokens", "refused": "refusal"}
_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def key(headers):
    return headers.get("x-api-key", "")


def read(request, reasoned):
    body = request.body
    require("anthropic-version" in request.headers, "anthropic-version: header is required")
    require(body.get("max_tokens"), "max_tokens: Field required")
    require(not {"temperature", "top_p", "top_k"} & body.keys(), "this model takes no sampling settings")
    require(_breakpoints(body) <= MAX_BREAKPOINTS, "A maximum of 4 blocks with cache_control may be provided")
    request.system = text_of(body.get("system"))
    for tool in body.get("tools", ()):
        request.tools[tool["name"]] = {"description": tool.get("description"), "parameters": tool["input_schema"]}
    chain = digest(body["model"], request.system, request.tools)
    for index, message in enumerate(body["messages"]):
        require(message["role"] == ("user", "assistant")[index % 2], "roles must alternate")
        blocks = _blocks(message["content"])
        require(blocks, f"messages.{index}: content must not be empty")
        require(all(b["text"].strip() for b in blocks if b["type"] == "text"), "text blocks must not be blank")
        seen = [_assistant(blocks, chain)] if index % 2 else [_user(block) for block in blocks]
        request.messages += seen
        chain = digest(chain, seen)
    request.chain = chain


def caches(request):
    return _breakpoints(request.body) > 0


def error(failure):
    kind = _ERRORS.get(failure.status, "invalid_request_error" if failure.status < 500 else "api_error")
    return {"type": "error", "error": {"type": failure.code or kind, "message": failure.message}}


def error_event(failure):
    return "error", error(failure)


def events(request, turn, counts, number):
    """The events that carry the reply, and those that end it."""
    # The few tokens after the last breakpoint are never cached.
    written = max(counts.fresh - 3, 0) if caches(request) else 0
    usage = {
        "input_tokens": counts.fresh - written,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": counts.cached,
        "output_tokens": 1,
    }
    usage, output = (usage, counts.output) if turn.usage else (dict.fromkeys(usage, 0), 0)
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request.body["model"]}
    body = [{"type": "message_start", "message": message | {"content": [], "usage": usage}}, {"type": "ping"}]
    for index, (block, deltas) in enumerate(_content(request, turn)):
        body.append({"type": "content_block_start", "index": index, "content_block": block})
        body += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        body.append({"type": "content_block_stop", "index": index})
    stop = (_STOPS | {"complete": "tool_use" if turn.calls else "end_turn"}).get(turn.stop, turn.stop)
    ending = [
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": output}},
        {"type": "message_stop"},
    ]
    return [(event["type"], event) for event in body], [(event["type"], event) for event in ending]


def _content(request, turn):
    if turn.redacted:
        yield {"type": "redacted_thinking", "data": digest(request.chain, "redacted")}, []
    elif turn.thinking is not None:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(turn.thinking)]
        if turn.stop != "cut_off" or turn.text or turn.calls:
            deltas.append({"type": "signature_delta", "signature": digest(request.chain, turn.thinking)})
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if turn.text:
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(turn.text)]
    for call in turn.calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(call.arguments)]
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _breakpoints(body):
    blocks = [body, *body.get("tools", ()), *_blocks(body.get("system", []))]
    blocks += [block for message in body["messages"] for block in _blocks(message["content"])]
    return sum("cache_control" in block for block in blocks)


def _pictures(blocks):
    return pictures_of(blocks, "image", lambda part: "data:{media_type};{type},{data}".format_map(part["source"]))


def _user(block):
    if block["type"] == "text":
        return Seen("user", block["text"])
    if block["type"] == "image":
        return Seen("user", pictures=_pictures([block]))
    text, is_error = text_of(block.get("content"), "image"), block.get("is_error", False)
    require(text or not is_error, "an error result must not be empty")
    pictures = _pictures(block.get("content"))
    return Seen("tool", text, call_id=block["tool_use_id"], is_error=is_error, pictures=pictures)


def _assistant(blocks, chain):
    thinking, calls = None, []
    for block in blocks:
        if block["type"] in ("thinking", "redacted_thinking"):
            thinking, signature = block.get("thinking", "redacted"), block.get("signature") or block.get("data")
            require(signature == digest(chain, thinking), "Invalid `signature` in `thinking` block")
        elif block["type"] == "tool_use":
            require(re.fullmatch(r"[A-Za-z0-9_-]+", block["id"]), "tool_use.id: String should match pattern")
            require(isinstance(block["input"], dict), "tool_use.input: Input should be a valid dictionary")
            calls.append(seen_call(block["id"], block["name"], block["input"]))
    require("thinking" not in blocks[-1]["type"], "the final block of an assistant message cannot be thinking")
    return Seen("assistant", text_of([b for b in blocks if b["type"] == "text"]), tuple(calls), thinking=thinking)
