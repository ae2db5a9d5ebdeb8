"""The latest commits of a person's own repository."""

from pathlib import Path
from typing import NamedTuple

from overnight.workspace.git import git_line

COMMITS_SEARCHED = 2000


class Commit(NamedTuple):
    id: str
    parent: str
    subject: str
    message: str


async def latest(root: Path) -> list[Commit]:
    """Those with one parent, newest first."""
    words = ("log", "-z", f"-{COMMITS_SEARCHED}", "--no-merges", "--no-show-signature", "--format=%H %P%n%s%n%B")
    entries = [each.split("\n", 2) for each in (await git_line(root, *words, as_user=True) or "").split("\0") if each]
    return [Commit(ids[0], ids[1], subject, text) for line, subject, text in entries if len(ids := line.split()) == 2]
