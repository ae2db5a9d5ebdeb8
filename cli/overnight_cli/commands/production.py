"""The processes of a production installation, and looking after its data."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from overnight.errors import InputError
from overnight.text import count
from overnight_cli.commands.options import AsJson, JsonLog
from overnight_cli.terminal import note, say_json

if TYPE_CHECKING:
    from overnight.runs.backup import Contents
    from overnight_cli.stack.production import Process

Host = Annotated[str, typer.Option(help="The address to listen on. `*`: all of them.")]
Port = Annotated[int, typer.Option(min=1, max=65534)]
MetricsPort = Annotated[int, typer.Option(min=0, max=65535, help="For /metrics, /healthz and /livez. 0: a free one.")]


def serve(port: Port = 8080, host: Host = "127.0.0.1", metrics_port: MetricsPort = 0, as_json: JsonLog = False) -> None:
    """Run one replica of the API."""
    import asyncio

    asyncio.run(_process("api", host, metrics_port, as_json).api(port))


def worker(
    trainer: Annotated[bool, typer.Option("--trainer", help="Train weights, and do nothing else.")] = False,
    host: Host = "127.0.0.1",
    metrics_port: MetricsPort = 0,
    as_json: JsonLog = False,
) -> None:
    """Run one worker."""
    import asyncio

    process = _process("trainer" if trainer else "worker", host, metrics_port, as_json)
    asyncio.run(process.trainer() if trainer else process.worker())


def proxy(port: Port = 3128, host: Host = "127.0.0.1", metrics_port: MetricsPort = 0, as_json: JsonLog = False) -> None:
    """Run one replica of the egress proxy for Kubernetes sandboxes. It also listens on the next port."""
    import asyncio

    asyncio.run(_process("proxy", host, metrics_port, as_json).proxy(port))


def migrate(
    wait: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for the database.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Bring the database up to date, and finish a rotation of OVERNIGHT_SECRET_KEY."""
    import asyncio

    from overnight import logs
    from overnight.settings import load
    from overnight_cli.stack import production
    from overnight_cli.stack.home import Home

    settings = load()
    logs.configure(settings)
    if not settings.database_url:
        Home(settings.home)
    moved = asyncio.run(production.migrate(settings, wait))
    note("The database is up to date." + (f" Moved to the new key: {count(moved, 'secret')}." if moved else ""))
    return say_json({"resealedSecrets": moved}) if as_json else None


def backup(
    file: Annotated[str, typer.Argument(help="The tar file to write. `-` is standard output.")], as_json: AsJson = False
) -> None:
    """Copy the records and blobs to one file, while runs go on. It does not hold the key that opens them."""
    import tempfile

    if file == "-":
        if as_json or sys.stdout.isatty():
            raise InputError("usage_error", "Standard output takes the backup. Send it to a file, without --json.")
        contents = _transfer(sys.stdout.buffer, restoring=False)
    else:
        # A backup that fails must not take the place of the last good one.
        try:
            with tempfile.TemporaryDirectory(dir=Path(file).absolute().parent) as scratch:
                with (draft := Path(scratch, "backup")).open("wb") as stream:
                    draft.chmod(0o600)
                    contents = _transfer(stream, restoring=False)
                draft.replace(file)
        except OSError as error:
            raise InputError("backup_unusable", f"Cannot write {file}: {error.strerror}. Choose another.") from None
    note(f"Backed up {count(contents.agents, 'agent')} and {count(contents.blobs, 'blob')}.")
    note("Keep OVERNIGHT_SECRET_KEY, or the home's `secret-key`, somewhere else: a restore needs it.")
    if contents.missing:
        note(f"The blob store lacks {count(contents.missing, 'snapshot')}; those runs go on from earlier ones.", "red")
    return say_json(vars(contents)) if as_json else None


def restore(
    file: Annotated[str, typer.Argument(help="A backup. `-` is standard input.")], as_json: AsJson = False
) -> None:
    """Fill an installation that has no agents from a backup. Its runs go on."""
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream:
            contents = _transfer(stream, restoring=True)
    except OSError as error:
        raise InputError("backup_unusable", f"Cannot restore {file}: {error.strerror}.") from None
    note(f"Restored {count(contents.agents, 'agent')} and {count(contents.blobs, 'blob')}.")
    return say_json(vars(contents)) if as_json else None


def _process(name: str, host: str, metrics_port: int, as_json: bool) -> "Process":
    from overnight.settings import load
    from overnight_cli.stack.production import Process

    return Process(name, load().model_copy(update={"log_format": "json"} if as_json else {}), host, metrics_port)


def _transfer(stream: BinaryIO, *, restoring: bool) -> "Contents":
    import asyncio

    from overnight.runs import backup
    from overnight.runs.platform import connected
    from overnight.settings import load
    from overnight_cli.stack.home import Home

    settings = load()
    if settings.url:
        raise InputError(
            "usage_error", "This works on the stores themselves. Run it where a worker runs, without OVERNIGHT_URL."
        )
    Home(settings.home)

    async def perform() -> "Contents":
        async with connected(settings, embedded=False) as platform:
            if not restoring and not await asyncio.to_thread(platform.database.is_migrated):
                raise InputError(
                    "not_migrated", "The database is empty, or older than this version. Run `overnight migrate`."
                )
            return await (backup.read if restoring else backup.write)(platform, stream)

    return asyncio.run(perform())
