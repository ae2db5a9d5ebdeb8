"""GitHub's own OpenAPI description, as the judge of what the fake receives, answers and sends."""

import fcntl
import hashlib
import json
import re
from collections import defaultdict
from functools import cache

from jsonschema import Draft4Validator

from tests.fakes.github.access import NEEDS, SENT_EVENTS
from tests.fixtures.npm import npm_package
from tests.fixtures.servers import CACHE

PACKAGE = "@octokit/openapi@24.0.0"
DOCUMENT = "generated/api.github.com.json"
# Any endpoint may answer with these, so the description leaves them out of most.
GENERAL_STATUSES = {301, 307, 401, 403, 404, 410, 422, 429, 500, 502, 503, 504}
# GitHub sends null for these, though its description forbids it.
ALSO_NULL = (
    "pull-request.head.repo",
    "pull-request.head.user",
    "pull-request-simple.head.repo",
    "pull-request-review-comment.line",
    "review-comment.line",
    "webhook-pull-request-review-comment-created.pull_request.head.repo",
    "webhook-pull-request-synchronize.pull_request.head.repo",
)
PLACEHOLDERS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}
FORMATS = {"uri": "https://example.com/", "date-time": "2020-01-01T00:00:00Z"}
NULL = {"type": "null"}


class Operation:
    def __init__(self, path, method, details, basic_error):
        self.id = details["operationId"]
        self.method = method
        self.pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path.replace("{ref}", "(?P<ref>.+)")))
        self.parameters = {(known["in"], known["name"]): known["schema"] for known in details.get("parameters", ())}
        self._details = details
        self._basic_error = basic_error
        self._judged = {}

    def request_problems(self, path_values, query, body):
        """Stricter than GitHub, which ignores a misspelt parameter or field."""
        given = {("path", name): value for name, value in path_values.items()}
        given |= {("query", name): value for name, value in query.items()}
        schemas = self.parameters
        problems = [f"unknown parameter {key[1]}" for key in given.keys() - schemas.keys()]
        for key in given.keys() & schemas.keys():
            is_number = schemas[key].get("type") == "integer" and given[key].isdigit()
            problems += _problems(schemas[key], int(given[key]) if is_number else given[key], key[1])
        wanted = self._details.get("requestBody")
        if wanted and (body is not None or wanted.get("required")):
            problems += _problems(_closed(_json_schema(wanted)), body, "body")
        elif body is not None:
            problems.append("it takes no body")
        return problems

    def reply_problems(self, status, body):
        """Polls get the same reply again and again, and judging one costs more than making it."""
        if (key := (status, hashlib.sha256(repr(body).encode()).digest())) not in self._judged:
            schema = self._reply_schema(status)
            self._judged[key] = _problems(schema, body, "reply") if schema else [f"it never answers {status}"]
        return self._judged[key]

    def complete(self, status, values):
        """The `values` that this reply has, with a placeholder for every other field that it must have."""
        return _complete([self._reply_schema(status)], values)

    def _reply_schema(self, status):
        described = self._details["responses"].get(str(status))
        if described and "content" in described:
            return _json_schema(described)
        if status in GENERAL_STATUSES:
            return self._basic_error
        return None if described is None else NULL


@cache
def operations(cache_folder=CACHE):
    return {found.id: found for found in (Operation(*entry) for entry in _part("operations", cache_folder))}


def complete_payload(event, values):
    """A webhook's payload, completed like a reply, and what is wrong with it."""
    name = "-".join(filter(None, [event, values.get("action")])).replace("_", "-")
    schema = _part("webhooks", CACHE)[name]
    payload = _complete([schema], values)
    return payload, _problems(schema, payload, f"webhook {name}")


@cache
def _part(name, cache_folder):
    key = hashlib.sha256(repr((PACKAGE, list(NEEDS), SENT_EVENTS, ALSO_NULL)).encode()).hexdigest()[:12]
    extract = cache_folder / "tests" / f"github-{name}-{key}.json"
    extract.parent.mkdir(parents=True, exist_ok=True)
    with extract.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not extract.exists():
            document = json.loads((npm_package(PACKAGE, only=DOCUMENT) / DOCUMENT).read_text())
            partial = extract.with_suffix(".partial")
            partial.write_text(json.dumps(_extract(document)[name]))
            partial.rename(extract)
    return json.loads(extract.read_text())


def _extract(document):
    def resolve(node):
        if "$ref" not in node:
            return node
        _, section, kind, name = node["$ref"].split("/")
        return resolve(document[section][kind][name])

    def inline(node):
        """Without references or prose, and with OpenAPI's `nullable` said in JSON Schema."""
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        node = resolve(node)
        plain = {key: inline(value) for key, value in node.items() if not _is_prose(key, value)}
        return {"anyOf": [plain, NULL]} if node.get("nullable") is True else plain

    schemas = document["components"]["schemas"]
    for name, *path, last in (place.split(".") for place in ALSO_NULL):
        fields = schemas[name]["properties"]
        for step in path:
            fields = resolve(fields[step])["properties"]
        fields[last] = resolve(fields[last]) | {"nullable": True}
    events = tuple(event.replace("_", "-") for event in SENT_EVENTS)
    return {
        "operations": [
            (path, method.upper(), inline(details), inline(schemas["basic-error"]))
            for path, methods in document["paths"].items()
            for method, details in methods.items()
            if details["operationId"] in NEEDS
        ],
        "webhooks": {
            name: inline(_json_schema(hook["post"]["requestBody"]))
            for name, hook in document["x-webhooks"].items()
            if name.startswith(events)
        },
    }


def _is_prose(key, value):
    return key in ("example", "examples") or (key == "description" and isinstance(value, str))


def _json_schema(described):
    return described["content"]["application/json"]["schema"]


def _closed(schema):
    """Refusing unknown fields at every depth."""
    if "items" in schema:
        return schema | {"items": _closed(schema["items"])}
    if "properties" not in schema:
        return schema
    fields = {name: _closed(field) for name, field in schema["properties"].items()}
    return schema | {"properties": fields, "additionalProperties": False}


def _problems(schema, value, name):
    errors = Draft4Validator(schema).iter_errors(value)
    return [f"{name}{error.json_path[1:]}: {error.message[:200]}" for error in map(_cause, errors)]


def _cause(error):
    """What is wrong inside a value that may also be null."""
    return _cause(error.context[0]) if error.context and NULL in error.validator_value else error


def _complete(schemas, value):
    """`value`, made to fit all of `schemas`."""
    if value is None and _allow_null(schemas):
        return None
    parts = [part for schema in schemas for part in _parts(schema, value)]
    merged = {key: said for part in reversed(parts) for key, said in part.items()}
    if isinstance(value, list):
        return [_complete([part["items"] for part in parts if "items" in part], item) for item in value]
    if isinstance(value, dict) or (value is None and merged.get("type") == "object"):
        return _complete_object(parts, value or {})
    if value is not None:
        return value
    if "enum" in merged:
        return merged["enum"][0]
    return FORMATS.get(merged.get("format"), PLACEHOLDERS.get(merged.get("type")))


def _complete_object(parts, value):
    known = defaultdict(list)
    for part in parts:
        for name, schema in part.get("properties", {}).items():
            known[name].append(schema)
    is_open = not known or any(part.get("additionalProperties") for part in parts)
    fields = dict.fromkeys(name for part in parts for name in part.get("required", ()))
    for name, given in value.items():
        if (is_open or name in known or name in fields) and (given is not None or _allow_null(known[name])):
            fields[name] = given
    return {name: _complete(known[name], given) for name, given in fields.items()}


def _allow_null(schemas):
    return all(NULL in schema.get("anyOf", [schema]) for schema in schemas)


def _parts(schema, value):
    """The schema and those it is made of. Of alternatives, the one that knows most of the value's fields."""
    yield schema
    for part in schema.get("allOf", ()):
        yield from _parts(part, value)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        fields = value.keys() if isinstance(value, dict) else set()
        yield from _parts(max(choices, key=lambda choice: len(fields & choice.get("properties", {}).keys())), value)
