"""Cases from a repository's own history: a commit had a bug where a later fix changed lines that it wrote."""

import os
import re
from collections.abc import AsyncIterator
from itertools import groupby
from pathlib import Path

from overnight.errors import InputError
from overnight.review import diff
from overnight.review.cases import Bug, Case
from overnight.review.diff import FileDiff
from overnight.workspace import commit_log
from overnight.workspace.commit_log import COMMITS_SEARCHED
from overnight.workspace.git import git
from overnight.workspace.origin import repository_root

_MOST_FIX_LINES = 40
_MOST_CHANGED_LINES = 1500
_FIX = re.compile(r"\b(fix(e[sd])?|bug(fix)?|regression|crash(es)?|hotfix)\b", re.IGNORECASE)
_NO_BUG = re.compile(
    r"\b(typos?|docs?|lint\w*|format\w*|style|spelling|ci|tests?|readme|comments?|typing)\b", re.IGNORECASE
)
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|scala|swift|rb|php|c|h|cc|cpp|hpp|cs|ex|sh)$")
_TEST = re.compile(r"(^|/)(tests?|spec|__tests__|docs?|examples?)/|(^|/)test_|[._](test|spec)\.")
_COMMENT = re.compile(r"\s*(#|//|/?\*|$)")
_BLAMED = re.compile(rb"(?ms)^([0-9a-f]{40,64}) (\d+) \d+.*?^filename ([^\n]*)\n\t")


async def mine(folder: Path, wanted: int) -> list[Case]:
    """The latest such commits, and as many that no fix has touched. Nothing in the repository is changed."""
    root = await repository_root(folder)
    commits = await commit_log.latest(root)
    bugs: dict[str, dict[str, Bug]] = {}
    for commit, parent, subject, _ in commits:
        if _FIX.search(subject) and not _NO_BUG.search(subject):
            async for culprit, bug in _culprits(root, parent, commit):
                # One fix mends one bug, however many places it touches.
                bugs.setdefault(culprit, {}).setdefault(commit, bug)
    buggy, clean = list[Case](), list[Case]()
    for commit, parent, _, _ in commits:
        own, room = (buggy, (wanted + 1) // 2) if commit in bugs else (clean, wanted // 2)
        if len(own) < room and 0 < size(await diff.read(root, parent, commit)) <= _MOST_CHANGED_LINES:
            found = list({(bug.path, bug.line): bug for bug in bugs.get(commit, {}).values()}.values())
            own.append(Case(id=commit[:12], repo=str(root), base=parent, head=commit, bugs=found))
    if not buggy:
        cause = f"None of the last {COMMITS_SEARCHED:,} commits of {root} was mended by a small commit that says `fix`"
        raise InputError("usage_error", f"{cause}. Fetch all history if the clone is shallow, or give a file of cases.")
    return buggy + clean[: len(buggy)]


def _sources(files: list[FileDiff]) -> list[FileDiff]:
    return [file for file in files if _SOURCE.search(file.path) and not _TEST.search(file.path)]


def size(files: list[FileDiff]) -> int:
    """Changed lines of source."""
    return sum(file.changed_lines for file in _sources(files))


async def _culprits(root: Path, parent: str, fix: str) -> AsyncIterator[tuple[str, Bug]]:
    files = await diff.read(root, parent, fix)
    for file in _sources(files) if size(files) <= _MOST_FIX_LINES else ():
        lines = [row.old for row in file.rows if row.sign == "-" and not _COMMENT.match(row.text)]
        if lines:
            words = ("-c", "core.quotePath=false", "blame", "-w", "--line-porcelain", *(f"-L{n},{n}" for n in lines))
            blamed = _BLAMED.findall(await git(root, *words, parent, "--", file.old_path, as_user=True))
            for (commit, path), same in groupby(blamed, key=lambda each: (each[0], each[2])):
                numbers = [int(each[1]) for each in same]
                last = max(number for number in numbers if number - numbers[0] <= _MOST_FIX_LINES)
                yield commit.decode(), Bug(path=os.fsdecode(path), line=numbers[0], end_line=last)
