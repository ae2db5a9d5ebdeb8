"""What a change would break for a program that was written against an earlier release. Additions break nothing."""

import math
import re

from overnight.states import Role

_CEILINGS = ("maximum", "maxLength", "maxItems", "maxProperties")
_FLOORS = ("minimum", "minLength", "minItems", "minProperties")
_PARTS = ("items", "additionalProperties", "propertyNames")


class Comparison:
    """Of JSON schemas. An input must take all that it took, and an output must give all that it gave."""

    def __init__(self, old_document, new_document, *, is_input):
        self._old, self._new, self._is_input = old_document, new_document, is_input
        self._within = set()

    def breaks(self, old, new, where):
        # A schema may hold itself.
        if (pair := (id(old), id(new))) in self._within:
            return []
        self._within.add(pair)
        olds, news = _options(old, self._old), _options(new, self._new)
        if self._is_input:
            tried = [[list(self._input(one, other, where)) for other in news] for one in olds]
        else:
            tried = [[list(self._output(one, other, where)) for one in olds] for other in news]
        self._within.remove(pair)
        return [fault for attempts in tried for fault in min(attempts, key=_distance)]

    def _input(self, old, new, where):
        if not _is_within(old.get("type"), new.get("type")):
            yield f"{where}: its type no longer takes {old.get('type', 'anything')}"
            return
        if (allowed := _values(new)) is not None:
            lost = [value for value in _values(old) or ["any value"] if value not in allowed]
            yield from (f"{where}: no longer takes {value}" for value in lost)
        yield from (f"{where}: {limit} is narrower" for limit in _narrowed(old, new))
        yield from (f"{where}.{name}: is newly required" for name in _required(new) - _required(old))
        yield from self._members(old, new, where)

    def _output(self, old, new, where):
        if not _is_within(new.get("type"), old.get("type")):
            yield f"{where}: its type may now be {new.get('type', 'anything')}"
            return
        if old.get("format") not in (None, new.get("format")):
            yield f"{where}: is no longer a {old['format']}"
        optional = (_required(old) - _required(new)) & new.get("properties", {}).keys()
        yield from (f"{where}.{name}: may now be left out" for name in optional)
        yield from self._members(old, new, where)

    def _members(self, old, new, where):
        for name, schema in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self.breaks(schema, new["properties"][name], f"{where}.{name}")
            else:
                yield f"{where}.{name}: is gone"
        for part in _PARTS:
            before, after = old.get(part, True), new.get(part, True)
            if after is False and before is not False and self._is_input:
                yield f"{where}: no longer takes {part}"
            elif False not in (before, after) and (before, after) != (True, True):
                yield from self.breaks(*({} if each is True else each for each in (before, after)), f"{where}[]")


def input_breaks(old, new):
    """Both are schemas by name: of commands, of tools, or of files."""
    faults = [f"{name}: is gone" for name in old if name not in new]
    for name in old.keys() & new.keys():
        faults += Comparison(old[name], new[name], is_input=True).breaks(old[name], new[name], name)
    return sorted(faults)


def api_breaks(old, new):
    """Both are OpenAPI files."""
    inputs, outputs = Comparison(old, new, is_input=True), Comparison(old, new, is_input=False)
    now, faults = {_route(name): operation for name, operation in _operations(new)}, []
    for name, before in _operations(old):
        if not (after := now.get(_route(name))):
            faults.append(f"{name}: is gone")
            continue
        if "x-role" in after and not ("x-role" in before and Role(before["x-role"]).includes(Role(after["x-role"]))):
            faults.append(f"{name}: now needs the role {after['x-role']}")
        faults += inputs.breaks(_request(before), _request(after), f"{name} request")
        faults += outputs.breaks(_responses(before), _responses(after), f"{name} response")
    return sorted(faults)


def differences(recorded, now, where=""):
    """Between two answers. Only a field may be added."""
    if isinstance(recorded, dict) and isinstance(now, dict):
        for name, value in recorded.items():
            yield from differences(value, now[name], f"{where}.{name}") if name in now else [f"{where}.{name}: is gone"]
    elif isinstance(recorded, list) and isinstance(now, list) and len(recorded) == len(now):
        for number, pair in enumerate(zip(recorded, now, strict=True)):
            yield from differences(*pair, f"{where}[{number}]")
    elif recorded != now:
        yield f"{where}: was {recorded!r:.200}, and is {now!r:.200}"


def _operations(document):
    for path, methods in document["paths"].items():
        yield from ((f"{method.upper()} {path}", operation) for method, operation in methods.items())


def _route(name):
    """A caller never sends the name of a path's parameter."""
    return re.sub(r"{\w+}", "{}", name)


def _request(operation):
    request, places = {"properties": {}, "required": []}, 0
    for parameter in operation.get("parameters", ()):
        places += parameter["in"] == "path"
        name = f"path {places}" if parameter["in"] == "path" else f"{parameter['in']} {parameter['name']}"
        request["properties"][name] = parameter["schema"]
        request["required"] += [name] * parameter.get("required", False)
    if body := operation.get("requestBody"):
        request["properties"]["body"] = _content(body)
        request["required"] += ["body"] * body.get("required", False)
    return request


def _responses(operation):
    return {"properties": {status: _content(response) for status, response in operation["responses"].items()}}


def _content(message):
    return {"properties": {kind: each.get("schema", {}) for kind, each in message.get("content", {}).items()}}


def _options(schema, document):
    if "$ref" in schema:
        target = document
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        return _options(target | {key: value for key, value in schema.items() if key != "$ref"}, document)
    shared = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")}
    options = schema.get("anyOf") or schema.get("oneOf")
    return [each for option in options for each in _options(shared | option, document)] if options else [schema]


def _distance(faults):
    """The option of the same type is the one that was meant."""
    return any(": its type" in fault for fault in faults), len(faults)


def _is_within(kind, wider):
    return wider in (None, kind) or (kind, wider) == ("integer", "number")


def _values(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum")


def _required(schema):
    return set(schema.get("required", ()))


def _narrowed(old, new):
    def room(schema, limit, sign):
        exclusive = f"exclusive{limit.capitalize()}"
        if exclusive in schema:
            return sign * schema[exclusive], "exclusive"
        return sign * schema.get(limit, sign * math.inf), "inclusive"

    yield from (limit for limit in _CEILINGS if room(new, limit, 1) < room(old, limit, 1))
    yield from (limit for limit in _FLOORS if room(new, limit, -1) < room(old, limit, -1))
    # Whether one pattern takes all that another does is for a person to say.
    yield from (rule for rule in ("pattern", "format", "multipleOf") if new.get(rule) not in (None, old.get(rule)))
