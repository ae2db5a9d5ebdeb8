"""Searching a folder's code. These need no server."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from overnight.errors import InputError
from overnight.text import count, printable
from overnight_cli.commands.options import AsJson, text_of
from overnight_cli.terminal import note, progress_bar, say, say_json

if TYPE_CHECKING:
    from overnight.index.hits import Hit

Folder = Annotated[str, typer.Option("--repo", metavar="PATH", help="A git repository, or a folder in one.")]

_SHOWN_LINES = 6
_QUIET_SECONDS = 0.5


def search(
    query: Annotated[str, typer.Argument(help="A name, a question or a whole issue. `-` reads standard input.")],
    repo: Folder = ".",
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many results, up to 200.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Find code by words and by meaning, uncommitted edits included."""
    import asyncio

    text = text_of(query, "query", 'overnight search "where are retries scheduled"')
    _use_one_thread()
    from overnight.index import folders
    from overnight.index.hits import excerpt
    from overnight.settings import load

    with _progress(_QUIET_SECONDS) as progress:
        found = asyncio.run(folders.search(load(), _path(repo), text, limit, with_text=not as_json, progress=progress))
    notes = found.notes + ["`overnight index` makes what is missing."] * found.is_behind
    for each in notes:
        # Loading the terminal's library would be a fifth of the command.
        print(printable(each), file=sys.stderr)
    if as_json:
        return say_json({"results": list(map(_as_json, found.hits)), "notes": notes})
    for hit in found.hits:
        say(hit.place, "bold cyan")
        say(f"{excerpt(hit, text, _SHOWN_LINES)}\n")
    return None if found.hits else note("Nothing matches. Try other words, or a name from the code.")


def index(
    repo: Folder = ".",
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Throw the index away first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Build or update a repository's search index, embeddings included."""
    import asyncio

    _use_one_thread()
    from overnight.index import folders
    from overnight.settings import load

    began = time.monotonic()
    with _progress() as progress:
        done = asyncio.run(folders.update(load(), _path(repo), rebuild=rebuild, progress=progress))
    notes = [failure.message for failure in done.failures]
    notes += [] if done.embedder else ["There are no embeddings, so search goes by words only."]
    for each in notes:
        note(each, "yellow")
    seconds = time.monotonic() - began
    if as_json:
        figures = {"files": done.files, "chunks": done.chunks, "filesRead": done.files_read}
        figures |= {"chunksEmbedded": done.chunks_embedded}
        return say_json(figures | {"embedder": done.embedder, "seconds": round(seconds, 3), "notes": notes})
    work = f"Read {count(done.files_read, 'file')} and embedded {count(done.chunks_embedded, 'chunk')}"
    return say(f"{count(done.files, 'file')} in {count(done.chunks, 'chunk')}. {work} in {seconds:.1f} s.")


def _use_one_thread() -> None:
    """NumPy's threads would spin on every core for products that take a millisecond."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _path(repo: str) -> Path:
    if "://" in repo:
        raise InputError("usage_error", "--repo takes a folder, not an address. Clone it, or search in the dashboard.")
    return Path(os.path.abspath(os.path.expanduser(repo)))


def _as_json(hit: "Hit") -> dict[str, object]:
    return {"path": hit.path, "startLine": hit.start_line, "endLine": hit.end_line, "score": hit.score}


@contextmanager
def _progress(quiet_seconds: float = 0) -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal; elsewhere, each stage once. Work that is over within `quiet_seconds` shows nothing."""
    began, shown = time.monotonic(), ""
    advance: Callable[[int], None] = lambda _: None  # noqa: E731
    with ExitStack() as bar:

        def show(stage: str, done: int, total: int) -> None:
            nonlocal shown, advance
            if stage != shown and (not total or time.monotonic() - began >= quiet_seconds):
                shown = stage
                bar.close()
                if sys.stderr.isatty():
                    advance = bar.enter_context(progress_bar(stage, total))
                else:
                    print(f"{printable(stage)}…", file=sys.stderr)
            advance(done)

        yield show
