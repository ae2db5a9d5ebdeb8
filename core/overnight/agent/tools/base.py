"""What a tool is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from overnight.index.hits import Search
from overnight.models.types import Picture, ToolSpec
from overnight.redaction import Redactor
from overnight.sandbox.types import Refusal, Sandbox
from overnight.settings import Settings
from overnight.store.ledger import Ledger, Transaction

Arguments = TypeVar("Arguments", bound=BaseModel)


@dataclass(frozen=True)
class ToolContext:
    place: Sandbox | None
    """None for a role that may run nothing."""
    ledger: Ledger
    key: str
    """The same whenever this call is tried again, so that its effect happens once."""
    resumed: bool = False
    """An earlier attempt may have started this call."""
    output_limit: int = 16_000
    """The most characters that a result should have."""
    sees_images: bool = False
    redactor: Redactor = field(default_factory=Redactor)
    settings: Settings | None = None
    """For a tool that asks a model of its own."""
    search: Search | None = None

    @property
    def sandbox(self) -> Sandbox:
        if self.place is None:
            raise RuntimeError("A role without a sandbox was given a tool that needs one.")
        return self.place


@dataclass(frozen=True)
class ToolOutput:
    text: str
    is_error: bool = False
    is_broken: bool = field(default=False, kw_only=True)
    """The call named no tool, or its arguments did not fit."""
    waiting: bool = False
    """Something is still running, so asking the same again is patience and not a loop."""
    incidental: str = ""
    """A part of the text that differs on every call, and so is no sign of progress."""
    refusals: tuple[Refusal, ...] = ()
    record: Callable[[Transaction], None] | None = None
    """A change to the run's records, committed with the result."""
    picture: Picture | None = None


@dataclass(frozen=True)
class Tool(Generic[Arguments]):
    name: str
    description: str
    arguments: type[Arguments]
    run: Callable[[ToolContext, Arguments], Awaitable[ToolOutput]]
    effect: Literal["none", "may_write", "writes"] = "none"
    """On the workspace."""
    parameters: dict[str, Any] | None = None
    """The schema that the model sees, where `arguments` does not describe it."""

    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.parameters or _schema(self.arguments))

    async def call(self, context: ToolContext, arguments: dict[str, Any]) -> ToolOutput:
        try:
            parsed = self.arguments.model_validate(arguments)
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
            names = ", ".join(self.arguments.model_fields)
            text = f"Nothing was done. {problems}. The arguments of {self.name} are: {names}."
            return ToolOutput(text, is_error=True, is_broken=True)
        return await self.run(context, parsed)


async def accept(_: ToolContext, __: BaseModel) -> ToolOutput:
    """For a `finish` that takes any result of the right shape."""
    return ToolOutput("Submitted.")


@lru_cache(maxsize=64)
def _schema(arguments: type[BaseModel]) -> dict[str, Any]:
    return _compact(arguments.model_json_schema())


def _compact(schema: dict[str, Any], named: dict[str, Any] | None = None) -> dict[str, Any]:
    """Drop what pydantic adds and a model does not need; every request pays for it. Some servers know no `$ref`."""
    named = schema.get("$defs", named or {})
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    if len(options) == 1:
        schema = options[0] | {key: value for key, value in schema.items() if key != "anyOf"}
    schema = named.get(schema.get("$ref", "").rpartition("/")[2], {}) | schema
    compact = {
        key: value for key, value in schema.items() if key not in ("title", "$defs", "$ref") and value is not None
    }
    if "items" in compact:
        compact["items"] = _compact(compact["items"], named)
    if "properties" in compact:
        compact["properties"] = {name: _compact(value, named) for name, value in compact["properties"].items()}
    return compact
