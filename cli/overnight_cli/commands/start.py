"""Commands that set a run going."""

from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from overnight_cli.commands.options import (
    AsJson,
    Detach,
    Images,
    MaxCost,
    MaxHours,
    MaxSteps,
    MaxTokens,
    Mcp,
    Model,
    Pr,
    Ref,
    RepoOrPull,
    RunId,
    Task,
    limits,
    prompt_of,
    repository_of,
    servers_of,
    text_of,
)

if TYPE_CHECKING:
    from overnight.settings import Settings


def run(
    task: Task,
    repo: RepoOrPull = ".",
    ref: Ref = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="CMD", help="A command that must pass. Repeatable.")
    ] = None,
    model: Model = None,
    pr: Pr = None,
    same_branch: Annotated[bool, typer.Option("--same-branch", help="Push to the branch that it starts from.")] = False,
    image: Images = None,
    mcp: Mcp = None,
    plan: Annotated[bool, typer.Option("--plan", help="Change nothing until you approve a plan.")] = False,
    background: Annotated[bool, typer.Option("--background", help="Let other runs go first.")] = False,
    max_steps: MaxSteps = None,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_hours: MaxHours = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Work a task to a verified branch or pull request."""
    from overnight.settings import load

    text = text_of(task, "task", 'overnight run "Fix the failing test"')
    settings = load()
    body = {
        **servers_of(mcp),
        "prompt": prompt_of(text, image),
        "repos": [repository_of(repo, ref)],
        "workOnCurrentBranch": same_branch,
        "checks": check or [],
        "model": {"id": model} if model else None,
        "mode": "plan" if plan else "agent",
        "priority": "background" if background else "interactive",
        "autoCreatePR": "auto" if pr is None else pr,
        "limits": limits(max_steps, max_cost, max_tokens, max_hours),
    }
    _submit(settings, body, detach=detach, as_json=as_json)


def demo(as_json: AsJson = False) -> None:
    """Fix a bug in a bundled sample, with recorded model replies. Needs no key."""
    from overnight.settings import load
    from overnight_cli import sample_repo
    from overnight_cli.stack.home import Home
    from overnight_cli.terminal import note

    # The sample is on this machine, so the demo always uses this machine's stack.
    settings = load().model_copy(update={"url": None})
    repo = sample_repo.create(Home(settings.home).folder / "demo")
    note("The model's replies in this demo are recorded. The sandbox, the tests and the verdict are real.", "bold")
    note(f"Task: {sample_repo.TASK}\n")
    body = {"prompt": {"text": sample_repo.TASK}, "repos": [{"url": str(repo)}], "model": {"id": "recorded:demo"}}
    _submit(settings, body, detach=False, as_json=as_json)


def resume(
    run_id: RunId,
    model: Annotated[str | None, typer.Option(help="Go on with another model.")] = None,
    max_steps: MaxSteps = None,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_hours: MaxHours = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Go on with a paused run. Caps count from the run's start."""
    body = {"limits": limits(max_steps, max_cost, max_tokens, max_hours), "model": {"id": model} if model else None}
    act(run_id, "resume", body, detach=detach, as_json=as_json)


def publish(run_id: RunId, as_json: AsJson = False) -> None:
    """Publish a finished run again, as after a refused push."""
    act(run_id, "publish", None, detach=False, as_json=as_json)


def _submit(settings: "Settings", body: dict[str, Any], *, detach: bool, as_json: bool) -> NoReturn:
    from overnight_cli.client import Json, connected
    from overnight_cli.following import start_and_follow
    from overnight_cli.terminal import waiting

    with connected(for_work=True, settings=settings) as client:

        def start() -> tuple[Json, None]:
            with waiting() as show:
                show("Reading the repository")
                return client.once("/agents", body)["run"], None

        start_and_follow(client, start, detach=detach, as_json=as_json)


def act(run_id: str, action: str, body: dict[str, Any] | None, *, detach: bool, as_json: bool) -> NoReturn:
    from overnight_cli.client import Json, connected, path_of
    from overnight_cli.following import start_and_follow

    with connected(for_work=True) as client:
        found = client.find_run(run_id)

        def start() -> tuple[Json, str]:
            client.json("POST", f"{path_of(found)}/{action}", body)
            return found, found["lastEventId"]

        start_and_follow(client, start, detach=detach, as_json=as_json)
