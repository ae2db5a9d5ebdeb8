"""Commands that prepare a repository for agents."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from overnight.documents import read_file
from overnight.errors import InputError
from overnight.text import from_document, headline
from overnight_cli.commands.options import AsJson, address_of
from overnight_cli.terminal import note, say, say_json, say_table, waiting

if TYPE_CHECKING:
    from overnight.workspace.rehearsal import Rehearsal

Repo = Annotated[str, typer.Option(metavar="PATH|URL", help="The repository, as runs name it.")]
Name = Annotated[str, typer.Argument(help="The variable's name.")]

_MAX_INPUT_BYTES = 1024 * 1024

secret = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Give a repository's commands secret variables.")


def init(
    repo: Annotated[Path, typer.Option(help="A repository on this machine.")] = Path(),
    force: Annotated[bool, typer.Option("--force", help="Detect again, and replace the file.")] = False,
    as_json: AsJson = False,
) -> None:
    """Detect the set-up and checks, try them in a sandbox, and write .overnight.toml. If that exists, try it."""
    import asyncio

    from overnight.workspace.config import FILE_NAME
    from overnight.workspace.drafting import as_toml
    from overnight.workspace.origin import repository_root

    path = asyncio.run(repository_root(repo.expanduser())) / FILE_NAME
    try:
        existing = read_file(path, _MAX_INPUT_BYTES) if path.exists() and not force else None
        rehearsal = asyncio.run(_rehearse(path.parent, existing))
        if existing is None:
            path.unlink(missing_ok=True)
            path.write_text(as_toml(rehearsal.recipe), encoding="utf-8")
    except OSError as error:
        raise InputError("invalid_repository_config", f"Cannot use {error.filename}: {error.strerror}.") from None
    for notice in rehearsal.recipe.notices:
        note(notice, "yellow")
    for attempt in rehearsal.attempts:
        note(
            f"{'✓' if attempt.ok else '✗'} {headline(attempt.name, 100)}\n{attempt.output}".strip(),
            None if attempt.ok else "red",
        )
    if not rehearsal.recipe.checks:
        note("No check was found, so changes will be `unchecked`. Add your test command to `checks`.", "yellow")
    advice = "Commit it: runs read the committed file." if rehearsal.ok else "Edit it, and run `overnight init` again."
    note(f"{'Wrote' if existing is None else 'Tried'} {path}. {advice}")
    if as_json:
        attempts = list(map(vars, rehearsal.attempts))
        say_json({"path": str(path), "written": existing is None, "ok": rehearsal.ok, "attempts": attempts})
    raise SystemExit(0 if rehearsal.ok else 1)


async def _rehearse(root: Path, config: bytes | None) -> "Rehearsal":
    from overnight.settings import load
    from overnight.workspace.rehearsal import rehearse
    from overnight_cli.stack.scratch import scratch_sandboxes

    with waiting() as show:

        async def on_progress(text: str) -> None:
            show(text)

        async with scratch_sandboxes(load()) as (sandboxes, settings):
            return await rehearse(root, config, sandboxes, settings, on_progress)


@secret.command("set")
def set_secret(
    name: Name,
    repo: Repo = ".",
    setup_only: Annotated[bool, typer.Option("--setup-only", help="The agent and the checks never get it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Store a secret. It is asked for, or read from standard input, so that it stays out of your shell's history."""
    import getpass

    from overnight_cli.client import connected

    if "=" in name:
        raise InputError("usage_error", "Give only the name. The value is asked for, or read from standard input.")
    value = (
        getpass.getpass(f"{name}: ")
        if sys.stdin.isatty()
        else from_document(read_file("-", _MAX_INPUT_BYTES, "Give only the value."))
    )
    # `echo` adds a line end to a token. A key file needs its own.
    value = value if "\n" in value.strip() else value.strip("\n")
    with connected() as client:
        body = {"value": value, "setupOnly": setup_only}
        stored = client.json("PUT", f"/secrets/{quote(name, safe='')}", body, params={"repo": address_of(repo)})
    return say_json(stored) if as_json else say(f"Stored {name} for {stored['repository']}.")


@secret.command("ls")
def list_secrets(repo: Annotated[str | None, typer.Option(metavar="PATH|URL")] = None, as_json: AsJson = False) -> None:
    """List secrets' names."""
    from overnight_cli.client import connected

    with connected() as client:
        listed = client.json("GET", "/secrets", params={"repo": address_of(repo)} if repo else {})
    if as_json:
        return say_json(listed)
    rows = [
        (each["repository"], each["name"], "set-up" if each["setupOnly"] else "all commands", each["updatedAt"][:10])
        for each in listed["items"]
    ]
    return say_table(("REPOSITORY", "NAME", "FOR", "SET"), rows) if rows else note("There are no secrets.")


@secret.command("rm")
def remove_secret(name: Name, repo: Repo = ".", as_json: AsJson = False) -> None:
    """Remove a secret."""
    from overnight_cli.client import connected

    with connected() as client:
        removed = client.json("DELETE", f"/secrets/{quote(name, safe='')}", params={"repo": address_of(repo)})
    return say_json(removed) if as_json else say(f"Removed {name} from {removed['repository']}.")
