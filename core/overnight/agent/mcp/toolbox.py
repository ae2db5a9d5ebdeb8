"""The tools of an agent's MCP servers."""

import asyncio
import hashlib
import importlib
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pydantic import RootModel

from overnight.agent.mcp import offers, results
from overnight.agent.mcp.link import Json, Link, News, ServerError
from overnight.agent.mcp.offers import Offered as Offered
from overnight.agent.mcp.servers import McpServer
from overnight.agent.mcp.stdio import StdioLink
from overnight.agent.tools.base import Tool, ToolContext, ToolOutput
from overnight.agent.tools.output import within
from overnight.redaction import Redactor
from overnight.sandbox.types import FileError, Sandbox
from overnight.text import clip, printable, storable

CALL_SECONDS = 600
LIST_SECONDS = 60
RESULTS = "/tmp/mcp-results"
_MAX_PAGES = 20
_MAX_LISTED = 1000
_MAX_REASON = 1000
_MOST_REFUSALS = 5

_PLANNING = "Not run: this tool may change things, and nothing may until your plan is approved. Send it with `plan`."
_UNKNOWN = (
    "Interrupted, outcome unknown: this call may have been made before a restart, and it was not made again. "
    "If it only reads, repeat it. Otherwise check what it did before you repeat it."
)
_UNSURE = "The outcome is unknown: check what the call did before you repeat it, ask for less, or go on without it."
_NOT_DONE = "Correct the call if the fault is in it. Otherwise go on without this tool, and say so when you finish."
_RESTARTED = "The server had stopped and was started again, so what it held in memory is gone."


class _Arguments(RootModel[dict[str, Any]]):
    """The server checks them."""


class Toolbox:
    def __init__(self, servers: Sequence[McpServer], sandbox: Sandbox, listed: frozenset[str]) -> None:
        self._servers = {server.name: server for server in servers}
        self._sandbox = sandbox
        self._listed = listed
        self._redactor = Redactor({label: value for server in servers for label, value in server.secrets().items()})
        self._links: dict[str, Link] = {}
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def discover(self) -> tuple[list[Offered], list[str]]:
        """The tools, and a sentence for each server that failed and for the tools that were left out."""
        servers = list(self._servers.values())
        found = await asyncio.gather(*map(self._list, servers), return_exceptions=True)
        listings, problems = [], []
        for server, tools in zip(servers, found, strict=True):
            if isinstance(tools, ServerError):
                reason = " ".join(self._reason(tools, self._redactor).split())
                problems.append(f"The MCP server {server.name} is not available: {reason}.")
            elif isinstance(tools, BaseException):
                raise tools
            else:
                listings.append((server, tools))
        offered, left_out = await asyncio.to_thread(offers.choose, listings)
        for offer in offered:
            offer.description = self._redactor.text(offer.description)
            offer.parameters = self._redactor.within(offer.parameters)
        return offered, problems + left_out

    def tools(self, offered: Sequence[Offered]) -> tuple[Tool[Any], ...]:
        return tuple(_tool(offer, partial(self._run, offer)) for offer in offered)

    async def close(self) -> None:
        """Servers in the sandbox go on."""
        links, self._links = self._links, {}
        await asyncio.gather(*(link.close() for link in links.values()))

    async def _link(self, server: McpServer) -> Link:
        if server.name not in self._links and server.type == "stdio":
            self._links[server.name] = StdioLink(server, self._sandbox)
        elif server.name not in self._links:
            # In a thread, or every heartbeat of the worker would wait for the import.
            remote = await asyncio.to_thread(importlib.import_module, "overnight.agent.mcp.remote")
            self._links[server.name] = remote.RemoteLink(server, self._listed)
        return self._links[server.name]

    async def _list(self, server: McpServer) -> list[object]:
        async with self._turns[server.name]:
            link = await self._link(server)
            try:
                return await _every_page(link)
            except ServerError as error:
                # The usual reason that `npx` or `uvx` fails.
                refusals = [refusal.message for refusal in link.take_news().refusals[:_MOST_REFUSALS]]
                raise ServerError(". ".join([str(error).rstrip("."), *refusals])) from None

    async def _run(self, offer: Offered, context: ToolContext, arguments: _Arguments) -> ToolOutput:
        if not (server := self._servers.get(offer.server)):
            return await _unavailable(context, arguments)
        if server.type != "stdio" and not offer.read_only and context.ledger.run.planning:
            return ToolOutput(_PLANNING, is_error=True)
        async with self._turns[server.name]:
            link = await self._link(server)
            try:
                output = await self._call(link, offer, context, arguments.root)
            except ServerError as error:
                reason, advice = self._reason(error, context.redactor), _UNSURE if error.unsure else _NOT_DONE
                output = ToolOutput(f"The call to the MCP server {server.name} failed: {reason}.\n{advice}", True)
            return await self._fitted(output, link.take_news(), context)

    async def _call(self, link: Link, offer: Offered, context: ToolContext, arguments: Json) -> ToolOutput:
        if context.resumed:
            result = await link.recover(key=context.key, timeout=CALL_SECONDS)
        else:
            named = {offer.renamed.get(name, name): value for name, value in arguments.items()}
            result = await link.call(offer.tool, named, key=context.key, timeout=CALL_SECONDS)
        if result is None:
            return ToolOutput(_UNKNOWN, is_error=True)
        text, picture = await asyncio.to_thread(results.read, result, sees_images=context.sees_images)
        # Before any cut, since half of a secret matches nothing.
        text = await asyncio.to_thread(lambda: storable(context.redactor.text(self._redactor.text(text))))
        return ToolOutput(text, is_error=result.get("isError") is True, picture=picture)

    async def _fitted(self, output: ToolOutput, news: News, context: ToolContext) -> ToolOutput:
        notes = [f"Network: {refusal.message}" for refusal in news.refusals[:_MOST_REFUSALS]]
        notes += [_RESTARTED] if news.restarted else []
        path = ""
        if len(output.text + _bracketed(notes)) > context.output_limit:
            path = f"{RESULTS}/{hashlib.sha256(storable(context.key).encode()).hexdigest()[:16]}.txt"
            try:
                await self._sandbox.write_file(path, output.text.encode())
                notes.append(f"The whole result is in {path}: grep it, or read it in parts.")
            except FileError:
                notes.append("The whole result could not be saved. Ask for less.")
        ending = _bracketed(notes)
        text = within(within(output.text, max(context.output_limit - len(ending), 0)) + ending, context.output_limit)
        return replace(output, text=text, incidental=path, refusals=news.refusals)

    def _reason(self, error: ServerError, redactor: Redactor) -> str:
        return clip(printable(redactor.text(self._redactor.text(str(error)))), _MAX_REASON).rstrip(".")


def tools_for_listing(offered: Sequence[Offered]) -> tuple[Tool[Any], ...]:
    """The same specifications as `Toolbox.tools`, for opening a conversation where there is no sandbox."""
    return tuple(_tool(offer, _unavailable) for offer in offered)


def _tool(offer: Offered, run: Callable[[ToolContext, _Arguments], Awaitable[ToolOutput]]) -> Tool[_Arguments]:
    effect: Literal["none", "may_write"] = "none" if offer.read_only else "may_write"
    return Tool(offer.name, offer.description, _Arguments, run, effect, offer.parameters)


async def _unavailable(context: ToolContext, arguments: _Arguments) -> ToolOutput:
    return ToolOutput("Not run: this tool's MCP server is no longer set up. Go on without it.", is_error=True)


async def _every_page(link: Link) -> list[object]:
    tools: list[object] = []
    cursor, deadline = None, None
    for _ in range(_MAX_PAGES):
        page = await link.list_tools(cursor, timeout=LIST_SECONDS)
        # From the first page, since a server may take long to start.
        deadline = deadline or time.monotonic() + LIST_SECONDS
        if not isinstance(page.get("tools"), list):
            raise ServerError("its list of tools does not follow the protocol")
        tools += page["tools"]
        if len(tools) > _MAX_LISTED:
            break
        if not isinstance(cursor := page.get("nextCursor"), str) or not cursor:
            return tools
        if time.monotonic() > deadline:
            break
    raise ServerError(f"it did not end its list within {_MAX_LISTED:,} tools, {_MAX_PAGES} pages and {LIST_SECONDS} s")


def _bracketed(notes: list[str]) -> str:
    return "".join(f"\n[{note}]" for note in notes)
