"""Small real edits whose sketches need a model."""

import random
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

from benchmarks.apply.diffs import Change, changes, sketch
from overnight.agent.editing.merging import UnclearError, merge
from overnight.agent.editing.replacing import EditError
from overnight.agent.editing.sketches import Code, parse
from overnight.models.types import Request

COPIED = 0.9
PREFILLED_LINES = 4
SIZES = range(900, 1800)
"""Characters. Plain decoding on one core takes about half a minute for such a file."""


def cases(releases: Path) -> Iterator[tuple[Change, str]]:
    """One for each file, in a seeded order."""
    small = [each for each in changes(releases) if len(each.before.text) in SIZES]
    found = {each.path.name: next(each.alone()) for each in small if each.path.suffix in (".py", ".js", ".ts")}
    for change in random.Random(0).sample(list(found.values()), len(found)):
        file, text = Code.of(change.before.text), sketch(change, lambda: 1)
        with suppress(EditError):
            try:
                merge(file, parse(text, file))
            except UnclearError:
                yield change, text


def prefill(request: Request) -> str:
    """The fence and the file's first lines. Without them, a very small model writes something else altogether."""
    return "\n".join(request.draft.split("\n")[:PREFILLED_LINES]).rstrip()


def likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one.split(), other.split(), autojunk=False).ratio()


def copying_prompt(request: Request) -> str:
    """In ChatML. A model this small cannot follow a sketch, so it is shown only the file, and the reply is begun."""
    task = f"Copy this file exactly.\n{request.draft}"
    return f"<|im_start|>user\n{task}<|im_end|>\n<|im_start|>assistant\n{prefill(request)}"
