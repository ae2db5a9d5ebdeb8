"""What has become of proposals: their agents' results, and what people did with their pull requests."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sqlmodel import Session, col, select

from overnight.closing import closing
from overnight.contracts import Intent, Stage
from overnight.errors import UnreachableError
from overnight.forge.base import Forge
from overnight.forge.rest import MissingError
from overnight.runs import commits, control
from overnight.runs.platform import Platform
from overnight.states import RESTING, Outcome, Phase
from overnight.states import ProposalState as State
from overnight.store import spending, sweeps
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent, Proposal, Run, Sweep, now
from overnight.text import clip, storable
from overnight.workspace.location import locate
from overnight.workspace.origin import Origin

MAX_OTHERS = 100
"""Of people's open pull requests, the latest so many are checked for overlap."""
_BY_A_PERSON = ("requested", spending.ALL_PAUSED)
_OUTAGES = (spending.OVER_BUDGET, "model_unavailable", "model_unreachable", "model_auth", "model_billing")


@dataclass(frozen=True)
class Ending:
    agent: Agent | None
    reason: str
    is_outage: bool = False
    """It says nothing about the proposal."""


def ending_of(session: Session, agent_id: str, *, give_up: bool = False) -> Ending | None:
    """None while the agent is at work. Nobody is there to resume one, so one that rests is cancelled."""
    if not session.get(Agent, agent_id):
        return Ending(None, "Its agent was deleted.")
    tx = Transaction.on_latest_run(session, agent_id)
    run = tx.run
    if run.phase != Phase.DONE:
        is_stuck = run.phase in RESTING and run.pause_code not in _BY_A_PERSON
        if (give_up or is_stuck) and run.intent != Intent.CANCEL and run.stage != Stage.CLOSE:
            run.stopped_early = run.pause_message if is_stuck else None
            control.cancel(tx)
        return None
    said = run.result if run.verdict == "no_changes" else run.error_message
    reason = run.stopped_early or said or ("" if run.settled else "Its run was cancelled.")
    has_stopped = not run.settled and bool(run.error_code or run.stopped_early)
    is_outage = has_stopped and (not run.steps or (run.error_code or run.pause_code) in _OUTAGES)
    return Ending(tx.agent, storable(clip(reason, 2000)), is_outage)


def settle(session: Session, proposal_id: str, ending: Ending) -> None:
    sweeps.lock(session, (proposal := session.get_one(Proposal, proposal_id)).repository)
    session.refresh(proposal)
    if proposal.state != State.WORKING:
        return
    agent, sweep = ending.agent, session.get_one(Sweep, proposal.sweep_id)
    proposal.reason = ending.reason or None
    if agent and agent.pushed_commit and (agent.pr_url or not agent.auto_create_pr):
        _open(proposal, agent)
        sweep.published += 1
    elif ending.is_outage or not set(proposal.avoid).isdisjoint(proposal.paths):
        proposal.state = State.APPROVED if proposal.decided_by else State.PROPOSED
    else:
        proposal.state, proposal.ended_at = State.FAILED, now()
    proposal.avoid = []


def adopt(session: Session, repository: str) -> None:
    """A person may publish a failed proposal's work. Its pull request then counts as any other does."""
    sweeps.lock(session, repository)
    query = select(Proposal, Agent).join(Agent, col(Agent.id) == Proposal.agent_id)
    failed = query.where(Proposal.repository == repository, Proposal.state == State.FAILED)
    for proposal, agent in session.exec(failed.where(col(Agent.pr_url).is_not(None))).all():
        _open(proposal, agent)


def _open(proposal: Proposal, agent: Agent) -> None:
    proposal.state, proposal.opened_at, proposal.ended_at, proposal.reason = State.OPEN, now(), None, None
    proposal.branch, proposal.head, proposal.pr_url = agent.branch, agent.pushed_commit, agent.pr_url


def archive(session: Session, agent_id: str) -> None:
    """An agent that nobody asked for must not wait in anyone's list."""
    tx = Transaction.on_latest_run(session, agent_id)
    tx.agent.archived = True
    tx.report()


def has_declined(session: Session, proposal: Proposal) -> bool:
    agent = session.get(Agent, proposal.agent_id)
    return agent is not None and session.get_one(Run, agent.latest_run_id).verdict == "no_changes"


async def refresh(platform: Platform, repository: str, url: str, commit: str | None = None) -> set[str]:
    """Ask the forge, since a delivery may never have come. With `commit`, returns the files that open work changes."""
    await platform.database.write(partial(adopt, repository=repository))
    ledger = await platform.database.read(lambda session: sweeps.ledger(session, repository))
    published = [each for each in ledger if each.opened_at]
    if forge := await platform.forges.open(url):
        mirror, states, paths = platform.mirrors.of(url), {}, set()
        async with closing(forge):
            heads, origin = await forge.open_pulls(), Origin(locate(url), mirror, forge.git_authorization)
            ours = {int(each.pr_url.rpartition("/")[2]): each for each in published if each.pr_url}
            for number, proposal in ours.items():
                if number in heads or proposal.state == State.OPEN:
                    states[proposal.id] = State.OPEN if number in heads else await _fate(forge, number)
            for number in {*sorted(heads)[-MAX_OTHERS:], *ours.keys() & heads.keys()} if commit else ():
                # One pull request whose head has just been replaced must not fail the sweep.
                with suppress(UnreachableError):
                    await origin.fetch_pull(number, heads[number])
                    paths |= await _changed(origin, commit or "", heads[number])
    else:
        states, paths = await _of_branches(platform, url, [each for each in published if each.state == State.OPEN])
    await platform.database.write(partial(_record, repository=repository, states=states))
    return paths | {path for each in published if states.get(each.id) == State.OPEN for path in each.paths}


async def _fate(forge: Forge, number: int) -> State:
    try:
        return State((await forge.pull(number)).state)
    except MissingError:
        # Gitea lets people delete a pull request.
        return State.CLOSED


async def _changed(origin: Origin, commit: str, head: str) -> set[str]:
    base = await origin.mirror.merge_base(commit, head)
    return {storable(change.path) for change in await origin.mirror.changes(base, head)} if base else set()


async def _of_branches(platform: Platform, url: str, opened: Sequence[Proposal]) -> tuple[dict[str, State], set[str]]:
    """Without a forge, a branch stands for the pull request, and deleting it unmerged closes that."""
    states, paths, mirror = {}, set(), platform.mirrors.of(url)
    async with commits.origin_of(platform, platform.settings, url, mirror) as origin:
        target = (await origin.fetch(None)).commit
        for proposal in opened:
            tip = await origin.tip(proposal.branch or "")
            if (head := tip or proposal.head or "") == await mirror.merge_base(head, target):
                states[proposal.id] = State.MERGED
            else:
                states[proposal.id] = State.OPEN if tip else State.CLOSED
                paths |= await _changed(origin, target, tip) if tip else set()
    return states, paths


def _record(session: Session, repository: str, states: dict[str, State]) -> None:
    sweeps.lock(session, repository)
    for proposal in sweeps.ledger(session, repository):
        state = states.get(proposal.id, proposal.state)
        agent = session.get(Agent, proposal.agent_id) if state == State.MERGED else None
        if agent and agent.outcome == Outcome.REVERTED:
            state, proposal.reason = State.CLOSED, "It was merged, and then reverted."
        if state != proposal.state:
            proposal.state, proposal.ended_at = state, None if state == State.OPEN else now()
