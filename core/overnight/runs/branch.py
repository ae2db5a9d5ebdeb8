"""An agent's branch: its name, and what people did to it between two runs."""

import re
import unicodedata
from functools import partial

from overnight.runs.commits import origin_of
from overnight.runs.job import Job
from overnight.store.ledger import Transaction
from overnight.text import headline
from overnight.workspace.config import load_recipe

_SLUG_CHARACTERS = 40
_ID_CHARACTERS = 8
_MOST_FILES_NAMED = 50


def name_for(title: str, run_id: str, existing: frozenset[str]) -> str:
    words = re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower())
    slug = headline(" ".join(words), _SLUG_CHARACTERS).rstrip("…").replace(" ", "-") or "task"
    # Git cannot hold both a branch `overnight` and branches under `overnight/`.
    separator = "-" if "overnight" in existing else "/"
    return f"overnight{separator}{slug}-{_suffix(run_id)}"


def sibling(name: str, run_id: str) -> str:
    return name[:-_ID_CHARACTERS] + _suffix(run_id)


def began(name: str, run_id: str) -> bool:
    return name.endswith(_suffix(run_id))


async def catch_up(job: Job) -> None:
    """Start a follow-up from the branch as it stands, so that people's commits are kept."""
    agent, mirror, pushed, unpublished = job.agent, job.mirror, job.agent.pushed_commit, job.agent.unpublished_commit
    async with origin_of(agent, mirror, job.settings) as origin:
        tip = await origin.tip(agent.branch)
        # A run that was cancelled during its push never learned that the push went through.
        if tip and unpublished and await mirror.merge_base(unpublished, tip) == unpublished:
            pushed, unpublished = unpublished, None
        if not pushed:
            return
        target = await origin.tip(agent.base_branch) if agent.base_branch else None
    start = tip or pushed
    shared = await mirror.merge_base(start, target) if target else None
    # After a merge from the target, or a rebase, the old base would count other people's work as this change.
    base = agent.base_commit
    if shared and (await mirror.merge_base(base, shared) == base or await mirror.merge_base(base, start) != base):
        base = shared
    recipe = await mirror.examine(base, partial(load_recipe, task_checks=job.run.checks))
    theirs = [change.path for change in await mirror.changes(pushed, start)]
    await mirror.keep(start)
    await mirror.keep(base)

    def record(tx: Transaction) -> None:
        tx.run.start_commit, tx.run.setup = start, None
        tx.agent.base_commit, tx.agent.recipe = base, recipe.model_dump(mode="json")
        tx.agent.pushed_commit, tx.agent.unpublished_commit = start, unpublished
        if theirs:
            tx.tell_model(f"People added commits to your branch. They changed: {', '.join(theirs[:_MOST_FILES_NAMED])}")
        if tip is None or shared == start:
            tx.agent.branch, tx.agent.pushed_commit, tx.agent.pr_url = sibling(agent.branch, tx.run.id), None, None
            message = f"{agent.branch} was merged or deleted, so this run publishes {tx.agent.branch}."
            tx.emit("notice", code="new_branch", message=message)

    await job.ledger.write(record)


def _suffix(run_id: str) -> str:
    return run_id.removeprefix("run-")[:_ID_CHARACTERS]
