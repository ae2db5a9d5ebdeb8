"""Each check passes what only adds, and fails what breaks."""

import copy
import json
from typing import Annotated, Literal

import pytest
import typer
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer
from temporalio.workflow import NondeterminismError

from overnight_workflows.schedule import ScheduleWorkflow
from tests.compatibility.breaks import api_breaks, differences, input_breaks
from tests.compatibility.release import RELEASES, Release

FIRST = Release(RELEASES / "0.1.0")
GONE = object()
KEYS, NEW_KEY, KEY = "paths|/v1/keys", "components|schemas|NewKey", "components|schemas|Key"
LIST = "paths|/v1/agents|get|parameters"


def changed(document, path, value):
    """A function is given what is there."""
    place = document = copy.deepcopy(document)
    *steps, last = path.split("|")
    for step in steps:
        place = place[step]
    if value is GONE:
        del place[last]
    else:
        place[last] = value(place[last]) if callable(value) else value
    return document


@pytest.fixture(scope="module")
def api():
    whole = FIRST.read("openapi.json.gz")
    return whole | {"paths": {path: whole["paths"][path] for path in ("/v1/keys", "/v1/agents", "/healthz")}}


@pytest.mark.parametrize(
    ("path", "value", "fault"),
    [
        (f"{KEYS}|get", GONE, "GET /v1/keys: is gone"),
        (f"{KEYS}|get|x-role", "member", "now needs the role member"),
        ("paths|/healthz|get|x-role", "viewer", "now needs the role viewer"),
        (f"{KEYS}|post|responses|201", GONE, "response.201: is gone"),
        (LIST, lambda all: [each for each in all if each["name"] != "prUrl"], "query prUrl: is gone"),
        (LIST, lambda all: [each | {"required": True} for each in all], "query prUrl: is newly required"),
        (f"{NEW_KEY}|properties|role", GONE, "role: is gone"),
        (f"{NEW_KEY}|required", ["name", "role"], "role: is newly required"),
        (f"{NEW_KEY}|properties|name|maxLength", 99, "name: maxLength is narrower"),
        (f"{NEW_KEY}|properties|name|pattern", "^a", "name: pattern is narrower"),
        (f"{NEW_KEY}|properties|name|enum", ["a"], "name: no longer takes any value"),
        (f"{NEW_KEY}|properties|expiresInDays|exclusiveMinimum", 1, "expiresInDays: minimum is narrower"),
        (f"{NEW_KEY}|properties|repositories|anyOf", lambda both: both[:1], "no longer takes null"),
        (f"{NEW_KEY}|properties|repositories", {"items": {"type": "integer"}}, "[]: its type no longer takes string"),
        ("components|schemas|Role|enum", ["admin", "member"], "role: no longer takes viewer"),
        (f"{KEY}|properties|owner", GONE, "items[].owner: is gone"),
        (f"{KEY}|required", [], "owner: may now be left out"),
        (f"{KEY}|properties|owner", {"anyOf": [{"type": "string"}, {"type": "null"}]}, "its type may now be null"),
        (f"{KEY}|properties|createdAt|format", GONE, "is no longer a date-time"),
        ("paths|/v1/new", {"get": {"responses": {}}}, None),
        ("paths|/v1/agents|post|x-role", "viewer", None),
        (LIST, lambda all: [*all, {"name": "new", "in": "query", "schema": {}}], None),
        (f"{NEW_KEY}|properties|new", {"type": "string"}, None),
        (f"{NEW_KEY}|required", [], None),
        (f"{NEW_KEY}|properties|expiresInDays", {"type": "number", "maximum": 1000}, None),
        ("components|schemas|Role|enum", lambda roles: [*roles, "guest"], None),
        (f"{KEY}|properties|new", {"type": "string"}, None),
    ],
)
def test_a_change_to_the_api(api, path, value, fault):
    faults = api_breaks(api, changed(api, path, value))

    assert any(fault in each for each in faults) if fault else faults == [], faults


@pytest.mark.parametrize(
    ("path", "value", "faults"),
    [
        ("overnight project start", GONE, ["overnight project start: is gone"]),
        ("overnight run|properties|--detach", GONE, ["overnight run.--detach: is gone"]),
        ("overnight run|properties|--check|maxItems", 1, ["overnight run.--check: maxItems is narrower"]),
        ("settings|properties|summarize_at", GONE, ["settings.summarize_at: is gone"]),
        ("settings|properties|max_steps|maximum", 10, ["settings.max_steps: maximum is narrower"]),
        ("coder's bash", GONE, ["coder's bash: is gone"]),
        ("coder's finish|required", ["summary", "title"], ["coder's finish.title: is newly required"]),
        ("settings|properties|new", {"type": "string"}, []),
        ("coder's new", {}, []),
    ],
)
def test_a_change_to_a_command_a_setting_or_a_tool(path, value, faults):
    recorded = FIRST.read("inputs.json")
    subject = {name: recorded[name] for name in recorded.keys() & {path.partition("|")[0]}}

    assert input_breaks(subject, changed(subject, path, value)) == faults


def test_flags_are_read_from_the_commands_themselves():
    from tests.compatibility.interfaces import commands

    def old(
        task: Annotated[str, typer.Argument()] = "",
        limit: Annotated[int, typer.Option("--limit", "-n", max=9)] = 1,
        mode: Literal["a", "b"] = "a",
        loud: bool = False,
    ): ...

    def new(
        renamed: str,
        limit: Annotated[int, typer.Option(max=8)] = 1,
        mode: Literal["a", "c"] = "a",
        loud: Annotated[str, typer.Option()] = "",
        added: str = "",
    ): ...

    def described(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        return commands(typer.main.get_command(app), "x")

    assert input_breaks(described(old), described(new)) == [
        "x.--limit: maximum is narrower",
        "x.--loud: its type no longer takes flag",
        "x.--mode: no longer takes b",
        "x.--no-loud: is gone",
        "x.-n: is gone",
        "x.argument 1: is newly required",
    ]


def test_an_answer_may_gain_a_field_and_nothing_else():
    recorded = {"items": [{"id": 1, "name": "a"}]}

    assert list(differences(recorded, {"items": [{"id": 1, "name": "a", "new": 2}]})) == []
    assert list(differences(recorded, {"items": [{"id": 2}]})) == [
        ".items[0].id: was 1, and is 2",
        ".items[0].name: is gone",
    ]
    assert len(list(differences(recorded, {"items": []}))) == 1


async def test_a_history_of_other_steps_does_not_replay():
    text = FIRST.read("histories.json.gz")["schedule: fire"].replace(json.dumps("fire"), json.dumps("renamed"))

    with pytest.raises(NondeterminismError):
        await Replayer(workflows=[ScheduleWorkflow]).replay_workflow(WorkflowHistory.from_json("other", text))
