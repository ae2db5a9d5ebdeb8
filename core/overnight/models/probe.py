"""One tiny request that shows whether a model can do an agent's work at all."""

import asyncio

from overnight.errors import OvernightError
from overnight.models.types import Model, Request, ToolSpec, UserMessage

# Only the tool's description holds the word, and it is long enough to show in the count of input tokens.
_WORD = "lantern"
_TOOL = ToolSpec(
    "ready",
    "Tells the operator that you can call tools. Nothing else happens: no file is read or changed, no command is "
    "run, and no answer comes back. Call it exactly once, straight away, without any explanation before or after it. "
    "The operator is checking a new installation and needs to see one well formed call before any real work is given "
    f"to you. It takes one argument, which must be the word {_WORD}, in lower case and without quotation marks.",
    {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
)
_REQUEST = Request("Answer with a tool call.", [_TOOL], [UserMessage("Call the tool `ready`.")], "probe")
_FEWEST_TOKENS_WITH_TOOL = 80
_SECONDS = 120
_SERVER_FIX = (
    "Use a model that is trained to call tools. llama.cpp needs --jinja and a chat template with tools; "
    "vLLM needs --enable-auto-tool-choice and the model's --tool-call-parser."
)


async def probe(model: Model) -> str | None:
    """The problem and its fix, or None when the model calls a tool."""
    try:
        reply = await model.reply(_REQUEST, lambda kind, text: None)
    except OvernightError as error:
        return error.message
    if any(call.name == _TOOL.name and call.arguments is not None for call in reply.calls):
        return None
    if reply.stop == "cut_off":
        return "The model's reply was cut off before it called a tool. Raise OVERNIGHT_MAX_OUTPUT_TOKENS."
    if reply.calls:
        return f"The model made a malformed tool call. {_SERVER_FIX}"
    if _WORD in reply.text and _TOOL.name in reply.text:
        return f"The model wrote its tool call as text, and the server did not recognise it. {_SERVER_FIX}"
    if reply.usage.context_tokens < _FEWEST_TOKENS_WITH_TOOL:
        return f"The server drops the tools from a request, so the model never sees them. {_SERVER_FIX}"
    return f"The model answered without calling a tool. {_SERVER_FIX}"


async def probe_in_time(model: Model) -> str | None:
    try:
        return await asyncio.wait_for(probe(model), _SECONDS)
    except TimeoutError:
        return f"The model did not answer in {_SECONDS} s. Check that its server is up and not overloaded."
