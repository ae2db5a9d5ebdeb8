"""Tasks from a repository's own history: a commit's message is the statement, and its tests are hidden."""

import re
from pathlib import Path

from overnight.errors import InputError
from overnight.evaluation.tasks import MAX_STATEMENT_CHARACTERS, HiddenTask
from overnight.review import diff, history
from overnight.text import storable
from overnight.verify.footprint import Footprint
from overnight.workspace import commit_log
from overnight.workspace.mirror import Change
from overnight.workspace.origin import repository_root

CANDIDATES_PER_TASK = 10
MOST_SOURCE_LINES = 500
_TRAILER = re.compile(r"(?im)^(?:[a-z-]+-by|change-id|overnight-run): .*$|^\(cherry picked from commit \w+\)$")
# The answer to a revert is in the history that the agent gets.
_REVERT = re.compile(r"This reverts commit [0-9a-f]{7}")


async def candidates(folder: Path, wanted: int) -> list[HiddenTask]:
    """Newest first. Only a trial in sandboxes shows which are sound. Nothing in the repository is changed."""
    root, found = await repository_root(folder), list[HiddenTask]()
    for commit in await commit_log.latest(root):
        statement = storable(_TRAILER.sub("", commit.message)).strip()[:MAX_STATEMENT_CHARACTERS]
        if statement and not _REVERT.search(statement) and _is_tested(await diff.read(root, commit.parent, commit.id)):
            task = HiddenTask(id=commit.id[:12], repo=str(root), base=commit.parent, fix=commit.id, statement=statement)
            found.append(task)
        if len(found) == wanted * CANDIDATES_PER_TASK:
            break
    if not found:
        cause = (
            f"None of the last {commit_log.COMMITS_SEARCHED:,} commits of {root} changes both tests and up to "
            f"{MOST_SOURCE_LINES} lines of source"
        )
        raise InputError("usage_error", f"{cause}. Fetch all history if the clone is shallow, or give a file of tasks.")
    return found


def _is_tested(files: list[diff.FileDiff]) -> bool:
    written = [Change(file.path, "modified") for file in files if file.changed_lines and not file.is_deleted]
    tests = {change.path for change in Footprint.of(written, (), set()).tests}
    return bool(tests) and 0 < history.size([file for file in files if file.path not in tests]) <= MOST_SOURCE_LINES
