"""The files to search, each with git's id of its content. Git's trees and index say what changed without a read."""

import asyncio
import hashlib
import os
import re
import stat
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from overnight.index.contents import MAX_FILE_BYTES, searchable
from overnight.index.paths import is_wanted
from overnight.text import from_document
from overnight.workspace.git import git

IGNORE_FILE = ".overnightignore"
_MAX_RULES = 1000
_REGULAR = "100"
_HEADING = re.compile(rb"([0-9a-f]+) blob (\d{1,12})")
# A repository's configuration could name a program to run.
_QUIET = ("--no-optional-locks", "-c", "core.fsmonitor=false")

_commits: deque[tuple[str, "Tree"]] = deque(maxlen=8)


@dataclass(frozen=True)
class Tree:
    folder: Path
    """Where git has the contents."""
    files: Mapping[str, str]
    loose: Mapping[str, bytes | Path] = field(default_factory=dict)
    """By id, the contents that git does not have there."""
    is_checked_out: bool = False
    prefix: str = ""
    """The way from the repository's top to the folder."""
    top_rules: bytes = b""

    async def wanted(self) -> dict[str, str]:
        id = self.files.get(IGNORE_FILE)
        own = (await self.read([id])).get(id, b"") if id else b""

        def choose() -> dict[str, str]:
            files = {path: id for path, id in self.files.items() if is_wanted(self.prefix + path)}
            ignored = _matching(own, files) | {
                path.removeprefix(self.prefix)
                for path in _matching(self.top_rules, (self.prefix + each for each in files))
            }
            return {path: id for path, id in files.items() if path not in ignored}

        return await asyncio.to_thread(choose)

    def ruled_by(self, other: "Tree") -> "Tree":
        """With another tree's rules for what stays out, since an agent or a fork must not choose those."""
        if self.files.get(IGNORE_FILE) == (id := other.files.get(IGNORE_FILE)):
            return self
        files = {path: each for path, each in self.files.items() if path != IGNORE_FILE}
        return replace(self, files=files | ({IGNORE_FILE: id} if id else {}))

    async def sizes(self, ids: Collection[str]) -> dict[str, int]:
        """Of those that can be read."""
        sizes = {id: len(each) if isinstance(each, bytes) else _size(each) for id, each in self._loose(ids).items()}
        for line in (await self._ask("--batch-check", [id for id in ids if id not in sizes])).splitlines():
            if len(words := line.split()) == 3:
                sizes[words[0].decode()] = int(words[2])
        return sizes

    async def read(self, ids: Collection[str]) -> dict[str, bytes]:
        """Without what has changed on disk since it was listed, which must not be stored under its old id."""
        found = {}
        for id, each in self._loose(ids).items():
            data = each if isinstance(each, bytes) else _read(each)
            if data is not None and (data is each or id_of(data, len(id)) == id):
                found[id] = data
        return found | unbatched(await self._ask("--batch", [id for id in ids if id not in self.loose]))

    async def lines(self, paths: Collection[str]) -> dict[str, list[bytes]]:
        """As they were indexed."""
        ids = {self.files[path] for path in paths}
        # Starting git would be a quarter of a search.
        on_disk = {self.files[path]: self.folder / path for path in paths if self.is_checked_out}
        contents = await replace(self, loose=on_disk).read(on_disk)
        contents |= await self.read(ids - contents.keys())
        return {
            path: searchable(contents[id]).split(b"\n") for path in set(paths) if (id := self.files[path]) in contents
        }

    def _loose(self, ids: Collection[str]) -> dict[str, bytes | Path]:
        return {id: self.loose[id] for id in ids if id in self.loose}

    async def _ask(self, option: str, ids: Collection[str]) -> bytes:
        question = "".join(f"{id}\n" for id in ids).encode()
        return await git(self.folder, "cat-file", option, "--buffer", stdin=question, as_user=True) if ids else b""


async def of_commit(folder: Path, commit: str) -> Tree:
    """`commit` is an id, so its listing can be remembered."""
    if not (tree := next((tree for known, tree in _commits if (known, tree.folder) == (commit, folder)), None)):
        entries = (entry.partition("\t") for entry in entries_of(await git(folder, "ls-tree", "-r", "-z", commit)))
        tree = Tree(
            folder, {path: about.rpartition(" ")[2] for about, _, path in entries if about.startswith(_REGULAR)}
        )
        _commits.append((commit, tree))
    return tree


async def of_work_tree(folder: Path, prefix: str = "") -> Tree:
    """The files in and under a folder as they are now, by their paths from it. Nothing in the repository is written."""
    words = ("ls-files", "-z", "-v", "--stage", "--modified", "--others", "--exclude-standard")
    files, unsure = {}, set()
    for entry in entries_of(await git(folder, *_QUIET, *words, env=await _without_filters(folder), as_user=True)):
        about, _, path = ("", "", entry[2:]) if entry[0] == "?" else entry.partition("\t")
        # Any other letter is for a file that is changed, new or in conflict, or that git was told not to look at.
        if entry[0] != "H":
            unsure.add(path)
        elif about.startswith(_REGULAR, 2):
            files[path] = about.split()[2]
    length = len(next(iter(files.values()), "")) or 40
    loose: dict[str, bytes | Path] = {}
    top = Path(os.path.realpath(folder))
    for path in unsure:
        files.pop(path, None)
        # A folder that git knows may have become a link out of the repository.
        is_inside = os.path.realpath((folder / path).parent) == str((top / path).parent)
        if is_inside and is_wanted(path) and (data := _read(folder / path)) is not None:
            files[path] = id_of(data, length)
            loose[files[path]] = folder / path
    rules = _read(top.parents[prefix.count("/") - 1] / IGNORE_FILE) if prefix else None
    return Tree(folder, files, loose, True, prefix, rules or b"")


async def _without_filters(folder: Path) -> dict[str, str]:
    """To see whether a file has changed, git would run the programs that the repository's configuration names."""
    listed = await git(folder, "config", "-z", "--name-only", "--get-regexp", r"^filter\.", as_user=True, answers=1)
    first = int(os.environ.get("GIT_CONFIG_COUNT", "0"))
    pairs = [(f"KEY_{n}", name, f"VALUE_{n}") for n, name in enumerate(entries_of(listed), first)]
    blanked = {f"GIT_CONFIG_{key}": name for key, name, _ in pairs} | {f"GIT_CONFIG_{value}": "" for *_, value in pairs}
    return blanked | {"GIT_CONFIG_COUNT": str(first + len(pairs))}


def id_of(data: bytes, length: int = 40) -> str:
    """Git's, so that committing a file does not make it new."""
    blob = b"blob %d\0%b" % (len(data), data)
    return hashlib.new("sha1" if length == 40 else "sha256", blob, usedforsecurity=False).hexdigest()


def _matching(rules: bytes, paths: Iterable[str]) -> set[str]:
    if not rules:
        return set()
    from overnight import globs

    return set(globs.matcher(from_document(rules).split("\n")[:_MAX_RULES]).match_files(paths))


def unbatched(output: bytes) -> dict[str, bytes]:
    contents, position = {}, 0
    while (end := output.find(b"\n", position)) >= 0:
        found, position = _HEADING.fullmatch(output, position, end), end + 1
        if found:
            contents[found[1].decode()] = output[position : position + int(found[2])]
            position += int(found[2]) + 1
    return contents


def entries_of(listing: bytes) -> list[str]:
    return os.fsdecode(listing).split("\0")[:-1]


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0


def _read(path: Path) -> bytes | None:
    """A link may lead out of the repository, and a pipe would never end."""
    try:
        found = path.lstat()
        return path.read_bytes() if stat.S_ISREG(found.st_mode) and found.st_size <= MAX_FILE_BYTES else None
    except OSError:
        return None
