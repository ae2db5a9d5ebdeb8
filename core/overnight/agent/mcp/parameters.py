"""A server's JSON Schema, rebuilt from what providers accept. One schema that they refuse fails every request.

The result may allow more than the original did: the server checks the arguments itself.
"""

import contextlib
import json
import math
from typing import Any
from urllib.parse import unquote

from overnight.agent.mcp.link import Json
from overnight.text import clip, storable

MAX_CHARACTERS = 16_000
_MAX_PARTS = 2000
_MAX_DEPTH = 12
_MAX_DESCRIPTION = 1000
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
_TOO_LARGE = f"its parameters take over {MAX_CHARACTERS:,} characters to describe"


def rebuilt(schema: object) -> Json:
    """An object with properties, and with no reference or top-level alternative. Raises `ValueError` with why not."""
    top = _Rebuilder(schema).part(schema, 0, ())
    if "object" not in _listed(top.get("type", "object")):
        raise ValueError("its parameters are not an object")
    properties: dict[str, Json] = {}
    for option in (top, *top.get("anyOf", ())):
        for name, part in option.get("properties", {}).items():
            known = properties.setdefault(name, part)
            if option is not top and part != known:
                properties[name] = {"anyOf": [*known.get("anyOf", [known]), part]}
    kept = {key: top[key] for key in ("required", "additionalProperties") if key in top}
    result = {"type": "object", "properties": properties} | kept
    if len(json.dumps(result, ensure_ascii=False)) > MAX_CHARACTERS:
        raise ValueError(_TOO_LARGE)
    return result


class _Rebuilder:
    def __init__(self, root: object) -> None:
        self._root = root
        self._parts = 0

    def part(self, schema: object, depth: int, within: tuple[str, ...]) -> Json:
        """`within` holds the references that led here, so that a recursive type ends."""
        # A few references to references can stand for millions of parts.
        self._parts += 1
        if self._parts > _MAX_PARTS:
            raise ValueError(_TOO_LARGE)
        if not isinstance(schema, dict) or depth > _MAX_DEPTH:
            return {}
        result: Json = {}
        if isinstance(reference := schema.get("$ref"), str) and reference not in within:
            result = self.part(self._referred(reference), depth + 1, (*within, reference))
        for base in _listed(schema.get("allOf", [])):
            result = _merged(result, self.part(base, depth + 1, within))
        result = _merged(result, _plain(schema) | self._nested(schema, depth + 1, within))
        if "array" in _listed(result.get("type")):
            result.setdefault("items", {})
        return result

    def _nested(self, schema: Json, depth: int, within: tuple[str, ...]) -> Json:
        result: Json = {}
        if isinstance(properties := schema.get("properties"), dict):
            result["properties"] = {storable(name): self.part(part, depth, within) for name, part in properties.items()}
        if isinstance(items := schema.get("items"), dict):
            result["items"] = self.part(items, depth, within)
        if isinstance(others := schema.get("additionalProperties"), dict):
            result["additionalProperties"] = self.part(others, depth, within)
        if isinstance(options := schema.get("anyOf") or schema.get("oneOf"), list) and options:
            result["anyOf"] = [self.part(option, depth, within) for option in options]
        return result

    def _referred(self, reference: str) -> object:
        found: Any = self._root
        with contextlib.suppress(LookupError, TypeError, ValueError):
            address, *steps = unquote(reference).split("/")
            for step in steps:
                found = found[int(step) if isinstance(found, list) else step.replace("~1", "/").replace("~0", "~")]
            return found if address == "#" else None
        return None


def _plain(schema: Json) -> Json:
    """The keywords that hold no schema, each only if its value is of the right kind."""
    result: Json = {key: schema[key] for key in _BOUNDS if _is_number(schema.get(key))}
    result |= {key: schema[key] for key in _COUNTS if type(schema.get(key)) is int and schema[key] >= 0}
    if types := [name for name in _TYPES if name in _listed(schema.get("type"))]:
        result["type"] = types if len(types) > 1 else types[0]
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    if isinstance(choices, list) and choices and all(map(_is_simple, choices)):
        result["enum"] = choices
    if schema.get("default") is not None and _is_simple(schema["default"]):
        result["default"] = schema["default"]
    if isinstance(required := schema.get("required"), list):
        result["required"] = list(dict.fromkeys(storable(name) for name in required if isinstance(name, str)))
    # Providers differ in the patterns and formats that they know, so these become words.
    labels = {"description": "", "format": "Format: ", "pattern": "Pattern: "}
    if said := [label + schema[key] for key, label in labels.items() if isinstance(schema.get(key), str)]:
        result["description"] = storable(clip(" ".join(said), _MAX_DESCRIPTION))
    return result


def _merged(first: Json, second: Json) -> Json:
    result = first | second
    if "properties" in result:
        result["properties"] = first.get("properties", {}) | second.get("properties", {})
    if "required" in result:
        result["required"] = list(dict.fromkeys([*first.get("required", ()), *second.get("required", ())]))
    return result


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_number(value: object) -> bool:
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def _is_simple(value: object) -> bool:
    return (
        storable(value) == value
        if isinstance(value, str)
        else value is None or type(value) is bool or _is_number(value)
    )
