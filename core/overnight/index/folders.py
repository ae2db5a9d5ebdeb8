"""Searching a folder on this machine as it is now, with no server."""

import asyncio
import os
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from overnight.errors import InputError
from overnight.index import query, trees
from overnight.index.building import Progress, silent
from overnight.index.encoders.choice import encoders_for
from overnight.index.hits import Found
from overnight.index.searching import Index, Updated, folder_of
from overnight.index.trees import Tree
from overnight.settings import Settings
from overnight.workspace.git import git_line
from overnight.workspace.origin import repository_root

_TRIES_WITHOUT_PROGRESS = 3


async def search(
    settings: Settings, folder: Path, text: str, limit: int, *, with_text: bool = True, progress: Progress = silent
) -> Found:
    query.check(text)
    encoders, (index, tree) = encoders_for(settings), await open_folder(settings, folder)
    return await index.search(tree, text, encoders, limit=limit, with_text=with_text, progress=progress)


async def update(settings: Settings, folder: Path, *, rebuild: bool = False, progress: Progress = silent) -> Updated:
    encoders, (index, tree) = encoders_for(settings), await open_folder(settings, folder)
    if rebuild and tree.prefix:
        raise InputError("usage_error", "All folders of a repository share one index. Rebuild it from the top one.")
    for name in index.shelf.names() if rebuild else ():
        index.shelf.remove(name)
    read = embedded = idle = 0
    while True:
        before = index.shelf.names()
        done = await index.update(tree, encoders, progress, is_whole=(folder / ".git").exists())
        read, embedded = read + done.files_read, embedded + done.chunks_embedded
        # A large repository meets a rate limit many times. No workflow is here to try again.
        waits = [wait for each in done.failures if (wait := getattr(each, "retry_after", None)) is not None]
        idle = idle + 1 if index.shelf.names() == before else 0
        if done.embedder or not waits or idle >= _TRIES_WITHOUT_PROGRESS:
            return replace(done, files_read=read, chunks_embedded=embedded)
        progress(f"Waiting {waits[0]:g} s for a rate limit", 0, 0)
        await asyncio.sleep(waits[0])


async def open_folder(settings: Settings, folder: Path) -> tuple[Index, Tree]:
    """All the work trees and folders of a repository share one index."""
    words = ("rev-parse", "--path-format=absolute", "--is-inside-work-tree", "--show-prefix", "--git-common-dir")
    if not (answer := await git_line(folder, *words, as_user=True)):
        await repository_root(folder)
        raise InputError("repository_access", f"git cannot read {folder}. Check that `git status` works there.")
    # The stack will keep keys in it. The shelf explains a failure.
    with suppress(OSError):
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    has_files, prefix, git_dir = answer.split("\n", 2)
    index = _index_in(
        folder_of(settings.home, os.path.realpath(git_dir).removesuffix("/.git")), asyncio.get_running_loop()
    )
    if has_files == "true":
        return index, await trees.of_work_tree(folder, prefix)
    head = await git_line(folder, "rev-parse", "-q", "--verify", "HEAD", as_user=True)
    return index, await trees.of_commit(folder, head) if head else Tree(folder, {})


@lru_cache(4)
def _index_in(folder: Path, loop: asyncio.AbstractEventLoop) -> Index:
    """It stays open for a process that searches again, as an editor's does. Its lock belongs to one loop."""
    return Index(folder)
