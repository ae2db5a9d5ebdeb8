"""Which of the servers' tools the model is offered, and under what names."""

import hashlib
import re
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

from pydantic import BaseModel

from overnight.agent.mcp import parameters
from overnight.agent.mcp.link import Json
from overnight.agent.mcp.servers import McpServer
from overnight.text import clip, count, headline, storable

# OpenAI takes 128 tools, and the agent has its own.
MAX_TOOLS = 100
MAX_CHARACTERS = 160_000
_MAX_NAME = 64
_MAX_SERVER_IN_NAME = 24
_MAX_OWN_NAME = 256
_MAX_DESCRIPTION = 2000
_MOST_NAMED = 10
_PARAMETER_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_NO_ROOM = f"an agent takes {MAX_TOOLS} MCP tools, described in {MAX_CHARACTERS:,} characters. Use fewer servers"


class Offered(BaseModel):
    server: str
    tool: str
    """The server's own name for it."""
    name: str
    """The model's name for it."""
    description: str
    parameters: dict[str, Any]
    read_only: bool = False
    """It runs outside the sandbox, and its server says that it changes nothing."""
    renamed: dict[str, str] = {}
    """The server's names for those parameters whose own a provider would refuse."""


def choose(listings: Sequence[tuple[McpServer, list[object]]]) -> tuple[list[Offered], list[str]]:
    """In the order given, with a sentence for what is left out."""
    offered: dict[str, Offered] = {}
    room, problems = MAX_CHARACTERS, []
    for server, tools in listings:
        left_out: dict[str, list[str]] = {}
        times = Counter[str]()
        for tool in tools:
            name = str(tool.get("name")) if isinstance(tool, dict) else "?"
            times[name] += 1
            try:
                if len(offered) == MAX_TOOLS or times[name] > 1:
                    raise ValueError(_NO_ROOM if times[name] == 1 else "the server lists the name twice")
                offer = _offer(server, tool, offered)
                if (size := len(offer.model_dump_json(include={"name", "description", "parameters"}))) > room:
                    raise ValueError(_NO_ROOM)
            except ValueError as error:
                left_out.setdefault(str(error), []).append(name)
            else:
                offered[offer.name], room = offer, room - size
        problems += [_sentence(server, names, reason) for reason, names in left_out.items()]
    return list(offered.values()), problems


def _offer(server: McpServer, tool: object, taken: Container[str]) -> Offered:
    if not isinstance(tool, dict) or not isinstance(name := tool.get("name"), str):
        raise ValueError("it has no name")
    if not 0 < len(name) <= _MAX_OWN_NAME or not name.isprintable():
        raise ValueError(f"its name is not one line of up to {_MAX_OWN_NAME} characters")
    schema, renamed = _with_safe_names(parameters.rebuilt(tool.get("inputSchema")))
    said, hints = tool.get("description") or tool.get("title"), tool.get("annotations")
    description = said.strip() if isinstance(said, str) else ""
    return Offered(
        server=server.name,
        tool=name,
        name=_safe(f"mcp_{server.name[:_MAX_SERVER_IN_NAME]}_{name}", taken),
        description=storable(clip(description, _MAX_DESCRIPTION)) or f"The tool {name} of {server.name}.",
        parameters=schema,
        read_only=server.type != "stdio" and isinstance(hints, dict) and hints.get("readOnlyHint") is True,
        renamed=renamed,
    )


def _with_safe_names(schema: Json) -> tuple[Json, dict[str, str]]:
    """Anthropic refuses a parameter such as `$filter` or `ids[]`."""
    safe: dict[str, str] = {}
    for name in schema["properties"]:
        safe[name] = name if _PARAMETER_NAME.fullmatch(name) else _safe(name, {*schema["properties"], *safe.values()})
    schema = schema | {"properties": {safe[name]: part for name, part in schema["properties"].items()}}
    if "required" in schema:
        schema["required"] = [safe[name] for name in schema["required"] if name in safe]
    return schema, {new: old for old, new in safe.items() if new != old}


def _safe(wanted: str, taken: Container[str]) -> str:
    name = stem = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
    while not 0 < len(name) <= _MAX_NAME or name in taken:
        suffix = hashlib.sha256(f"{wanted} {name}".encode()).hexdigest()[:6]
        name = f"{stem[: _MAX_NAME - len(suffix) - 1]}_{suffix}"
    return name


def _sentence(server: McpServer, names: list[str], reason: str) -> str:
    shown = ", ".join(headline(name, _MAX_NAME) for name in names[:_MOST_NAMED]) + ", …" * (len(names) > _MOST_NAMED)
    return f"Left out {count(len(names), 'tool')} of the MCP server {server.name} ({shown}): {reason}."
