"""Arguments that several commands take."""

import os
import re
from typing import Annotated, Any

import typer

from overnight.documents import read_file
from overnight.errors import InputError
from overnight.text import from_document, storable

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value; progress goes to standard error.")]
Detach = Annotated[bool, typer.Option("--detach", "-d", help="Return at once; the work goes on.")]
Limit = Annotated[int, typer.Option(min=1)]
Repo = Annotated[str, typer.Option(metavar="PATH|URL")]
AnyRepo = Annotated[str | None, typer.Option(metavar="PATH|URL", help="Default: all.")]
RepoOrPull = Annotated[str, typer.Option(metavar="PATH|URL", help="The repository, or a pull request's URL.")]
Task = Annotated[str, typer.Argument(help="What to do, in plain words. `-` reads it from standard input.")]
Ref = Annotated[str | None, typer.Option(help="Where to start. Default: HEAD, or a remote's default branch.")]
Pr = Annotated[bool | None, typer.Option(help="Open a pull request. Default: where there is a forge.")]
Model = Annotated[str | None, typer.Option(help="In place of OVERNIGHT_MODEL.")]
JsonLog = Annotated[bool, typer.Option("--json", help="Log in JSON.")]
RunId = Annotated[str, typer.Argument(metavar="ID", help="The start of a run's id, or of its agent's.")]
RunOrLatest = Annotated[str | None, typer.Argument(metavar="[ID]", help="The start of an id. Default: the latest run.")]
MaxSteps = Annotated[int | None, typer.Option(min=1, help="Pause after this many model replies.")]
MaxCost = Annotated[float | None, typer.Option(metavar="USD", help="Pause before spending more than this.")]
MaxTokens = Annotated[int | None, typer.Option(min=1, help="Pause before using more tokens than this.")]
MaxHours = Annotated[float | None, typer.Option(help="Pause after this many hours of work.")]
Images = Annotated[list[str] | None, typer.Option("--image", metavar="FILE|URL", help="Show it a picture. Up to 5.")]
Mcp = Annotated[str | None, typer.Option(metavar="FILE", help="Give it the tools of the servers in an mcp.json.")]

PULL = re.compile(r"https?://[^/]+/[^/]+/.+/pulls?/\d+(?:[/?#]|$)")
_MAX_IMAGE_BYTES = 15 * 1024 * 1024
_MAX_INPUT_BYTES = 8 * 1024 * 1024


def limits(steps: int | None, cost: float | None, tokens: int | None, hours: float | None) -> dict[str, float | None]:
    return {"maxSteps": steps, "maxCostUsd": cost, "maxTokens": tokens, "maxHours": hours}


def text_of(argument: str, noun: str, example: str) -> str:
    """An argument's words, or standard input's for `-`."""
    text = (
        from_document(read_file("-", _MAX_INPUT_BYTES, f"Shorten the {noun}."))
        if argument == "-"
        else storable(argument)
    )
    if not text.strip():
        raise InputError("validation_error", f"The {noun} is empty. Give it like this: {example}")
    return text


def address_of(repo: str) -> str:
    """The server has another working folder, so a path is made absolute here."""
    from overnight.workspace.location import is_remote

    if not repo.strip() or (is_remote(repo) and not os.path.isdir(repo)):
        return repo
    return os.path.abspath(os.path.expanduser(repo))


def only_in(repo: str | None) -> dict[str, str]:
    """A list's filter."""
    return {} if repo is None else {"repository": address_of(repo)}


def repository_of(repo: str, ref: str | None) -> dict[str, str | None]:
    return {"prUrl": repo} if PULL.match(repo) else {"url": address_of(repo), "startingRef": ref}


def prompt_of(text: str, images: list[str] | None) -> dict[str, Any]:
    import base64

    shown = [
        {"url": image} if "://" in image else {"data": base64.b64encode(read_file(image, _MAX_IMAGE_BYTES)).decode()}
        for image in images or ()
    ]
    return {"text": text} | ({"images": shown} if shown else {})


def servers_of(path: str | None) -> dict[str, Any]:
    if path is None:
        return {}
    from overnight.agent.mcp.servers import from_file

    servers = from_file(read_file(path, _MAX_INPUT_BYTES), os.environ)
    return {"mcpServers": [server.model_dump(exclude_unset=True) for server in servers]}
