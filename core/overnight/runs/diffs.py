"""Work as it was last saved: a run's patch, and an agent's diff against its base."""

import os
import re
from typing import Literal

from overnight.errors import NotFoundError
from overnight.runs import commits
from overnight.runs.platform import Platform
from overnight.schema import Schema
from overnight.store.tables import Agent, Run
from overnight.text import storable
from overnight.workspace.git import git

MAX_FILES = 500
MAX_LINES_IN_A_FILE = 5000
MAX_LINES = 30_000
MAX_FILE_BYTES = 500_000

Status = Literal["added", "modified", "deleted", "renamed"]
_STATUSES: dict[str, Status] = {"A": "added", "D": "deleted", "R": "renamed"}
_ENTRY = re.compile(rb":\d+ \d+ \w+ \w+ (?:(R)\d+\0([^\0]*)|(\w))\0([^\0]*)\0")
_COUNTS = re.compile(rb"([\d-]+)\t([\d-]+)\t(?:\0[^\0]*\0)?([^\0]*)\0")


class FileDiff(Schema):
    path: str
    old_path: str | None
    status: Status
    additions: int
    deletions: int
    patch: str | None = None
    """In git's format. Absent for a file that is binary or too large."""


class Diff(Schema):
    base: str
    head: str
    files: list[FileDiff]
    files_left_out: int


async def patch_of(platform: Platform, agent: Agent, run: Run) -> bytes:
    if not (head := run.head_commit):
        raise NotFoundError("patch_not_found", "The run has saved no change. It saves when it pauses or ends.")
    mirror = await commits.gather(platform, platform.settings_for(run.id), agent, run.start_commit, head)
    if run.parents:
        # A merge has no patch of its own, so this is all that it changes on the branch.
        head = await mirror.commit(f"{head}^{{tree}}", run.parents[:1], run.title or "Merge the target branch")
    return await mirror.patch(f"{head}^", head)


async def of_agent(platform: Platform, agent: Agent) -> Diff:
    if agent.expired_at or not (head := agent.unpublished_commit or agent.pushed_commit):
        raise NotFoundError("patch_not_found", "The agent has saved no change. It saves when it pauses or finishes.")
    mirror = await commits.gather(platform, platform.settings_for(agent.latest_run_id), agent, agent.base_commit, head)
    base = await mirror.merge_base(agent.base_commit, head) or agent.base_commit
    base = (await mirror.parents(head))[0] if agent.project_id else base
    # On the default branch, the base moves up to the latest run.
    base = (await mirror.parents(head) or [head])[0] if base == head and agent.branch == agent.base_branch else base
    compare = ("-c", "core.quotePath=false", "-c", f"core.bigFileThreshold={MAX_FILE_BYTES}", "diff-tree", "-r", "-M")
    entries = _ENTRY.findall(await git(mirror.folder, *compare, "-z", base, head))
    counted = _COUNTS.findall(await git(mirror.folder, *compare, "-z", "--numstat", base, head))
    files, shown, room = [], [], MAX_LINES
    for (renamed, old, letter, path), (added, deleted, _) in list(zip(entries, counted, strict=True))[:MAX_FILES]:
        status, is_text = _STATUSES.get((renamed or letter).decode(), "modified"), added != b"-"
        lines = (int(added), int(deleted)) if is_text else (0, 0)
        files.append(
            FileDiff(
                path=_text(path), old_path=_text(old) or None, status=status, additions=lines[0], deletions=lines[1]
            )
        )
        # A file that became a link has two patches, which would shift all the rest.
        if is_text and letter != b"T" and sum(lines) <= min(room, MAX_LINES_IN_A_FILE):
            room -= sum(lines)
            shown.append((files[-1], list(filter(None, (old, path)))))
    if shown:
        paths = [os.fsdecode(path) for _, both in shown for path in both]
        patches = re.split(
            rb"(?m)^(?=diff --git )", await git(mirror.folder, *compare, "-p", base, head, "--", *paths)
        )[1:]
        for (file, _), patch in zip(shown, patches, strict=True) if len(patches) == len(shown) else ():
            file.patch = _text(patch)
    return Diff(base=base, head=head, files=files, files_left_out=len(entries) - len(files))


def _text(data: bytes) -> str:
    return storable(data.decode(errors="replace"))
