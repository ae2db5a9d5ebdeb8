"""A change as forges show it: from the merge base, with renames, and three lines of context."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from overnight.text import storable
from overnight.workspace.git import git

MAX_FILE_BYTES = 2 * 1024 * 1024
"""Git is told to treat a larger file as binary, so that its text is never held in memory."""
MAX_BYTES = 64 * 1024 * 1024
MAX_LINES = 1_000_000
"""Of the whole patch. The files that come after count as binary too."""
_HEADER = re.compile(rb"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@(.*)")
_BLOBS = re.compile(rb"(?m)^index ([0-9a-f]+)\.\.([0-9a-f]+)")
_NOT_TEXT = ("120000", "160000")


class Row(NamedTuple):
    sign: str
    old: int | None
    new: int | None
    text: str


@dataclass(frozen=True)
class Hunk:
    heading: str
    rows: tuple[Row, ...]

    @cached_property
    def digest(self) -> str:
        """The same after a rebase or a rename, which leave the changed lines and their neighbours alone."""
        near = {index + step for index, row in enumerate(self.rows) if row.sign != " " for step in (-1, 0, 1)}
        changed = "\n".join(row.sign + row.text for index, row in enumerate(self.rows) if index in near)
        return hashlib.sha256(changed.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class FileDiff:
    path: str
    """On the head, unless it is deleted."""
    old_path: str
    status: str
    """Git's letter."""
    hunks: tuple[Hunk, ...]
    is_binary: bool = False
    is_regular: bool = True

    @property
    def is_deleted(self) -> bool:
        return self.status == "D"

    @property
    def rows(self) -> Iterator[Row]:
        return (row for hunk in self.hunks for row in hunk.rows)

    @cached_property
    def changed_lines(self) -> int:
        return sum(row.sign != " " for row in self.rows)

    @cached_property
    def characters(self) -> int:
        return sum(len(row.text) + 2 for row in self.rows)


async def read(folder: Path, base: str, head: str) -> list[FileDiff]:
    """Names come from git's raw listing and text from its patch, joined by blob, so no quoted name is ever parsed."""
    words = ("-c", f"core.bigFileThreshold={MAX_FILE_BYTES}", "diff-tree", "-r", "-M")
    fields = iter((await git(folder, *words, "-z", base, head)).split(b"\0")[:-1])
    patches = {}
    with tempfile.NamedTemporaryFile() as written:
        await git(folder, *words, "-p", "--full-index", f"--output={written.name}", base, head)
        whole, is_cut = _within_limits(written.read(min(os.fstat(written.fileno()).st_size, MAX_BYTES + 1)))
    for patch in whole:
        if blobs := _BLOBS.search(patch):
            patches[blobs[1].decode(), blobs[2].decode()] = patch
    files = []
    for entry in fields:
        old_mode, mode, old_blob, blob, status = entry.decode().lstrip(":").split()
        old_path = os.fsdecode(next(fields))
        path = os.fsdecode(next(fields)) if status[0] == "R" else old_path
        hunks = tuple(_hunks(patch := patches.get((old_blob, blob), b"")))
        is_beyond = is_cut and not patch and old_blob != blob
        is_binary = (not hunks and b"\nBinary files " in patch) or status == "T" or is_beyond
        is_regular = old_mode not in _NOT_TEXT and mode not in _NOT_TEXT
        files.append(FileDiff(path, old_path, status[0], hunks, is_binary, is_regular))
    return files


def _within_limits(start: bytes) -> tuple[list[bytes], bool]:
    """The patches of single files, and whether any is left out."""
    patches = start.split(b"\ndiff --git ")
    whole = patches[:-1] if len(start) > MAX_BYTES else patches
    fitting = sum(total <= MAX_LINES for total in accumulate(patch.count(b"\n") for patch in whole))
    return patches[:fitting], fitting < len(patches)


def lines_of(data: bytes) -> list[str]:
    """Numbered as git does: only a line feed ends a line."""
    return [_text(line) for line in data.removesuffix(b"\n").split(b"\n")] if data else []


def _text(line: bytes) -> str:
    return storable(line.removesuffix(b"\r").decode(errors="replace").removeprefix("\ufeff"))


def _hunks(patch: bytes) -> Iterator[Hunk]:
    for body in patch.split(b"\n@@ ")[1:]:
        first, *lines = body.split(b"\n")
        header = _HEADER.match(b"@@ " + first)
        assert header, "a line of content starts with a sign, so this is a hunk's header"
        old, new, rows = int(header[1]), int(header[2]), []
        for line in lines:
            if (sign := line[:1].decode(errors="replace")) in ("+", "-", " "):
                rows.append(Row(sign, None if sign == "+" else old, None if sign == "-" else new, _text(line[1:])))
                old, new = old + (sign != "+"), new + (sign != "-")
        yield Hunk(_text(header[3]).strip(), tuple(rows))
