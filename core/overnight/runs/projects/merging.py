"""The merge queue's stages. The branch only ever moves to a commit that has just been verified."""

from contextlib import suppress
from dataclasses import dataclass, field

from sqlmodel import Session

from overnight.contracts import Stage
from overnight.errors import OvernightError
from overnight.projects.bisecting import longest_passing
from overnight.runs import commits, objections
from overnight.runs.job import Job
from overnight.runs.projects import queue, ratchet, reporting, submission, working
from overnight.runs.projects.planning import PROBLEM_CHARACTERS
from overnight.runs.receipts import judge
from overnight.states import BatchKind
from overnight.store import projects
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent, Batch, Project, ProjectTask
from overnight.text import clip, count, storable
from overnight.verify.receipt import Names, Receipt
from overnight.verify.render import grounds
from overnight.workspace import authorship
from overnight.workspace.git import GitError
from overnight.workspace.recipe import Check

STRIDE = 50
"""Commits after which the footing moves up, so that no sandbox has a long way to the head."""
_MOST_NAMED = 50


@dataclass(frozen=True)
class _Link:
    """A task in its place in the batch."""

    task: ProjectTask
    before: int
    """How many commits of the batch come before it."""
    commit: str | None = None
    conflicts: list[str] = field(default_factory=list)


async def hand_in(job: Job) -> None:
    """A worker publishes to the queue, which takes the commit from its run."""
    if job.run.head_commit and (objection := await objections.find(job, job.run.head_commit)):
        raise OvernightError(objection.code, f"The change {objection.fault}. {objection.demand}")
    await job.ledger.write(lambda tx: tx.advance(Stage.CLOSE))


async def verify(job: Job) -> None:
    project, batch = await _records(job)
    onto = await _tip(job, project)
    if batch.kind == BatchKind.ACCEPT:
        await ratchet.record(job, {}, onto)
        recipe = await submission.recipe_of(job.mirror, onto, project.checks, planned=project.planned)
        await job.ledger.write(lambda tx: _settle(tx, None, f"Read {onto[:12]}.", onto=onto, head=onto, recipe=recipe))
        return
    if onto != project.head:
        await ratchet.take_over(job, project.head, onto)
    if batch.kind == BatchKind.PROOF:
        receipt = await judge(job, onto)
        await job.ledger.write(lambda tx: _settle(tx, receipt, receipt.reason, onto=onto, head=onto))
    else:
        await _merge(job, project, batch, onto)


async def _merge(job: Job, project: Project, batch: Batch, onto: str) -> None:
    tasks = await job.platform.database.read(lambda session: _with_workers(session, batch))
    links, known = await _chain(job, onto, tasks), await ratchet.recall(job, onto)
    chain = [link for link in links if link.commit]
    receipts: dict[int, Receipt] = {}
    faults: dict[int, str] = {}

    async def passes(size: int) -> bool:
        await job.ledger.progress(f"Verifying {size} of {count(len(chain), 'change')}")
        head, within = chain[size - 1].commit or "", [link.task for link in chain[:size]]
        own = [Check(command=each, source="task") for each in dict.fromkeys(task.check for task in within) if each]
        receipts[size] = receipt = await judge(job, head, against=onto, known=known, also=own)
        if not working.may_land(receipt.verdict, changes_tests=within[0].changes_tests):
            faults[size] = grounds(receipt)
        elif lost := await ratchet.lost_tests(job, (task.work or "" for task in within), known, head):
            faults[size] = f"These tests passed before, and now fail: {', '.join(Names.of(lost).names)}"
        return size not in faults

    good = await longest_passing(len(chain), passes)
    head = chain[good - 1].commit or "" if good else onto
    if good:
        await commits.store(job.platform, job.mirror, job.agent.id, head, after=onto)
        await ratchet.record(job, known, head)
    elif chain:
        await ratchet.require_sound(job, onto, receipts[1])
    # Whatever came after a change that stays out was merged with it, and so stays in the queue.
    outcome = {
        "landed": {
            link.task.key: link.commit
            for link in links
            if not link.conflicts and link.before + bool(link.commit) <= good
        },
        "conflicts": {link.task.key: _conflict(link) for link in links if link.conflicts and link.before <= good},
        "failures": {link.task.key: _failure(faults[good + 1]) for link in chain[good : good + 1]},
        "verifications": len(receipts),
        "new_footing": await _needs_new_footing(job, project, head, good),
    }
    result = f"Landed {good} of {count(len(links), 'task')}."
    await job.ledger.write(lambda tx: _settle(tx, receipts.get(good or 1), result, onto=onto, head=head, **outcome))


async def publish(job: Job) -> None:
    project, batch = await _records(job)
    if batch.head and batch.head != batch.onto:
        async with commits.origin_of(job.platform, job.settings, job.agent.repo_url, job.mirror) as origin:
            await origin.push(batch.head, project.branch, None if batch.onto == project.base_commit else batch.onto)
    if batch.new_footing:
        with suppress(GitError):  # Only speed is at stake.
            await job.mirror.tidy()
    if batch.kind in queue.REPORTING and project.auto_create_pr and project.head != project.base_commit:
        await reporting.report(job, project, batch)
    await job.ledger.write(Transaction.settle)


async def _records(job: Job) -> tuple[Project, Batch]:
    def read(session: Session) -> tuple[Project, Batch]:
        return projects.get(session, job.agent.project_id or ""), session.get_one(Batch, job.run.id)

    return await job.platform.database.read(read)


def _with_workers(session: Session, batch: Batch) -> list[tuple[ProjectTask, Agent]]:
    tasks = projects.named(session, batch.project_id, batch.tasks)
    return [(tasks[key], session.get_one(Agent, tasks[key].agents[0])) for key in batch.tasks]


async def _tip(job: Job, project: Project) -> str:
    """People may add commits to the branch, and those are built on."""
    async with commits.origin_of(job.platform, job.settings, job.agent.repo_url, job.mirror) as origin:
        tip = await origin.tip(project.branch)
    if tip == project.head or (tip is None and project.head == project.base_commit):
        return project.head
    if tip is None or await job.mirror.merge_base(project.head, tip) != project.head:
        fix = f"Put it back on {project.head} or a later commit and resume, or cancel the project"
        raise OvernightError("branch_moved", f"{project.branch} has been deleted or rewritten. {fix}.")
    await job.mirror.keep(tip)
    return tip


async def _chain(job: Job, onto: str, tasks: list[tuple[ProjectTask, Agent]]) -> list[_Link]:
    """One commit for each task, in order."""
    mirror, links, size = job.mirror, [], 0
    head, tree = onto, await mirror.tree_of(onto)
    async with authorship.author(job.settings) as author:
        for task, worker in tasks:
            work = task.work or ""
            await commits.gather(job.platform, job.settings, worker, work)
            merged, *conflicts = await mirror.merged(head, work)
            if conflicts or merged == tree:
                links.append(_Link(task, size, conflicts=conflicts))
                continue
            message = f"{(await mirror.messages(f'{work}^', work)).rstrip()}\nOvernight-Task: {task.key}\n"
            head, tree = await mirror.commit(merged, [head], message, author), merged
            links.append(_Link(task, size, head))
            size += 1
    return links


async def _needs_new_footing(job: Job, project: Project, head: str, added: int) -> bool:
    if project.landed + added - project.landed_at_footing >= STRIDE:
        return True
    recipe = job.environment.recipe
    changes = await job.mirror.changes(project.footing, head) if recipe.setup else []
    return bool(recipe.inputs_among(change.path for change in changes))


def _conflict(link: _Link) -> str:
    return storable(f"It conflicts with what has landed since, in: {', '.join(link.conflicts[:_MOST_NAMED])}")


def _failure(fault: str) -> str:
    return clip(f"The merge queue refused it, on top of what has landed since. {fault}", PROBLEM_CHARACTERS)


def _settle(tx: Transaction, receipt: Receipt | None, result: str, **outcome: object) -> None:
    batch, run = tx.session.get_one(Batch, tx.run.id).sqlmodel_update(outcome), tx.run
    if receipt:
        run.verification, run.verdict = receipt.model_dump(mode="json"), receipt.verdict
    run.result, run.start_commit = result, batch.onto or run.start_commit
    run.head_commit = batch.head if batch.head != batch.onto else None
    tx.advance(Stage.PUBLISH)
