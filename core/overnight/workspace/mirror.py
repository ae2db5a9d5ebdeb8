"""The worker's own bare copy of a repository: the only place where it reads code and makes commits."""

import asyncio
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeVar

from overnight.errors import InputError
from overnight.workspace.authorship import Author
from overnight.workspace.git import GitError, git, git_line, locked

T = TypeVar("T")
Read = Callable[[str], bytes | None]

MAX_READ_BYTES = 32 * 1024 * 1024
# A background gc would outlive the stack.
_CONFIG = "[core]\nrepositoryformatversion = 0\nbare = true\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
_PLATFORM = Author()
_KINDS: dict[bytes, Literal["added", "deleted"]] = {b"A": "added", b"D": "deleted"}
_UNTIDY = 200
"""Files under `objects`."""
_MAX_ANSWERS = 128
_MAX_ANSWER_BYTES = 128 * 1024

_answers: dict[object, bytes] = {}
"""Of all mirrors, with the one that was used last at the end."""


@dataclass(frozen=True)
class Change:
    path: str
    kind: Literal["added", "modified", "deleted"]


class Mirror:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = asyncio.Lock()
        """Held while refs change: git refuses to wait for its own locks."""
        self.last_fetched: object = None
        """What a local repository looked like when it was last fetched from."""
        self._kept: set[str] = set()

    async def has(self, commit: str) -> bool:
        """With all its history: only a commit that is whole is ever given a name."""
        if commit not in self._kept and await git_line(self.folder, "rev-parse", "-q", "--verify", _ref(commit)):
            self._kept.add(commit)
        return commit in self._kept

    async def _about(self, commits: Sequence[str], *words: str, stdin: bytes = b"") -> bytes:
        """Ask git what depends only on these commits' files. Every stage of every run asks much the same."""
        if not self._kept.issuperset(commits):
            return await git(self.folder, *words, stdin=stdin)
        key = (self.folder, words, stdin)
        if (answer := _answers.pop(key, None)) is None:
            answer = await git(self.folder, *words, stdin=stdin)
        if len(answer) <= _MAX_ANSWER_BYTES:
            _answers[key] = answer
            if len(_answers) > _MAX_ANSWERS:
                del _answers[next(iter(_answers))]
        return answer

    async def holds(self, commit: str, path: str) -> bool:
        return bool(await self._about([commit], "ls-tree", commit, "--", path))

    async def paths(self, commit: str) -> list[str]:
        return _names(await self._about([commit], "ls-tree", "-r", "-z", "--name-only", commit))

    async def objects(self, commit: str) -> dict[str, str]:
        """Each path's mode and id, which stand for its content."""
        listing = await self._about([commit], "ls-tree", "-r", "-z", commit)
        entries = (entry.partition("\t") for entry in _names(listing))
        return {path: identity for identity, _, path in entries}

    async def read(self, commit: str, path: str) -> bytes | None:
        """A file's bytes, through links that stay in the repository. None if it is no file, or over 32 MB."""
        if "\n" in path or "\0" in path:
            return None
        question = os.fsencode(f"{commit}:{path}\n")
        try:
            found = (
                await self._about([commit], "cat-file", "--batch-check", "--follow-symlinks", stdin=question)
            ).split()
        except GitError:
            return None
        if len(found) != 3 or found[1] != b"blob" or not found[2].isdigit() or int(found[2]) > MAX_READ_BYTES:
            return None
        return await self._about([commit], "cat-file", "blob", found[0].decode())

    async def examine(self, commit: str, reader: Callable[[Collection[str], Read], T]) -> T:
        """Give a plain function a commit's paths and a way to read them."""
        paths = await self.paths(commit)
        loop = asyncio.get_running_loop()

        def read(path: str) -> bytes | None:
            return asyncio.run_coroutine_threadsafe(self.read(commit, path), loop).result()

        return await asyncio.to_thread(reader, dict.fromkeys(paths).keys(), read)

    async def changes(self, old: str, new: str) -> list[Change]:
        """A rename is a deletion and an addition."""
        fields = (await self._about([old, new], "diff-tree", "-r", "-z", "--name-status", old, new)).split(b"\0")
        return [
            Change(os.fsdecode(path), _KINDS.get(status, "modified"))
            for status, path in zip(fields[:-1:2], fields[1::2], strict=True)
        ]

    async def contents(self, old: str, new: str) -> AsyncIterator[tuple[str, bytes, bytes]]:
        """Each added or changed file's path, with its bytes before and after, whatever their size and kind."""
        fields = (await self._about([old, new], "diff-tree", "-r", "-z", "--diff-filter=d", old, new)).split(b"\0")
        for entry, path in zip(fields[:-1:2], fields[1::2], strict=True):
            words = entry.decode().lstrip(":").split()
            before, after = [
                b"" if mode in ("000000", "160000") else await self._about([old, new], "cat-file", "blob", blob)
                for mode, blob in zip(words[:2], words[2:4], strict=True)
            ]
            yield os.fsdecode(path), before, after

    async def diff(self, old: str, new: str, paths: Sequence[str] = ()) -> str:
        words = ("-c", "core.quotePath=false", "diff-tree", "-r", "-p", old, new, "--", *paths)
        return (await git(self.folder, *words)).decode(errors="replace")

    async def merge_base(self, one: str, other: str) -> str | None:
        if one == other and one in self._kept:
            return one
        return await git_line(self.folder, "merge-base", one, other)

    async def messages(self, old: str, new: str, most: int = 20) -> str:
        listed = await git(self.folder, "log", f"-{most}", "--no-merges", "--format=%B", f"{old}..{new}", "--")
        return listed.decode(errors="replace")

    async def churn(self, commit: str) -> dict[str, int]:
        """How many of the latest 500 commits changed each file."""
        words = ("log", "-500", "-z", "--no-merges", "--no-renames", "--format=", "--name-only", commit, "--")
        return Counter(_names(await git(self.folder, *words)))

    async def patch(self, old: str, new: str) -> bytes:
        return await git(self.folder, "format-patch", "--stdout", "--binary", "--no-signature", f"{old}..{new}")

    async def graft(self, commit: str, source: str, paths: Collection[str]) -> str:
        """A child of `commit` in which `paths` are as in `source`, or absent as they are there."""
        wanted = {os.fsencode(path) for path in paths}
        listing = (await git(self.folder, "ls-tree", "-r", "-z", source)).split(b"\0")[:-1]
        removals = [b"0 " + b"0" * len(commit) + b"\t" + path for path in wanted]
        additions = [entry for entry in listing if entry.split(b"\t", 1)[1] in wanted]
        entries = b"".join(entry + b"\0" for entry in removals + additions)
        return await self._amended(commit, ("update-index", "-z", "--index-info"), entries, "Graft")

    async def apply(self, commit: str, patch: str) -> str:
        """A child of `commit` with a diff's changes. Raises `GitError` if they do not fit."""
        words = ("apply", "--cached", "--whitespace=nowarn", "--ignore-whitespace")
        return await self._amended(commit, words, (patch.removesuffix("\n") + "\n").encode(), "Patch")

    async def _amended(self, commit: str, words: Sequence[str], stdin: bytes, message: str) -> str:
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            # The index drops names such as `.git/config`, so a tree that a sandbox forged is never pushed.
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            await git(self.folder, "read-tree", commit, env=index)
            await git(self.folder, *words, stdin=stdin, env=index)
            tree = (await git(self.folder, "write-tree", env=index)).decode().strip()
        return await self.commit(tree, [commit], message)

    async def commit(self, tree: str, parents: Sequence[str], message: str, author: Author = _PLATFORM) -> str:
        words = [*author.signing, "commit-tree", *(["-S"] if author.signing else []), tree]
        words += [word for parent in parents for word in ("-p", parent)]
        return (await git(self.folder, *words, stdin=message.encode(), env=author.environ)).decode().strip()

    async def tree_of(self, commit: str) -> str:
        return (await git(self.folder, "rev-parse", f"{commit}^{{tree}}")).decode().strip()

    async def parents(self, commit: str) -> list[str]:
        return (await git(self.folder, "rev-parse", f"{commit}^@")).decode().split()

    async def conflicts(self, ours: str, theirs: str) -> list[str]:
        return (await self.merged(ours, theirs))[1:]

    async def merge(self, ours: str, theirs: str, parent: str) -> tuple[str, list[str]]:
        """A child of `ours` and `parent` whose files hold the markers, and the paths in conflict."""
        tree, *conflicts = await self.merged(ours, theirs)
        return await self.commit(tree, [ours, parent], "Merge, with conflicts unresolved"), conflicts

    async def merged(self, ours: str, theirs: str) -> list[str]:
        """The tree, and then the paths in conflict."""
        words = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
        try:
            return _names(await git(self.folder, *words, answers=1))
        except GitError as error:
            if "usage:" not in error.output and "unknown rev" not in error.output:
                raise
            raise InputError("git_too_old", "Resolving conflicts needs git 2.38 or newer. Upgrade it.") from None

    async def grep(self, commit: str, pattern: str) -> list[str]:
        found = await git(self.folder, "grep", "-lzIE", "-e", pattern, commit, answers=1)
        return [name.removeprefix(f"{commit}:") for name in _names(found)]

    async def reverted(self, tip: str, since: datetime) -> set[str]:
        """The commits that git's own words in later ones say are undone, unless that was undone in turn."""
        words = (
            "log",
            "-z",
            "--format=%H%n%B",
            f"--since={since.timestamp():.0f}",
            "-F",
            "--grep=This reverts commit ",
        )
        undone: set[str] = set()
        for entry in _names(await git(self.folder, *words, tip)):
            if entry.partition("\n")[0] not in undone:
                undone.update(re.findall(r"This reverts commit ([0-9a-f]{40,64})", entry))
        return undone

    async def keep(self, commit: str) -> str:
        """Name a commit, which bundles need and which protects it from pruning."""
        if commit not in self._kept:
            async with self.lock:
                await git(self.folder, "update-ref", _ref(commit), commit)
            self._kept.add(commit)
        return _ref(commit)

    async def tidy(self) -> None:
        """Each bundle leaves a pack, and each kept commit a file, that every later command would open."""
        async with self.lock:
            await git(self.folder, "pack-refs", "--all")
            # Unlike the other kinds, this one keeps objects that have no name yet.
            await git(self.folder, "repack", "-qdn", "--geometric=2", "--no-write-bitmap-index")

    async def write_bundle(self, target: Path, commit: str, *, after: str | None = None) -> None:
        revisions = await self.keep(commit) + "\n"
        if after:
            revisions += f"^{after}\n"
        else:
            # Builds that take their version from `git describe` need the tags.
            tags = await git(self.folder, "for-each-ref", "--format=%(refname)", f"--merged={commit}", "refs/tags")
            revisions += os.fsdecode(tags)
        await git(self.folder, "bundle", "create", "-q", str(target), "--stdin", stdin=os.fsencode(revisions))

    async def read_bundle(self, source: Path) -> str:
        """Take a bundle's objects, and none of its refs. Returns its commit."""
        return (await git(self.folder, "bundle", "unbundle", str(source))).split()[0].decode()

    def shallow_commits(self) -> bytes:
        """Where history is cut off, if the repository is a shallow clone."""
        boundary = self.folder / "shallow"
        return boundary.read_bytes() if boundary.exists() else b""


class Mirrors:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[str, Mirror] = {}
        self._began = time.time()

    def of(self, url: str) -> Mirror:
        if url not in self._open:
            _initialise(self._place(url))
            self._open[url] = Mirror(self._place(url))
        # The folder's time is that of its last use, which keeps a mirror that no agent records yet.
        os.utime(self._open[url].folder)
        return self._open[url]

    async def tend(self) -> None:
        """Remove what kills and a full disk have left, and pack what runs have added."""
        for folder in list(self._folder.glob("*.git")):
            stored = await asyncio.to_thread(self._look_through, folder)
            # Git keeps a pack that it could not finish, so each try would leave the disk as full as it found it.
            with locked(folder) as is_idle:
                for path in stored if is_idle else ():
                    if path.name.startswith(("tmp_", ".tmp-")):
                        path.unlink(missing_ok=True)
            if len(stored) > _UNTIDY:
                for mirror in [each for each in self._open.values() if each.folder == folder]:
                    with suppress(GitError):  # Only speed and room are at stake.
                        await mirror.tidy()

    def _look_through(self, folder: Path) -> list[Path]:
        """Removes an earlier process's scratch folders, and returns the files under `objects`."""
        for scratch in folder.glob("tmp*"):
            with suppress(FileNotFoundError):
                if scratch.stat().st_mtime < self._began:
                    shutil.rmtree(scratch)
        return list(folder.glob("objects/*/*"))

    async def remove_unused(self, needed: Collection[str], before: float) -> None:
        kept = set(map(self._place, needed))
        for folder in list(self._folder.glob("*")):
            if folder not in kept and folder.stat().st_mtime < before:
                self._open = {url: mirror for url, mirror in self._open.items() if mirror.folder != folder}
                doomed = folder.rename(folder.with_suffix(".removed"))
                await asyncio.to_thread(shutil.rmtree, doomed)

    def _place(self, url: str) -> Path:
        return self._folder / f"{hashlib.sha256(os.fsencode(url)).hexdigest()[:24]}.git"


def _initialise(folder: Path) -> None:
    for part in ("objects", "refs"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "HEAD").write_text("ref: refs/overnight/unborn\n")
    (folder / "config").write_text(_CONFIG)
    # A git that was killed leaves its locks, and they would refuse every later fetch.
    for stale in (*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")):
        stale.unlink(missing_ok=True)


def _ref(commit: str) -> str:
    return f"refs/overnight/{commit}"


def _names(listing: bytes) -> list[str]:
    return [os.fsdecode(name) for name in listing.split(b"\0")[:-1]]
