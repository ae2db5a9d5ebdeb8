"""MCP servers at rest. Their headers and variables are secrets."""

import json
from collections.abc import Sequence

from overnight.agent.mcp.servers import McpServer
from overnight.errors import OvernightError
from overnight.store import connections
from overnight.store.keyring import Keyring


async def seal(keyring: Keyring, servers: Sequence[McpServer]) -> bytes:
    return await keyring.seal(
        json.dumps([each.model_dump(exclude_unset=True) for each in servers]).encode(), connections.SERVERS
    )


async def unseal(keyring: Keyring, sealed: bytes) -> list[McpServer]:
    if (data := await keyring.unseal(sealed, connections.SERVERS)) is None:
        raise OvernightError("secret_damaged", "The agent's MCP servers are damaged. Send them with a follow-up.")
    return list(map(McpServer.model_validate, json.loads(data)))
