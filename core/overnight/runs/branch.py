"""An agent's branch: its name, and what people did to it between two runs."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import partial

from overnight.runs import commits
from overnight.runs.job import Job
from overnight.states import STILL_MERGED, Outcome
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent
from overnight.text import headline, storable
from overnight.workspace.config import load_recipe

_SLUG_CHARACTERS = 40
_ID_CHARACTERS = 8
_MOST_FILES_NAMED = 50
_MERGED = (*STILL_MERGED, Outcome.REVERTED)


@dataclass(frozen=True)
class _Merge:
    start: str
    parents: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)


def name_for(title: str, run_id: str, existing: frozenset[str]) -> str:
    words = re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower())
    slug = headline(" ".join(words), _SLUG_CHARACTERS).rstrip("…").replace(" ", "-") or "task"
    # Git cannot hold both a branch `overnight` and branches under `overnight/`.
    separator = "-" if "overnight" in existing else "/"
    return f"overnight{separator}{slug}-{_suffix(run_id)}"


def sibling(agent: Agent, run_id: str) -> str:
    if agent.adopted:
        return name_for(agent.name, run_id, frozenset())
    return agent.branch[:-_ID_CHARACTERS] + _suffix(run_id)


def began(name: str, run_id: str) -> bool:
    return name.endswith(_suffix(run_id))


async def catch_up(job: Job) -> None:
    """Start a follow-up from the branch as it stands, so that people's commits are kept."""
    agent, mirror, pushed, unpublished = job.agent, job.mirror, job.agent.pushed_commit, job.agent.unpublished_commit
    async with commits.origin_of(job.platform, job.settings, agent.repo_url, mirror) as origin:
        tip = await origin.tip(agent.branch)
        # A run that was cancelled during its push never learned that the push went through.
        if tip and unpublished and await mirror.merge_base(unpublished, tip) == unpublished:
            pushed, unpublished = unpublished, None
        if not pushed:
            await _resume_forked_merge(job)
            return
        has_target = agent.base_branch and agent.base_branch != agent.branch
        target = await origin.tip(agent.base_branch or "") if has_target else None
    # A squashed branch is no ancestor of its target, and going on from it would propose its changes again.
    start = target if target and agent.outcome in _MERGED else tip or pushed
    shared = await mirror.merge_base(start, target) if target else None
    is_over = tip is None or agent.outcome in _MERGED or (shared == start and not agent.adopted)
    base = await _base(job, start, shared)
    theirs = [] if is_over else [change.path for change in await mirror.changes(pushed, start)]
    merge, dropped = _Merge(start), False
    if unpublished and len(parents := await mirror.parents(unpublished)) > 1:
        if not is_over and [await mirror.merge_base(each, start) == each for each in parents] == [True, False]:
            # It stays on record until this run has saved its own.
            merge = await _merge(job, start, unpublished, parents[1])
        else:
            unpublished, dropped = None, True
    if job.run.merging and not merge.parents and target and not is_over and shared != target:
        merge = await _merge(job, start, target, target)
    base = merge.parents[1] if merge.parents else base
    recipe = await mirror.examine(base, partial(load_recipe, task_checks=job.run.checks))
    for commit in (start, base):
        await mirror.keep(commit)

    def record(tx: Transaction) -> None:
        _set(tx, merge.start, merge.parents)
        tx.agent.conflicts = sorted({*tx.agent.conflicts, *map(storable, merge.conflicts)})
        tx.agent.base_commit, tx.agent.recipe = base, recipe.model_dump(mode="json")
        tx.agent.pushed_commit, tx.agent.unpublished_commit = start, unpublished
        _tell(tx, theirs, merge)
        if dropped:
            message = "People have merged or rebased the branch since, so the last run's merge is left out."
            tx.emit("notice", code="merge_dropped", message=f"{message} `overnight patch` has it.")
            tx.tell_model(f"{message} Make any other changes of that run again.")
        if is_over:
            _start_anew(tx)

    await job.ledger.write(record)


async def _base(job: Job, start: str, shared: str | None) -> str:
    """After a merge from the target, or a rebase, the old base would count other people's work as this change."""
    mirror, base = job.mirror, job.agent.base_commit
    if job.agent.branch == job.agent.base_branch:
        return start
    if shared and (await mirror.merge_base(base, shared) == base or await mirror.merge_base(base, start) != base):
        return shared
    return base


async def _resume_forked_merge(job: Job) -> None:
    """A fork of a run that was merging has no branch yet."""
    commit = job.agent.unpublished_commit
    if commit and len(parents := await job.mirror.parents(commit)) > 1:
        await job.ledger.write(lambda tx: _set(tx, commit, parents))


def _set(tx: Transaction, start: str, parents: list[str]) -> None:
    tx.run.start_commit, tx.run.parents, tx.run.setup = start, parents, None


async def _merge(job: Job, tip: str, files_of: str, parent: str) -> _Merge:
    start, conflicts = await job.mirror.merge(tip, files_of, parent)
    await commits.store(job.platform, job.mirror, job.agent.id, start)
    return _Merge(start, [tip, parent], conflicts)


def _tell(tx: Transaction, theirs: list[str], merge: _Merge) -> None:
    if theirs:
        tx.tell_model(f"People added commits to your branch. They changed: {_names(theirs)}")
    if merge.parents:
        ours, other = merge.parents
        todo = f"Resolve the conflicts in: {_names(merge.conflicts)}." if merge.conflicts else "Nothing conflicts."
        tx.tell_model(
            f"{tx.agent.base_branch} ({other[:12]}) has been merged into your branch ({ours[:12]}), with any conflict "
            f"markers left in the files. {todo} Keep what both sides meant. Only edit files: the merge is committed "
            "for you."
        )


def _start_anew(tx: Transaction) -> None:
    agent, old = tx.agent, tx.agent.branch
    agent.branch, agent.adopted, agent.review_asked = sibling(agent, tx.run.id), False, False
    agent.pushed_commit = agent.pr_url = agent.pull = agent.outcome = agent.draft = None
    tx.emit("notice", code="new_branch", message=f"{old} was merged or deleted, so this run publishes {agent.branch}.")


def _names(paths: list[str]) -> str:
    return storable(", ".join(paths[:_MOST_FILES_NAMED]))


def _suffix(run_id: str) -> str:
    return run_id.removeprefix("run-")[:_ID_CHARACTERS]
