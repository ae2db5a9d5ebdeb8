"""Reading SARIF 2.1, the format in which any analyser can report."""

import json
import math
import posixpath
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote, urlsplit

from pydantic import Field, ValidationError

from overnight import documents
from overnight.sandbox.types import WORKSPACE
from overnight.schema import Schema
from overnight.sweeps.types import Spot, UnreadableError

_LEVELS = {"error": 1.5, "warning": 1.0, "note": 0.5}
MAX_VALUES = 3_000_000
MAX_ENTRIES = 200_000
_MOST_BASES = 10

T = TypeVar("T")
# Each wrong entry would get an error of its own, a hundred times its size.
_Some = Annotated[list[T], Field(max_length=MAX_ENTRIES, fail_fast=True)]


class _Artifact(Schema):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class _Region(Schema):
    start_line: int = Field(default=0, le=2**31)


class _Physical(Schema):
    artifact_location: _Artifact = _Artifact()
    region: _Region = _Region()


class _Location(Schema):
    physical_location: _Physical = _Physical()


class _Message(Schema):
    text: str = ""
    id: str = ""
    arguments: _Some[str] = []


class _Configuration(Schema):
    level: str = "warning"


class _Rule(Schema):
    id: str = ""
    index: int = -1
    default_configuration: _Configuration = _Configuration()
    message_strings: dict[str, _Message] = {}
    properties: dict[str, Any] = {}


class _Suppression(Schema):
    status: str = "accepted"


class _Result(Schema):
    rule_id: str = ""
    rule_index: int = -1
    rule: _Rule = _Rule()
    kind: str = "fail"
    level: str = ""
    baseline_state: str = ""
    message: _Message
    locations: _Some[_Location] = []
    related_locations: _Some[_Location] = []
    suppressions: _Some[_Suppression] = []


class _Driver(Schema):
    rules: _Some[_Rule] = []


class _Tool(Schema):
    driver: _Driver = _Driver()


class _Listed(Schema):
    location: _Artifact = _Artifact()


class _Invocation(Schema):
    execution_successful: bool = True


class _Run(Schema):
    tool: _Tool = _Tool()
    # A run without results is one that did not get to look, which is not the same as finding nothing.
    results: _Some[_Result]
    artifacts: _Some[_Listed] = []
    invocations: _Some[_Invocation] = []
    original_uri_base_ids: dict[str, _Artifact] = {}


class _Log(Schema):
    runs: _Some[_Run] = Field(min_length=1)


def read(text: str) -> list[Spot]:
    """Without results that pass, are suppressed or have no place. Raises `UnreadableError`."""
    if documents.has_more_values(text, MAX_VALUES):
        raise UnreadableError(f"it has over {MAX_VALUES:,} values")
    try:
        log = _Log.model_validate(json.loads(text, object_hook=_without_nulls))
    except ValidationError as error:
        first = error.errors()[0]
        raise UnreadableError(f"it is not SARIF 2.1 ({'.'.join(map(str, first['loc']))}: {first['msg']})") from None
    except json.JSONDecodeError as error:
        raise UnreadableError(f"it is not JSON (line {error.lineno}: {error.msg})") from None
    except (ValueError, RecursionError):
        raise UnreadableError("it is nested too deeply, or has a number that is too long") from None
    if not all(each.execution_successful or run.results for run in log.runs for each in run.invocations):
        raise UnreadableError("it says that the analyser failed")
    return [spot for run in log.runs for spot in _spots(run)]


def _without_nulls(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value is not None}


def _spots(run: _Run) -> list[Spot]:
    by_index = dict(enumerate(run.tool.driver.rules))
    by_id, spots = {rule.id: rule for rule in by_index.values()}, []
    for result in run.results:
        name = result.rule_id or result.rule.id
        rule = by_id.get(name) or by_index.get(max(result.rule_index, result.rule.index)) or _Rule()
        level = (result.level or rule.default_configuration.level).lower()
        is_suppressed = any(each.status == "accepted" for each in result.suppressions)
        if result.kind != "fail" or level == "none" or is_suppressed or result.baseline_state == "absent":
            continue
        if result.locations and (path := _path(run, result.locations[0])):
            spots.append(
                Spot(
                    rule=name or rule.id or "finding",
                    message=_words(result.message, rule),
                    path=path,
                    line=max(result.locations[0].physical_location.region.start_line, 0),
                    others=sorted({_path(run, each) for each in result.related_locations} - {"", path}),
                    weight=_severity(rule) or _LEVELS.get(level, 1),
                )
            )
    return spots


def _words(message: _Message, rule: _Rule) -> str:
    text = message.text or rule.message_strings.get(message.id, _Message()).text
    for number, argument in enumerate(message.arguments[:10]):
        text = text[:10_000].replace(f"{{{number}}}", argument[:1000])
    return text


def _severity(rule: _Rule) -> float:
    """From 0 to 10 in the file."""
    try:
        score = float(rule.properties.get("security-severity", 0))
    except (TypeError, ValueError, OverflowError):
        return 0
    return min(max(score, 0), 10) / 4 if math.isfinite(score) else 0


def _path(run: _Run, location: _Location) -> str:
    """Empty for what is outside the repository."""
    artifact = location.physical_location.artifact_location
    if not artifact.uri and 0 <= artifact.index < len(run.artifacts):
        artifact = run.artifacts[artifact.index].location
    path = _unwrapped(artifact.uri)
    for _ in range(_MOST_BASES):
        artifact = run.original_uri_base_ids.get(artifact.uri_base_id, _Artifact())
        path = path and posixpath.join(_unwrapped(artifact.uri), path)
    whole = posixpath.normpath(posixpath.join(WORKSPACE, path))
    return whole.removeprefix(f"{WORKSPACE}/") if whole.startswith(f"{WORKSPACE}/") else ""


def _unwrapped(uri: str) -> str:
    try:
        return unquote(urlsplit(uri).path if uri.startswith("file:") else uri).replace("\\", "/")
    except ValueError:
        return ""
