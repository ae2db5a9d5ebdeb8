"""The demo's repository."""

import asyncio
import shutil
import tempfile
from pathlib import Path

from overnight.workspace.git import git

TASK = (
    "Splitting a bill loses money: split(1000, 3) gives 333 cents to each person, and a cent goes missing. "
    "The shares should always add up to the total."
)


def create(parent: Path) -> Path:
    """A new repository each time, so that one demo never meets another's branch."""
    parent.mkdir(exist_ok=True)
    repo = Path(tempfile.mkdtemp(prefix="bills-", dir=parent))
    for source in Path(__file__).with_name("sample").iterdir():
        if source.is_file():
            shutil.copyfile(source, repo / source.name)
    asyncio.run(_commit(repo))
    return repo


async def _commit(repo: Path) -> None:
    await git(repo, "init", "-q", "-b", "main")
    await git(repo, "add", "-A")
    await git(repo, "-c", "user.name=Overnight", "-c", "user.email=overnight@localhost", "commit", "-qm", "Split bills")
