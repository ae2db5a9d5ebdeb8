"""What a detector is given, and what it returns."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from overnight import documents
from overnight.text import from_document
from overnight.workspace.mirror import Read

MAX_BYTES = 2 * 1024 * 1024


@dataclass(frozen=True)
class Tree:
    """A commit's files. One that is missing or broken reads as empty: a guess must never refuse a task."""

    paths: Collection[str]
    read: Read
    commands: Sequence[str] = ()
    """Checks that a person gave, which may name the tools that they need."""

    def has(self, *names: str) -> bool:
        return any(name in self.paths for name in names)

    def text(self, path: str) -> str:
        return from_document((self.read(path) or b"")[:MAX_BYTES]) if path in self.paths else ""

    def data(self, path: str) -> dict[str, Any]:
        """A JSON or TOML file."""
        try:
            return table((json.loads if path.endswith(".json") else documents.parse_toml)(self.text(path)))
        except (ValueError, RecursionError):
            return {}


@dataclass(frozen=True)
class Guess:
    setup: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    has_manifest: bool = True


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table at a path of keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
