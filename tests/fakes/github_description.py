"""GitHub's own OpenAPI description, as the judge of what the fake receives and answers."""

import asyncio
import fcntl
import hashlib
import json
import os
import re
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from jsonschema import Draft4Validator

from overnight.programs import Program, provide

NPM = Program("npm", "nodejs")
PACKAGE = "@octokit/openapi@24.0.0"
DOCUMENT = "package/generated/api.github.com.json"
OPERATIONS = ("repos/get", "pulls/list", "pulls/create", "pulls/get", "pulls/update")
# Any endpoint may answer with these, so the description leaves them out of most.
GENERAL_STATUSES = {301, 307, 401, 403, 404, 429, 500, 502, 503, 504}
PLACEHOLDERS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}
FORMATS = {"uri": "https://example.com/", "date-time": "2020-01-01T00:00:00Z"}


class Operation:
    def __init__(self, path, method, details, basic_error):
        self.id = details["operationId"]
        self.method = method
        self.pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path))
        self._details = details
        self._basic_error = basic_error

    def request_problems(self, path_values, query, body):
        """Stricter than GitHub, which ignores a misspelt parameter or field."""
        given = {("path", name): value for name, value in path_values.items()}
        given |= {("query", name): value for name, value in query.items()}
        schemas = {(known["in"], known["name"]): known["schema"] for known in self._details["parameters"]}
        problems = [f"unknown parameter {key[1]}" for key in given.keys() - schemas.keys()]
        for key in given.keys() & schemas.keys():
            is_number = schemas[key]["type"] == "integer" and given[key].isdigit()
            problems += _problems(schemas[key], int(given[key]) if is_number else given[key], key[1])
        wanted = self._details.get("requestBody")
        if wanted and (body is not None or wanted["required"]):
            problems += _problems(_json_schema(wanted) | {"additionalProperties": False}, body, "body")
        elif body is not None:
            problems.append("it takes no body")
        return problems

    def reply_problems(self, status, body):
        schema = self._reply_schema(status)
        return _problems(schema, body, "reply") if schema else [f"it never answers {status}"]

    def complete(self, status, values):
        """`values`, with a placeholder for every other field that the reply must have."""
        return _complete(self._reply_schema(status), values)

    def _reply_schema(self, status):
        if described := self._details["responses"].get(str(status)):
            return _json_schema(described)
        return self._basic_error if status in GENERAL_STATUSES else None


@cache
def operations(cache_folder):
    key = hashlib.sha256(repr((PACKAGE, OPERATIONS)).encode()).hexdigest()[:12]
    extract = cache_folder / "tests" / f"github-openapi-{key}.json"
    extract.parent.mkdir(parents=True, exist_ok=True)
    with extract.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not extract.exists():
            partial = extract.with_suffix(".partial")
            partial.write_text(json.dumps(_extract(_download(cache_folder))))
            partial.rename(extract)
    return {found.id: found for found in (Operation(*entry) for entry in json.loads(extract.read_text()))}


def _download(cache_folder):
    npm = asyncio.run(provide(NPM, cache_folder))
    environ = os.environ | {"PATH": f"{npm.parent}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as folder:
        command = [npm, "pack", PACKAGE, "--ignore-scripts", "--no-update-notifier", "--cache", f"{folder}/cache"]
        done = subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True)
        assert done.returncode == 0, f"npm could not fetch {PACKAGE}: {done.stderr}"
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            return json.load(archive.extractfile(next(member for member in archive if member.name == DOCUMENT)))


def _extract(document):
    def inline(node):
        """Without references, and with OpenAPI's `nullable` said in JSON Schema."""
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            _, section, kind, name = node["$ref"].split("/")
            return inline(document[section][kind][name])
        plain = {key: inline(value) for key, value in node.items() if key not in ("example", "examples")}
        return {"anyOf": [plain, {"type": "null"}]} if node.get("nullable") is True else plain

    basic_error = inline(document["components"]["schemas"]["basic-error"])
    return [
        (path, method.upper(), inline(details), basic_error)
        for path, methods in document["paths"].items()
        for method, details in methods.items()
        if details["operationId"] in OPERATIONS
    ]


def _json_schema(described):
    return described["content"]["application/json"]["schema"]


def _problems(schema, value, name):
    errors = Draft4Validator(schema).iter_errors(value)
    return [f"{name}{error.json_path[1:]}: {error.message[:200]}" for error in errors]


def _complete(schema, value):
    if "anyOf" in schema:
        return None if value is None else _complete(schema["anyOf"][0], value)
    if isinstance(value, list):
        return [_complete(schema["items"], item) for item in value]
    if schema["type"] == "object":
        fields = dict.fromkeys(schema.get("required", ())) | (value or {})
        return {name: _complete(schema["properties"][name], given) for name, given in fields.items()}
    if value is not None:
        return value
    return schema["enum"][0] if "enum" in schema else FORMATS.get(schema.get("format"), PLACEHOLDERS[schema["type"]])
