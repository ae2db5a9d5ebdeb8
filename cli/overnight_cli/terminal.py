"""Output. Results go to standard output and progress to standard error; neither is ever read as markup."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from overnight.text import printable

if TYPE_CHECKING:
    from rich.console import Console


@cache
def _console(stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(text: str = "", style: str | None = None, end: str = "\n") -> None:
    _console(False).print(printable(text), style=style, end=end)


def note(text: str = "", style: str | None = None, end: str = "\n") -> None:
    _console(True).print(printable(text), style=style, end=end)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)


def say_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in (heading, *rows))
    # Importing the console would be a sixth of a short command.
    print(printable("\n".join(lines)), flush=True)


def say_items(
    items: Sequence[object], heading: Sequence[str], rows: Sequence[Sequence[str]], empty: str, *, as_json: bool
) -> None:
    if as_json:
        return say_json({"items": items})
    return say_table(heading, rows) if rows else note(empty)


def say_bytes(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


@contextmanager
def waiting() -> Iterator[Callable[[str], None]]:
    """A spinner with the latest message on a terminal; elsewhere, each message once."""
    shown = ""
    with ExitStack() as spinner:

        def show(message: str) -> None:
            nonlocal shown
            if message != shown:
                shown = message
                spinner.close()
                if sys.stderr.isatty():
                    spinner.enter_context(_console(True).status(message))
                else:
                    note(f"{message}…")

        yield show


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Without a total it only pulses."""
    from rich import progress

    columns = [progress.TextColumn("{task.description}", markup=False), progress.BarColumn()]
    columns += [progress.MofNCompleteColumn(), progress.TimeRemainingColumn()] if total else []
    with progress.Progress(*columns, console=_console(True), transient=True) as bar:
        task = bar.add_task(printable(title), total=total or None)
        yield lambda done: bar.update(task, completed=done)
