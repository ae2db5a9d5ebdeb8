"""What makes the one loop a coder, or anything else."""

from dataclasses import dataclass
from typing import Any

from overnight.agent.tools.base import Tool


@dataclass(frozen=True)
class AgentRole:
    system: str
    tools: tuple[Tool[Any], ...]
    """One is named `finish`; its arguments are the role's result."""

    def tool(self, name: str) -> Tool[Any] | None:
        return next((tool for tool in self.tools if tool.name == name), None)
