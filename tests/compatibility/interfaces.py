"""What programs are written against, as this version has it. All but the OpenAPI file are JSON schemas by name."""

import asyncio
from typing import get_args
from unittest.mock import MagicMock

import typer

from overnight.agent.coder.role import CODER
from overnight.agent.judge.role import JUDGE
from overnight.agent.planner.role import PLANNER
from overnight.agent.referee.role import REFEREE
from overnight.agent.reproducer.role import reproducer
from overnight.agent.reviewer.role import reviewer
from overnight.agent.scout.role import scout
from overnight.agent.triager.role import triager
from overnight.settings import Connections, Settings
from overnight.workspace.recipe import ReviewTerms, TriageTerms
from overnight.workspace.sweep_config import SweepConfig

_FOR_READERS = ("title", "description", "default")
_TYPES = {int: "integer", float: "number"}


def openapi():
    from overnight_api.app import create_app

    # Only requests use the platform.
    return create_app(MagicMock(), lambda: False).openapi()


def inputs():
    from overnight_cli.main import app

    return commands(typer.main.get_command(app), "overnight") | _settings() | _tools()


def commands(command, name):
    schema, places = {"properties": {}, "required": []}, 0
    for parameter in command.params:
        is_argument = parameter.param_type_name == "argument"
        places += is_argument
        words = [f"argument {places}"] if is_argument else [*parameter.opts, *parameter.secondary_opts]
        schema["properties"] |= dict.fromkeys(words, _value(parameter))
        schema["required"] += words * parameter.required
    found = {name: schema}
    if hasattr(command, "list_commands"):
        schema["required"] += ["a command"] * (not command.invoke_without_command)
        context = typer.Context(command)
        for word in command.list_commands(context):
            found |= commands(command.get_command(context, word), f"{name} {word}")
    return found


def _value(parameter):
    if getattr(parameter, "is_flag", False):
        return {"type": "flag"}
    described = parameter.type_descriptor
    kind = get_args(described.annotation)[0] if described.is_list else described.annotation
    schema = {"type": _TYPES.get(kind, "string")}
    if described.choices:
        schema["enum"] = [getattr(each, "value", each) for each in described.choices]
    limits = {"minimum": parameter.min, "maximum": parameter.max}
    schema |= {name: limit for name, limit in limits.items() if limit is not None}
    return schema if parameter.multiple or parameter.nargs < 0 else schema | {"maxItems": parameter.nargs}


def _settings():
    models = {
        "settings": Settings,
        "variables without a prefix": Connections,
        "[review]": ReviewTerms,
        "[triage]": TriageTerms,
        "[sweeps]": SweepConfig,
    }
    return {name: _bare(model.model_json_schema(by_alias=False)) for name, model in models.items()}


def _tools():
    from overnight_cli.editors.server import build

    # A role's tools are only described here, so nothing stands behind them.
    roles = {"coder": CODER, "judge": JUDGE, "planner": PLANNER, "referee": REFEREE, "triager": triager(None, "")}
    roles |= {make.__name__: make(None) for make in (reproducer, reviewer, scout)}
    tools = {f"{name}'s {tool.name}": tool.spec().parameters for name, role in roles.items() for tool in role.tools}
    served = asyncio.run(build(MagicMock(), ".").list_tools())
    tools |= {f"MCP's {tool.name}": tool.input_schema for tool in served}
    return {name: _bare(schema) for name, schema in tools.items()}


def _bare(schema):
    if not isinstance(schema, dict):
        return list(map(_bare, schema)) if isinstance(schema, list) else schema
    return {
        key: {name: _bare(each) for name, each in value.items()} if key in ("properties", "$defs") else _bare(value)
        for key, value in schema.items()
        if key not in _FOR_READERS
    }
