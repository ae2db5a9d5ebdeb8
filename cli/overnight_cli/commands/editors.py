"""The command that editors start."""

from typing import Annotated

import typer

from overnight_cli.commands.options import JsonLog


def mcp(
    repo: Annotated[str, typer.Option(metavar="PATH|URL", help="The repository, where a call names none.")] = ".",
    as_json: JsonLog = False,
) -> None:
    """Serve search and agents to an editor, in MCP over standard input and output."""
    from overnight import logs
    from overnight.settings import load
    from overnight_cli.editors.server import build

    settings = load()
    logs.configure(settings.model_copy(update={"log_format": "json"}) if as_json else settings)
    build(settings, repo).run()
