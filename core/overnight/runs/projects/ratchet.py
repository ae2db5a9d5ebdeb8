"""Holding a project's changes to what its checks said before, which is kept for each head and each worker's commit."""

from collections.abc import Iterable

from overnight.errors import OvernightError
from overnight.runs import commits
from overnight.runs.job import Job
from overnight.runs.receipts import judge
from overnight.text import clip
from overnight.verify import recording
from overnight.verify.receipt import Receipt
from overnight.verify.render import failures_in
from overnight.verify.verifier import Known

_FIX = "Push a fix to the branch and resume, or take it as it is with `overnight project resume --accept`."


async def judge_work(job: Job, head: str) -> Receipt:
    """A worker answers for its own change, and not for all that has landed."""
    start = job.run.start_commit
    known = await recall(job, start)
    receipt = await judge(job, head, against=start, known=known)
    await require_sound(job, start, receipt)
    if any(trial.tests for trial in known.get(head, {}).values()):
        await record(job, known, head)
    return receipt


async def require_sound(job: Job, head: str, blamed: Receipt) -> None:
    """A test can go bad with no change, as when a date passes. Every task would then be blamed for it."""
    if _regressions(blamed) and (known := await recall(job, head)):
        _refuse(await judge(job, head, against=head, known=known), "The branch has stopped passing, with no change.")


async def take_over(job: Job, head: str, tip: str) -> None:
    """Other people's commits become the new standard only if they lose nothing."""
    known = await recall(job, head)
    _refuse(await judge(job, tip, against=head, known=known), "Commits that were pushed to the branch break it.")
    await record(job, known, tip)


async def lost_tests(job: Job, works: Iterable[str], known: Known, head: str) -> set[str]:
    """Those that passed for a task's worker and fail now. A goal's check that is failing anyway would hide them."""
    lost: set[str] = set()
    if failing := {name: found for name, trial in known.get(head, {}).items() if (found := trial.named("failed"))}:
        for work in works:
            for name, trial in (await recall(job, work)).get(work, {}).items():
                lost |= trial.named("passed") & failing.get(name, set())
    return lost


async def recall(job: Job, commit: str) -> Known:
    data = await job.platform.blobs.get(_key(job, commit))
    return {commit: trials} if data and (trials := recording.decode(data)) else {}


async def record(job: Job, known: Known, commit: str) -> None:
    await job.platform.blobs.put(_key(job, commit), recording.encode(known.get(commit, {})))


def _key(job: Job, commit: str) -> str:
    return f"{commits.folder(job.agent.project_id or job.agent.id)}/trials-{commit}"


def _regressions(receipt: Receipt) -> Receipt | None:
    checks = tuple(check for check in receipt.checks if check.status == "failed" and check.source != "task")
    return receipt.model_copy(update={"checks": checks}) if checks else None


def _refuse(receipt: Receipt, cause: str) -> None:
    if failed := _regressions(receipt):
        raise OvernightError("branch_broken", f"{cause} {_FIX}\n{clip(failures_in(failed)[0], 3000)}")
