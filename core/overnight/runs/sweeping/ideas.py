"""The scout that follows a person's prompt: what it is told, and taking what it proposes."""

from collections.abc import Sequence
from functools import partial

from sqlmodel import Session, select

from overnight.agent.role import AgentRole
from overnight.agent.scout.role import Idea, scout
from overnight.agent.tools.base import ToolContext, ToolOutput
from overnight.agent.window import Window
from overnight.context.briefing import progress_part
from overnight.context.foreign import inert
from overnight.context.parts import Part, Prompt, fit
from overnight.context.rules import load_rules
from overnight.review.identity import AROUND, likeness
from overnight.runs import workplace
from overnight.runs.job import Job
from overnight.runs.sweeping import proposals
from overnight.runs.sweeping.scouts import PROMPT
from overnight.states import ProposalState as State
from overnight.store import sweeps
from overnight.store.ledger import Transaction
from overnight.store.tables import Proposal, Sweep
from overnight.sweeps.laboratory import placed
from overnight.sweeps.types import Lead, Spot
from overnight.text import clip, from_output, storable
from overnight.verify.verifier import REPRODUCTION

MAX_IDEAS = 10
"""Waiting, for one schedule."""
_MOST_SHOWN = 200
_ALIKE = 0.75


def role_for(job: Job, sweep: Sweep) -> AgentRole:
    return scout(partial(_propose, job, sweep))


async def compose(job: Job, sweep: Sweep, window: Window, summary: str = "") -> Prompt:
    known = await job.platform.database.read(lambda session: _known(session, sweep))
    earlier = [f"{', '.join(each.paths[:3])}: {each.title} ({each.state})" for each in known[-_MOST_SHOWN:]]
    parts = [
        Part("repository_rules", await job.mirror.examine(job.agent.base_commit, load_rules), priority=20),
        Part("earlier_proposals", inert("\n".join(earlier)), priority=60, note="Propose none of these again."),
        Part("task", sweep.prompt),
        progress_part(summary),
    ]
    return fit(parts, window.opening_budget)


async def still_wanted(job: Job, sweep: Sweep) -> dict[str, bool]:
    """For each of the schedule's earlier ideas that is waiting, whether its check still fails."""
    waiting = await job.platform.database.read(lambda session: _waiting(session, sweep))
    return {each.id: not (await _try(job, each.check or ""))[0] for each in waiting}


def _known(session: Session, sweep: Sweep) -> list[Proposal]:
    ledger = sweeps.ledger(session, sweep.repository)
    return [each for each in ledger if each.source == PROMPT and each.state != State.GONE]


def _waiting(session: Session, sweep: Sweep) -> list[Proposal]:
    own = set(session.exec(select(Sweep.id).filter_by(schedule_id=sweep.schedule_id)))
    return [each for each in _known(session, sweep) if each.state in proposals.WAITING and each.sweep_id in own]


async def _propose(job: Job, sweep: Sweep, _: ToolContext, idea: Idea) -> ToolOutput:
    commit, path = job.agent.base_commit, idea.path.removeprefix("/workspace/").removeprefix("./")
    if path not in await job.mirror.paths(commit):
        return ToolOutput("Not recorded: `path` must be a file that the repository has.", is_error=True)
    given = Spot(rule=PROMPT, message=idea.title, path=path, line=idea.line)
    (spot,) = await placed(job.mirror, commit, [given], job.ledger.redactor.text)
    known, waiting = await job.platform.database.read(lambda s: (_known(s, sweep), _waiting(s, sweep)))
    check = f"{REPRODUCTION}what the scout found\n{storable(idea.check)}"
    if earlier := _twin(known, spot, check):
        return ToolOutput(f"Not recorded: work in this place has been proposed before, and is {earlier.state}.")
    if len(waiting) >= MAX_IDEAS:
        return ToolOutput(f"Not recorded: {MAX_IDEAS} proposals are waiting. Call `finish`.")
    passes, output = await _try(job, check)
    if passes:
        return ToolOutput("Not recorded: the check passes already. Give one that fails until the work is done.", True)
    lead = Lead(PROMPT, sweep.share, idea.title, [spot], idea.value, idea.risk, idea.body, check, paths=spot.paths)

    def record(tx: Transaction) -> None:
        sweeps.lock(tx.session, sweep.repository)
        proposals.add(tx.session, tx.session.get_one(Sweep, sweep.id), lead, tx.redactor)

    return ToolOutput(f"Recorded. The check fails, and prints:\n{output}", record=record)


def _twin(known: Sequence[Proposal], spot: Spot, check: str) -> Proposal | None:
    """A model seldom uses the same words twice, so the place counts as much as the title."""
    for proposal in known:
        (old,) = proposals.spots_of(proposal)
        if proposal.state in proposals.REFUSED and old.path == spot.path:
            return proposal
        shared = len(set(filter(None, old.surroundings)) & set(spot.surroundings))
        is_near = old.path == spot.path or shared > 2
        same_line = old.surroundings[AROUND] == spot.surroundings[AROUND] and (shared > 1 or old.line == spot.line)
        if proposal.check == check or (is_near and (same_line or likeness(old.message, spot.message) >= _ALIKE)):
            return proposal
    return None


async def _try(job: Job, check: str) -> tuple[bool, str]:
    await workplace.ensure_image(job)
    async with job.environment.fresh(job.agent.base_commit) as sandbox:
        result = await sandbox.run(check, timeout=job.settings.reproduction_timeout)
    return result.ok, clip(from_output(result.head + result.tail).strip(), 2000)
