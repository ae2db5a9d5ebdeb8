"""Commands for projects."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from overnight.errors import InputError
from overnight.states import TaskState
from overnight.text import headline
from overnight_cli.commands.options import AsJson, Detach, Limit, Pr, Ref, Repo, Task, address_of, text_of
from overnight_cli.ids import MOST_SEARCHED, pick
from overnight_cli.terminal import say_items, waiting

if TYPE_CHECKING:
    from overnight_cli.client import Client, Json

project = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Give many agents one goal and one branch.")

Id = Annotated[str, typer.Argument(metavar="ID", help="The start of a project's id.")]
IdOrLatest = Annotated[str | None, typer.Argument(metavar="[ID]", help="The start of an id. Default: the latest.")]
Checks = Annotated[list[str] | None, typer.Option(metavar="CMD", help="It must pass at the end. Repeatable.")]
Models = Annotated[list[str] | None, typer.Option(help="In place of OVERNIGHT_MODEL. With several, each has a try.")]
Budget = Annotated[float | None, typer.Option("--budget", "--max-cost", metavar="USD", help="In all. Default: 100.")]
Tokens = Annotated[int | None, typer.Option(min=1, help="In all. Default: a billion.")]
Width = Annotated[int | None, typer.Option(min=1, help="How many agents work at once. Default: 4.")]


@project.command()
def start(
    goal: Annotated[str, typer.Argument(help="What to build, in plain words. `-` reads it from standard input.")],
    repo: Repo = ".",
    ref: Ref = None,
    check: Checks = None,
    budget: Budget = None,
    max_tokens: Tokens = None,
    width: Width = None,
    attempts: Annotated[int | None, typer.Option(min=1, help="At each task; the best lands.")] = None,
    model: Models = None,
    pr: Pr = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Plan a goal as tasks, and land them on one branch."""
    text = text_of(goal, "goal", 'overnight project start "Port the server to Python 3"')
    terms = {"width": width, "attempts": attempts, "maxCostUsd": budget, "maxTokens": max_tokens}
    _submit(_body(text, repo, ref, check, model, pr) | terms, detach=detach, as_json=as_json)


@project.command()
def best(
    task: Task,
    attempts: Annotated[int | None, typer.Option("--of", "-n", min=1, help="Default: one a model, or 3.")] = None,
    repo: Repo = ".",
    ref: Ref = None,
    check: Checks = None,
    budget: Budget = None,
    max_tokens: Tokens = None,
    model: Models = None,
    pr: Pr = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Make several attempts at one task, and publish the best."""
    text = text_of(task, "task", 'overnight project best "Fix the failing test" --of 3')
    size = attempts or (None if len(model or ()) > 1 else 3)
    terms = {"planned": False, "attempts": size, "maxCostUsd": budget, "maxTokens": max_tokens}
    _submit(_body(text, repo, ref, check, model, pr) | terms, detach=detach, as_json=as_json)


@project.command()
def ls(limit: Limit = 20, as_json: AsJson = False) -> None:
    """List the latest projects."""
    from overnight_cli import project_report
    from overnight_cli.client import connected

    with connected() as client:
        items = list(client.pages("/projects", limit))
    rows = [
        (
            project_report.short_id(each),
            each["state"],
            project_report.landed(each),
            project_report.spent(each),
            each["name"],
        )
        for each in items
    ]
    empty = "There are no projects yet. Start one with `overnight project start`."
    say_items(items, ("ID", "STATE", "LANDED", "SPENT", "NAME"), rows, empty, as_json=as_json)


@project.command()
def show(
    id: IdOrLatest = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until it ends or needs you.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say how a project stands."""
    from overnight_cli import project_report
    from overnight_cli.client import connected

    with connected(for_work=follow) as client:
        found = _find(client, id)
        project_report.show(client, project_report.until_it_rests(client, found) if follow else found, as_json=as_json)


@project.command()
def tasks(id: IdOrLatest = None, state: TaskState | None = None, as_json: AsJson = False) -> None:
    """List a project's tasks, in the plan's order."""
    from overnight_cli.client import connected

    with connected() as client:
        only = {"state": state.value} if state else {}
        items = list(client.pages(f"/projects/{_find(client, id)['id']}/tasks", sys.maxsize, **only))
    rows = [
        (
            each["key"],
            each["state"],
            headline(" ".join(each["after"]), 40),
            "".join(each["agents"][:1])[:11],
            each["title"],
        )
        for each in items
    ]
    say_items(items, ("TASK", "STATE", "AFTER", "AGENT", "TITLE"), rows, "There is no such task yet.", as_json=as_json)


@project.command()
def tell(id: Id, message: str, detach: Detach = False, as_json: AsJson = False) -> None:
    """Steer all of a project's agents, or answer its question. `-` reads standard input."""
    body = {"text": text_of(message, "message", 'overnight project tell ID "Keep the old API"')}
    _act(id, "messages", body, detach=detach, as_json=as_json)


@project.command()
def pause(id: Id, as_json: AsJson = False) -> None:
    """Pause all of a project's agents."""
    _act(id, "pause", None, detach=False, as_json=as_json)


@project.command()
def resume(
    id: Id,
    budget: Annotated[float | None, typer.Option("--budget", "--max-cost", metavar="USD", help="In all.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="In all.")] = None,
    width: Annotated[int | None, typer.Option(min=1)] = None,
    check: Annotated[list[str] | None, typer.Option(metavar="CMD", help="In place of the goal's. Repeatable.")] = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Trust the branch: take its set-up, checks and rules.")
    ] = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Go on with a paused project, or change a running one's terms."""
    terms = {"maxCostUsd": budget, "maxTokens": max_tokens, "width": width, "checks": check or None, "accept": accept}
    _act(id, "resume", terms, detach=detach, as_json=as_json)


@project.command()
def drop(id: Id, task: str, as_json: AsJson = False) -> None:
    """Give one task up. The planner is told."""
    _act(id, "drop", {"key": task}, detach=True, as_json=as_json)


@project.command()
def cancel(id: Id, as_json: AsJson = False) -> None:
    """End a project. What has landed stays on its branch."""
    _act(id, "cancel", None, detach=False, as_json=as_json)


def _body(
    goal: str, repo: str, ref: str | None, checks: list[str] | None, models: list[str] | None, pr: bool | None
) -> dict[str, Any]:
    place = {"repo": address_of(repo), "startingRef": ref, "autoCreatePR": "auto" if pr is None else pr}
    return {"goal": goal, "checks": checks or [], "models": models or [], **place}


def _submit(body: dict[str, Any], *, detach: bool, as_json: bool) -> None:
    from overnight_cli import project_report
    from overnight_cli.client import connected

    with connected(for_work=True) as client:

        def begin() -> "Json":
            with waiting() as show:
                show("Reading the repository")
                return client.once("/projects", body)

        project_report.start_and_follow(client, begin, detach=detach, as_json=as_json)


def _act(id: str, action: str, body: dict[str, Any] | None, *, detach: bool, as_json: bool) -> None:
    from overnight_cli import project_report
    from overnight_cli.client import connected

    with connected(for_work=True) as client:
        path = f"/projects/{_find(client, id)['id']}/{action}"
        if action in ("pause", "cancel"):
            stopped = project_report.until_it_rests(client, client.json("POST", path))
            project_report.show(client, stopped, as_json=as_json)
            return
        project_report.start_and_follow(client, lambda: client.once(path, body), detach=detach, as_json=as_json)


def _find(client: "Client", given: str | None) -> "Json":
    if given is not None:
        return pick(client.pages("/projects", MOST_SEARCHED), given, "project", "project ls")
    if not (latest := next(client.pages("/projects", 1), None)):
        raise InputError("project_not_found", "There are no projects yet.")
    return latest
