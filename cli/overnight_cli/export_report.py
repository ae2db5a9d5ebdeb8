"""The dry run of triage on exported issues."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path

from overnight.errors import InputError
from overnight.text import count, headline, printable
from overnight_cli.terminal import note, progress_bar, say, say_json

_WORTH_SHOWING = 0.4
_MOST_SHOWN = 3


def show(path: str, limit: int, day_first: bool | None, *, as_json: bool) -> None:
    # NumPy's threads would spin on every core for products that take microseconds.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from overnight.index.encoders.choice import encoders_for
    from overnight.settings import load
    from overnight.triage import dry_run, exports

    export = exports.read(_read(path, exports.MAX_BYTES + 1), day_first=day_first)
    bar = progress_bar("Comparing", len(export.issues)) if sys.stderr.isatty() else nullcontext(lambda _: None)
    with bar as advance:
        ranking = dry_run.rank(export, encoders_for(load()), limit, progress=advance)
    for each in ranking.notes:
        print(printable(each), file=sys.stderr)
    found = [(issue, ranking.similar[issue.id]) for issue in export.issues]
    if as_json:
        issues = [
            {"id": issue.id, "title": issue.title}
            | {"similar": [other.id for other, _ in matches], "likeness": [likeness for _, likeness in matches]}
            for issue, matches in found
        ]
        return say_json({"issues": issues, "embedder": ranking.embedder, "notes": ranking.notes})
    close = [(issue, [each for each in matches if each[1] >= _WORTH_SHOWING]) for issue, matches in found]
    close = [(issue, matches) for issue, matches in close if matches]
    for issue, matches in close:
        say(f"{issue.id}  {headline(issue.title, 100)}", "bold")
        say("\n".join(f"  {like:4.0%}  {old.id}  {headline(old.title, 100)}" for old, like in matches[:_MOST_SHOWN]))
    total = f"Of {count(len(found), 'issue')}, {len(close):,} may repeat an earlier one"
    return note(f"{total}. Nothing was changed. --json has every issue's candidates.")


def _read(path: str, most: int) -> bytes:
    if path == "-":
        return sys.stdin.buffer.read(most)
    try:
        with Path(os.path.expanduser(path)).open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise InputError("usage_error", f"Cannot read {path}: {error.strerror}. Check the path.") from None
