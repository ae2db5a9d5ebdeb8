"""Which of a change a review reads, and in how many parts."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from pathspec import GitIgnoreSpec

from overnight import globs
from overnight.review.diff import FileDiff, Hunk
from overnight.review.types import Omission
from overnight.schema import Schema
from overnight.text import storable
from overnight.workspace.recipe import ReviewTerms

MAX_PARTS = 40
MAX_CHANGED_LINES = 10_000
"""In one file."""
_LINE_CHARACTERS = 1000
_GENERATED = (
    *("*.lock", "*.lockb", "*-lock.json", "*-lock.yaml", "npm-shrinkwrap.json", "go.sum", "*.snap", "*.map"),
    *("*.min.js", "*.min.css", "*_pb2.py", "*_pb2.pyi", "*_pb2_grpc.py", "*.pb.go", "*.pb.cc", "*.pb.h"),
    *("*.generated.*", "*_generated.*", "__generated__/", "node_modules/", "/vendor/", "/dist/"),
)
_STAMP = re.compile(r"^\W*(@generated\b|.{0,80}\b(auto-?)?generated\b.{0,120}\bdo not edit\b)", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"(-|!)?linguist-(?:generated|vendored)(=false)?\b")
_MOST_ATTRIBUTES = 10_000
_PROSE = re.compile(r"\.(md|rst|txt|adoc|csv|tsv|svg|po|json)$", re.IGNORECASE)
_STATUS = {"A": " (new)", "D": " (deleted; the numbers are those of the old file)"}


class Block(Schema):
    """A hunk, or as much of one as fits a part, as a model sees it."""

    path: str
    digest: str
    text: str


@dataclass(frozen=True)
class Scope:
    parts: list[list[Block]]
    omissions: list[Omission]
    withdrawn: list[str]
    """Files whose change was reviewed, and has since been taken back."""


def plan(
    files: Sequence[FileDiff], terms: ReviewTerms, attributes: str, seen: Mapping[str, str], characters: int
) -> Scope:
    """`seen`: what `marks` gave for the hunks that earlier reviews read. `attributes`: the base's .gitattributes."""
    generated, omissions, wanted = _generated(attributes), [], []
    for file in files:
        if omission := _omission(file, terms, generated):
            omissions.append(omission)
        else:
            wanted.append(file)
    now = marks(files)
    # What remains of a change may have depended on the rest.
    shrunk = {path for mark, path in seen.items() if mark not in now}
    fresh = {path for mark, path in now.items() if mark not in seen}
    # Should the budget run out, it is better spent on code than on data, and on many small files than on a long one.
    wanted.sort(key=lambda file: (file.characters > characters, _PROSE.search(file.path) is not None))
    labels = _labels(files)
    blocks = [
        block
        for file in wanted
        for hunk, mark in zip(file.hunks, labels[file.path], strict=True)
        if mark not in seen or storable(file.path) in shrunk - fresh
        for block in _blocks(file, hunk, mark, characters)
    ]
    if not seen:
        blocks += [Block(path=storable(file.path), digest="", text=_title(file)) for file in wanted if not file.hunks]
    parts = _pack(blocks, characters)
    withdrawn = sorted(shrunk - set(now.values())) if wanted else []
    return Scope(parts[:MAX_PARTS], omissions + not_reached(parts[MAX_PARTS:]), withdrawn)


def marks(files: Sequence[FileDiff], without: Collection[str] = ()) -> dict[str, str]:
    """A name for each hunk that survives a rebase and a rename, with its file."""
    pairs = [(mark, storable(path)) for path, own in _labels(files).items() for mark in own]
    unread = {mark for mark, path in pairs if path in without}
    return {mark: path for mark, path in pairs if mark not in unread}


def not_reached(parts: Sequence[Sequence[Block]]) -> list[Omission]:
    paths = dict.fromkeys(block.path for part in parts for block in part)
    return [Omission(path=path, reason="not_reached") for path in paths]


def is_wanted(path: str, terms: ReviewTerms) -> bool:
    return (not terms.paths or globs.matcher(terms.paths).match_file(path)) and not (
        terms.ignore and globs.matcher(terms.ignore).match_file(path)
    )


def _labels(files: Sequence[FileDiff]) -> dict[str, list[str]]:
    """The same edit in one more place is new, so equal hunks are counted."""
    counts = Counter(hunk.digest for file in files for hunk in file.hunks)
    return {file.path: [f"{hunk.digest}/{counts[hunk.digest]}" for hunk in file.hunks] for file in files}


def _generated(attributes: str) -> GitIgnoreSpec:
    stated = []
    for pattern, *words in filter(None, map(str.split, attributes.split("\n")[:_MOST_ATTRIBUTES])):
        for found in list(filter(None, map(_ATTRIBUTE.match, words)))[-1:]:
            stated += [] if pattern.startswith("#") else [("!" if found[1] or found[2] else "") + pattern]
    return globs.matcher([*_GENERATED, *stated])


def _omission(file: FileDiff, terms: ReviewTerms, generated: GitIgnoreSpec) -> Omission | None:
    path = storable(file.path)
    # A stamp that a change adds to a file which people wrote would hide that change.
    top = (row for row in islice(file.rows, 5) if (row.old or row.new or 0) <= 5)
    is_stamped = any(_STAMP.match(row.text[:300]) for row in top if row.sign != "+" or file.status == "A")
    if not is_wanted(path, terms):
        return Omission(path=path, reason="ignored")
    if is_stamped or generated.match_file(path):
        return Omission(path=path, reason="generated")
    if file.is_binary:
        return Omission(path=path, reason="binary")
    return Omission(path=path, reason="too_large") if file.changed_lines > MAX_CHANGED_LINES else None


def _title(file: FileDiff) -> str:
    renamed = f" (renamed from {file.old_path})" if file.status == "R" else ""
    return storable(f"=== {file.path}{_STATUS.get(file.status, renamed)}")


def _blocks(file: FileDiff, hunk: Hunk, mark: str, characters: int) -> Iterator[Block]:
    """Each line has its number in the margin: models cannot count from a hunk's header."""
    title = f"{_title(file)}  {hunk.heading}".rstrip()
    lines, size = [title], 0
    for row in hunk.rows:
        cut = " [… line cut]" if len(row.text) > _LINE_CHARACTERS else ""
        line = f"{(row.old if file.is_deleted else row.new) or '':>5} {row.sign}{row.text[:_LINE_CHARACTERS]}{cut}"
        line = line.replace("</diff>", "<\\/diff>")
        if size and size + len(line) > characters:
            yield Block(path=storable(file.path), digest=mark, text="\n".join(lines))
            lines, size = [title], 0
        lines.append(line)
        size += len(line) + 1
    yield Block(path=storable(file.path), digest=mark, text="\n".join(lines))


def _pack(blocks: Sequence[Block], characters: int) -> list[list[Block]]:
    parts: list[list[Block]] = []
    room = 0
    for block in blocks:
        if not parts or len(block.text) > room:
            parts.append([])
            room = characters
        parts[-1].append(block)
        room -= len(block.text) + 2
    return parts
