"""One more check on a proposal's commit: its finding is gone, and the change is small and in nobody's way."""

import re
import time
from collections.abc import Sequence

from overnight.errors import OvernightError
from overnight.runs import receipts
from overnight.runs.job import Job
from overnight.runs.pull_request import READY
from overnight.runs.sweeping import outcomes, proposals, scouts, suite
from overnight.states import Share
from overnight.store import sweeps
from overnight.store.tables import Proposal, Sweep
from overnight.sweeps import analysers, evasions, identity
from overnight.sweeps.analysers import Analyser
from overnight.sweeps.laboratory import Reading, placed, worth_mending
from overnight.sweeps.types import Spot
from overnight.text import clip, storable
from overnight.verify.receipt import CheckResult, Outcome, Receipt
from overnight.workspace.config import load_sweep_config

MAX_LINES = 400
_LOG = "scout.log"
_PROSE = re.compile(r"\.(?:md|rst|adoc)$")
_LOCK_FILE = re.compile(r"(?:\.lock|-lock\.(?:json|yaml))$")


async def judge(job: Job, head: str) -> Receipt:
    return await _confirm(job, await receipts.judge(job, head))


def require_proof(job: Job) -> None:
    """Nobody asked for a sweep's work, so nobody should have to look at a draft of it."""
    receipt = Receipt.model_validate(job.run.verification)
    if receipt.verdict not in READY or job.run.stopped_early:
        cause = job.run.stopped_early or f"This is `{receipt.verdict}`: {receipt.reason}"
        message = f"A sweep publishes only work that is `verified` or `no_worse`. {cause} `overnight patch` has it."
        raise OvernightError("push_withheld", message)


async def _confirm(job: Job, receipt: Receipt) -> Receipt:
    """It can fail a receipt, and never makes one better: an analyser says nothing about what the change broke."""
    proposal = await job.platform.database.read(lambda session: sweeps.proposal_of(session, job.agent.id))
    # What a person asks of an open pull request is for them to judge.
    is_asked_for = job.agent.pushed_commit and job.run.started_by != Share.RESERVE.spender
    if not (proposal and receipt.commit) or receipt.setup_output or is_asked_for:
        return receipt
    began, base, head = time.monotonic(), job.agent.base_commit, receipt.commit
    changed = [change.path for change in await job.mirror.changes(base, head)]
    avoid = await _to_avoid(job, proposal)
    # A merge brings other people's changes, and so may the commits that a round starts from.
    since = job.run.start_commit if job.agent.pushed_commit else base
    faults = [] if job.run.merging else await _out_of_bounds(job, proposal, since, head, avoid)
    config = await job.mirror.examine(base, load_sweep_config)
    analyser = next(
        (each for each in (*analysers.available(config), suite.TESTS) if each.name == proposal.source), None
    )
    on_base = None
    if analyser:
        remaining, on_base = await _remaining(job, proposal, analyser, head, changed, config.ignore)
        faults += remaining
    elif not (job.agent.pushed_commit or proposal.check or receipt.fail_to_pass or all(map(_PROSE.search, changed))):
        faults.append("No test fails without the change and passes with it. Add one.")
    output = job.ledger.redactor.text(storable("\n".join(faults)))
    await job.save_log(_LOG, output or "The finding is gone.")
    if not job.agent.pushed_commit:
        learnt = {"paths": sorted({*proposal.paths, *map(storable, changed)}), "avoid": sorted(avoid)}
        await job.ledger.write(lambda tx: tx.session.get_one(Proposal, proposal.id).sqlmodel_update(learnt))
    result = CheckResult(
        command=f"scout: {proposal.source}",
        source="task",
        status="failed" if faults else "passed",
        note="is not satisfied" if faults else "no longer finds it" if analyser else "is satisfied",
        passed=not faults,
        exit_code=int(bool(faults)),
        seconds=round(time.monotonic() - began, 2),
        logs=(_LOG,),
        base=on_base,
        output=clip(output, 6000),
    )
    update: dict[str, object] = {"checks": (*receipt.checks, result), "logs": (*receipt.logs, _LOG)}
    if faults and receipt.verdict != "failed":
        update |= {"verdict": "failed", "reason": "The scout's check fails."}
    return receipt.model_copy(update=update)


async def _to_avoid(job: Job, proposal: Proposal) -> set[str]:
    """Someone may have opened a pull request while the agent worked."""
    sweep = await job.platform.database.read(lambda session: session.get_one(Sweep, proposal.sweep_id))
    if job.agent.pushed_commit:
        return sweep.secret_files
    taken = await outcomes.refresh(job.platform, proposal.repository, job.agent.repo_url, job.agent.base_commit)
    return taken | sweep.secret_files


async def _out_of_bounds(job: Job, proposal: Proposal, since: str, head: str, avoid: set[str]) -> list[str]:
    changed = [change.path for change in await job.mirror.changes(since, head)]
    written = [path for path in changed if not _LOCK_FILE.search(path)]
    diff = await job.mirror.diff(since, head, written[: MAX_LINES + 1]) if written else ""
    added, removed = (re.findall(rf"(?m)^{sign}(?!{sign}{sign} )(.*)", diff) for sign in (r"\+", "-"))
    faults = []
    if (lines := max(len(added) + len(removed), len(written))) > MAX_LINES:
        faults.append(f"The change has {lines:,} lines, and a sweep's may have {MAX_LINES}. Make it smaller.")
    faults += evasions.find(proposals.spots_of(proposal)[0].rule, "\n".join(added), "\n".join(removed))
    if taken := sorted(avoid.intersection(map(storable, changed))):
        faults.append(f"Leave these alone, which are in an open pull request or hold a secret: {', '.join(taken[:20])}")
    return faults


async def _remaining(
    job: Job, proposal: Proposal, analyser: Analyser, head: str, changed: Sequence[str], ignore: Sequence[str]
) -> tuple[list[str], Outcome | None]:
    """A finding that was moved or renamed still counts, and so does a new one in a file that was changed."""
    own, base = proposals.spots_of(proposal), job.agent.base_commit
    if analyser is suite.TESTS:
        # The verifier has compared all other tests with the base's.
        after, wanted = await suite.read(job, head, suite.TO_CONFIRM), {(each.path, each.key) for each in own}
        failing = [f"Still there: {spot}" for spot in after.spots if (spot.path, spot.key) in wanted]
        return [after.problem] if after.problem else failing, None
    concerned = {*changed, *proposal.paths}

    async def look(commit: str) -> Reading:
        reading = (await scouts.read(job, [analyser], commit))[analyser.name]
        spots = [spot for spot in worth_mending(reading.spots, ignore) if concerned.intersection(spot.paths)]
        return Reading(
            await placed(job.mirror, commit, spots, job.ledger.redactor.text), reading.problem, reading.seconds
        )

    before, after = await look(base), await look(head)
    if problem := before.problem or after.problem:
        return [problem], None
    outcome = Outcome(passed=not before.spots, exit_code=int(bool(before.spots)), seconds=round(before.seconds, 2))
    return _unmended(own, before.spots, after.spots, or_new=not job.agent.pushed_commit), outcome


def _unmended(own: list[Spot], before: list[Spot], after: list[Spot], *, or_new: bool) -> list[str]:
    ours = set(identity.match(own, before).values())
    others = [spot for index, spot in enumerate(before) if index not in ours]
    was = {new: old for old, new in identity.match([*own, *others], after).items()}
    return [
        f"{'Still there' if index in was else 'New'}: {spot}"
        for index, spot in enumerate(after)
        if (was[index] < len(own) if index in was else or_new)
    ]
