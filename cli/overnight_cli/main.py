"""The entry point: the list of commands, and how errors become exit statuses."""

import atexit
import gc
import os
import sys
from typing import Annotated, NoReturn

import typer

from overnight import __version__
from overnight.errors import InputError, OvernightError
from overnight_cli.commands import (
    editors,
    evaluate,
    forges,
    learn,
    memory,
    operate,
    production,
    projects,
    repository,
    review,
    search,
    shelve,
    start,
    sweeps,
    talk,
    team,
    triage,
    watch,
)
from overnight_cli.terminal import note, say, say_json

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (
    *(start.run, start.demo),
    *(review.review, review.reviews, review.findings, review.fix, review.dismiss),
    triage.triage,
    *(watch.ls, watch.show, watch.logs, watch.patch, watch.artifacts),
    *(watch.pause, start.resume, watch.cancel, start.publish),
    *(talk.tell, talk.approve, shelve.archive, shelve.delete),
    *(team.login, team.members, team.keys, team.budget, team.pause_all, team.audit, team.insights),
    *(forges.github_app, forges.repos, forges.deliveries),
    editors.mcp,
    *(memory.checkpoints, memory.correct, memory.fork, memory.context),
    *(search.search, search.index),
    *(repository.init, operate.up, operate.doctor, operate.allow),
    *(production.serve, production.worker, production.proxy, production.migrate, production.backup, production.restore),
):
    app.command()(command)
app.add_typer(repository.secret, name="secret")
app.add_typer(triage.inbox, name="inbox")
app.add_typer(evaluate.evaluate, name="eval")
app.add_typer(sweeps.sweep, name="sweep")
app.add_typer(projects.project, name="project")
app.add_typer(learn.learn, name="learn")
app.add_typer(forges.notify, name="notify")


def _print_version(asked: bool) -> None:
    if asked:
        say(f"overnight {__version__}")
        raise typer.Exit


@app.callback()
def overnight(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Coding agents that come back with a pull request and proof that it works."""


def main() -> NoReturn:
    # Imports make many objects and little garbage. Looking for it, then and at exit, takes a fifth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # To find its plugins, which we do not use, pydantic reads every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        status = app(prog_name="overnight", standalone_mode=False)
    except typer.TyperException as error:
        command = context.command_path if (context := getattr(error, "ctx", None)) else "overnight"
        _fail(InputError("usage_error", f"{error.format_message()} See `{command} --help`."))
    except OvernightError as error:
        _fail(error)
    sys.exit(status)


def _fail(error: OvernightError) -> NoReturn:
    note(f"overnight: {error.message}", "red")
    if "--json" in sys.argv:
        say_json({"error": {"code": error.code, "message": error.message}})
    sys.exit(2 if isinstance(error, InputError) else 3)
