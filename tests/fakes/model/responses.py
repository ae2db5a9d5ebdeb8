"""OpenAI's Responses API, which stores nothing for this client."""

from dataclasses import replace

from tests.fakes.model.received import Seen, digest, pictures_of, pieces, require, seen_call, text_of

PATH = "/v1/responses"
OVERFLOW = "Your input exceeds the context window of this model. Please adjust your input and try again."
END = []
_INCOMPLETE = {"cut_off": "max_output_tokens", "refused": "content_filter"}


def key(headers):
    return headers.get("authorization", "").removeprefix("Bearer ")


def read(request, reasoned):
    body = request.body
    require(len(body.get("prompt_cache_key", "")) <= 64, "prompt_cache_key: string too long")
    request.system = body.get("instructions") or ""
    request.tools = {tool["name"]: tool for tool in body.get("tools", ())}
    items = body["input"]
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind = item.get("type", "message")
        if kind == "function_call_output":
            pictures = pictures_of(item["output"], "input_image", lambda part: part["image_url"])
            text = text_of(item["output"], "input_image")
            request.messages.append(Seen("tool", text, call_id=item["call_id"], pictures=pictures))
        elif item.get("role") in ("system", "developer"):
            request.system += text_of(item["content"])
        elif item.get("role") == "user":
            pictures = pictures_of(item["content"], "input_image", lambda part: part["image_url"])
            request.messages.append(Seen("user", text_of(item["content"], "input_image"), pictures=pictures))
        else:
            require(kind != "reasoning" or following.get("id"), "reasoning without its required following item")
            earlier = request.messages.pop() if request.messages[-1].role == "assistant" else Seen("assistant")
            request.messages.append(_extended(earlier, kind, item))


def caches(request):
    return True


def error(failure):
    kind = "invalid_request_error" if failure.status < 500 else "server_error"
    return {"error": {"message": failure.message, "type": kind, "param": None, "code": failure.code}}


def error_event(failure):
    return "error", {"type": "error", "code": failure.code or "server_error", "message": failure.message}


def events(request, turn, counts, number):
    """The events that carry the reply, and those that end it."""
    response = {"id": f"resp_{number}", "object": "response", "created_at": 1_700_000_000}
    response |= {"model": request.body["model"], "status": "in_progress", "output": []}
    body, output = [{"type": "response.created", "response": response}], []
    for index, (item, unfinished, deltas) in enumerate(_output(request, turn, number)):
        body.append({"type": "response.output_item.added", "output_index": index, "item": item | unfinished})
        body += [delta | {"item_id": item["id"], "output_index": index} for delta in deltas]
        body.append({"type": "response.output_item.done", "output_index": index, "item": item})
        output.append(item)
    status = "completed" if turn.stop == "complete" else "incomplete"
    final = response | {"status": status, "output": output, "usage": _usage(counts) if turn.usage else None}
    if status == "incomplete":
        final["incomplete_details"] = {"reason": _INCOMPLETE.get(turn.stop, turn.stop)}
    body.append({"type": f"response.{status}", "response": final})
    numbered = [(event["type"], event | {"sequence_number": n}) for n, event in enumerate(body)]
    return numbered[:-1], numbered[-1:]


def _output(request, turn, number):
    # The id says whether reasoning came first, so that any server can check a stored conversation.
    suffix = f"{number}" if turn.thinking is None else f"{number}_reasoned"
    if turn.thinking is not None:
        item = {"type": "reasoning", "id": f"rs_{number}", "summary": [{"type": "summary_text", "text": turn.thinking}]}
        if "reasoning.encrypted_content" in request.body.get("include", ()):
            item["encrypted_content"] = digest(item["id"])
        kind = {"type": "response.reasoning_summary_text.delta", "summary_index": 0}
        yield (
            item,
            {"summary": [], "encrypted_content": "partial"},
            [kind | {"delta": p} for p in pieces(turn.thinking)],
        )
    if turn.text:
        item = {"type": "message", "id": f"msg_{suffix}", "role": "assistant", "status": "completed"}
        item["phase"] = "commentary" if turn.calls else "final_answer"
        item["content"] = [{"type": "output_text", "text": turn.text, "annotations": []}]
        deltas = [{"type": "response.output_text.delta", "delta": piece} for piece in pieces(turn.text)]
        deltas.append({"type": "response.output_text.done", "text": turn.text})
        yield item, {"content": []}, [delta | {"content_index": 0, "logprobs": []} for delta in deltas]
    for index, call in enumerate(turn.calls):
        item = {"type": "function_call", "id": f"fc_{index}_{suffix}", "call_id": call.id, "name": call.name}
        deltas = [{"type": "response.function_call_arguments.delta", "delta": p} for p in pieces(call.arguments)]
        yield item | {"arguments": call.arguments}, {"arguments": ""}, deltas


def _extended(message, kind, item):
    if kind == "reasoning":
        require(item.get("encrypted_content") == digest(item["id"]), "The encrypted content could not be verified")
        return replace(message, thinking=text_of(item["summary"]))
    alone = item.get("id", "").endswith("_reasoned") and message.thinking is None
    require(not alone, f"Item {item.get('id')} was provided without its required reasoning item")
    if kind == "function_call":
        return replace(message, calls=(*message.calls, seen_call(item["call_id"], item["name"], item["arguments"])))
    require("id" not in item or "phase" in item, "an assistant message must keep its phase")
    return replace(message, text=message.text + text_of(item["content"]))


def _usage(counts):
    read = counts.fresh + counts.cached
    return {
        "input_tokens": read,
        "input_tokens_details": {"cached_tokens": counts.cached},
        "output_tokens": counts.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": read + counts.output,
    }
