"""Which proposal comes next, under the caps and the split, and starting its agent."""

import calendar
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlmodel import Session

from overnight.context.foreign import inert, visible
from overnight.errors import TransientError
from overnight.runs import submission
from overnight.runs.caps import Caps
from overnight.runs.platform import Platform
from overnight.runs.starting import Source
from overnight.runs.submission import Task
from overnight.runs.sweeping import proposals, schedules, scouts
from overnight.runs.sweeping.confirming import MAX_LINES
from overnight.states import ProposalState as State
from overnight.states import Share
from overnight.store import sweeps
from overnight.store.inbox import Enclosure
from overnight.store.ledger import Transaction
from overnight.store.tables import Proposal, Schedule, Sweep, SweepTerms, now
from overnight.sweeps import caps
from overnight.sweeps.split import Purse
from overnight.text import count

MAX_FRUITLESS = 3
"""Agents of one sweep that publish nothing."""
NO_MONEY = "This month's budget for that work is spent."
_MOST_NAMED = 50
_MANNERS = (
    f"Nobody asked for this pull request, so make it easy to accept: change nothing else, and stay under {MAX_LINES} "
    "lines. If it is not worth a reviewer's time, change nothing and say why. Nobody is there to answer a question."
)
_TASKS = {
    scouts.BUGBOT: "A review found the bug that the background describes. Fix it at its cause, and add a test.",
    scouts.BACKLOG: "Resolve issue #{issue}, which is in the background. Add a test that fails without your change.",
    scouts.PROMPT: "Do the piece of work that the background describes. Its check is among the checks, and must pass.",
}


@dataclass(frozen=True)
class Choice:
    proposal: Proposal
    max_cost_usd: float
    avoid: list[str]


@dataclass(frozen=True)
class Books:
    """A repository's terms and ledger, at one moment."""

    terms: SweepTerms
    ledger: Sequence[Proposal]
    spent: dict[Share, float]
    surveyed: Sequence[Sweep]
    """The latest of each schedule that has got past its scouts."""

    @classmethod
    def read(cls, session: Session, repository: str) -> "Books":
        spent = sweeps.spent(session, [repository])[repository]
        surveyed = sweeps.last_surveyed(session, repository)
        return cls(sweeps.terms(session, repository), sweeps.ledger(session, repository), spent, surveyed)

    @property
    def startable(self) -> list[Proposal]:
        return [each for each in self.ledger if each.state in sweeps.startable(self.terms)]

    @property
    def purse(self) -> Purse:
        today, percents = now(), {Share(name): percent for name, percent in self.terms.split.items()}
        elapsed = today.day / calendar.monthrange(today.year, today.month)[1]
        barred = {each.id: each.secret_files for each in self.surveyed}
        # Work that no sweep would start must not keep its share from lending.
        busy = {
            each.share
            for each in self.startable
            if each.sweep_id in barred and barred[each.sweep_id].isdisjoint(each.paths)
        }
        return Purse(self.terms.monthly_usd, percents, self.spent, busy, elapsed)

    @property
    def open(self) -> int:
        return sum(each.state in sweeps.OPEN for each in self.ledger)

    @property
    def pace(self) -> caps.Pace:
        ended = sorted((each.ended_at, each.state) for each in self.ledger if each.opened_at and each.ended_at)
        return caps.pace(self.terms.max_per_day, [state == State.MERGED for _, state in ended])

    @property
    def refusal(self) -> str | None:
        opened = [each.opened_at for each in self.ledger if each.opened_at]
        return caps.refusal(self.terms.max_open, self.open, self.pace, opened, now())

    def choose(self, sweep: Sweep, taken: Collection[str]) -> Choice | str:
        """Or why there is none. `taken`: the files that open pull requests change."""
        if refusal := self.refusal:
            return refusal
        if sweep.started - sweep.published >= MAX_FRUITLESS:
            return f"{count(MAX_FRUITLESS, 'agent')} published nothing."
        if not (seen := [each for each in self.startable if each.sweep_id == sweep.id]):
            waits = any(each.state == State.PROPOSED and each.sweep_id == sweep.id for each in self.ledger)
            return "Proposals are waiting for approval." if waits else "Nothing more is proposed."
        avoid = {*taken, *sweep.secret_files}
        if not (free := [each for each in seen if avoid.isdisjoint(each.paths)]):
            return "The other proposals are in files that an open pull request changes, or that hold a secret."
        share, grant = self.purse.turn({each.share for each in free}), self.purse.grant(self.terms.max_cost_usd)
        if not (share and grant):
            return NO_MONEY
        own = [each for each in free if each.share == share]
        best = max(own, key=lambda each: (each.state == State.APPROVED, proposals.worth(each)))
        return Choice(best, grant, sorted(avoid))


async def start(platform: Platform, schedule: Schedule, sweep: Sweep, choice: Choice) -> None:
    proposal = choice.proposal
    task = Task(
        _task(proposal, choice.avoid),
        schedule.repo_url,
        Source(ref=sweep.commit, auto_create_pr=None),
        checks=(proposal.check,) if proposal.check else (),
        name=proposal.title,
        caps=Caps(max_cost_usd=choice.max_cost_usd),
        background=True,
        enclosure=Enclosure(visible(f"{proposal.title}\n\n{proposal.detail}") if proposal.source in _TASKS else ""),
    )

    def record(tx: Transaction) -> None:
        sweeps.lock(tx.session, sweep.repository)
        books = Books.read(tx.session, sweep.repository)
        row = next((each for each in books.startable if each.id == proposal.id), None)
        # A person may have dismissed it, or an attempt that was given up for dead may have started one.
        if not row or books.refusal or any(each.state == State.WORKING for each in books.ledger):
            raise TransientError("sweep_overtaken", "The ledger changed while the proposal was being started.")
        row.state, row.agent_id, row.avoid, row.reason = State.WORKING, tx.agent.id, choice.avoid, None
        tx.session.get_one(Sweep, sweep.id).started += 1
        tx.agent.issue = proposal.issue

    await submission.submit(platform, task, schedules.caller_of(schedule, proposal.share), along_with=record)


def _task(proposal: Proposal, avoid: Sequence[str]) -> str:
    if own := _TASKS.get(proposal.source):
        parts = [own.format(issue=proposal.issue)]
    else:
        found = inert("\n".join(f"- {spot}" for spot in proposals.spots_of(proposal)))
        again = f"The platform runs {proposal.source} again on your change. Silencing it does not count."
        parts = [f"A scheduled sweep found this with {proposal.source}:\n{found}", f"{proposal.detail} {again}"]
    others = [f"Leave these files alone: {inert(', '.join(avoid[:_MOST_NAMED]))}"] * bool(avoid)
    return "\n\n".join([*parts, _MANNERS, *others])
