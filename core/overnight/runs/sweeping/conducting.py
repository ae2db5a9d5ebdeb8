"""A repository's errand, which takes its sweep one move further. The end of each of its runs asks for the next.

One agent works at a time, so each choice knows what the last one cost, and which files it changed.
"""

from functools import partial

from sqlmodel import Session, col, select

from overnight.errors import TransientError
from overnight.models.catalog import check_model
from overnight.models.jobs import Purpose, model_for
from overnight.runs import failures, starting, submission
from overnight.runs.borrowing import Borrower
from overnight.runs.caps import Caps
from overnight.runs.learning import speaking
from overnight.runs.platform import Platform
from overnight.runs.starting import Source
from overnight.runs.sweeping import choosing, outcomes, schedules
from overnight.runs.sweeping.choosing import Books
from overnight.runs.sweeping.outcomes import Ending
from overnight.states import ProposalState as State
from overnight.states import SweepState, Trade
from overnight.store import errands, inbox, sweeps
from overnight.store.errands import Kind
from overnight.store.tables import Agent, Proposal, Schedule, Sweep
from overnight.text import headline
from overnight.workspace.config import load_recipe

_REMOVED = "Its schedule was removed."
_RETRIES = {"internal_error": 2}
_USUAL_RETRIES = 8
"""About four minutes."""


async def tend(platform: Platform, repository: str) -> None:
    await platform.refresh()
    if not (sweep := await platform.database.read(lambda session: sweeps.under_way(session, repository))):
        return await _follow(platform, repository)
    try:
        return await _move(platform, sweep)
    except Exception as error:
        failure = failures.explain(error)
        tried = await platform.database.read(lambda session: errands.failures(session, Kind.SWEEP, repository))
        # The errand would be dropped in the end, and an unended sweep holds up the repository's others.
        if isinstance(failure, TransientError) and tried < _RETRIES.get(failure.code, _USUAL_RETRIES):
            raise
        return await _end(platform, sweep, failure.message, failed=True)


async def _follow(platform: Platform, repository: str) -> None:
    def address(session: Session) -> str | None:
        published = select(Agent.repo_url).join(Proposal, col(Proposal.agent_id) == Agent.id)
        return session.exec(
            published.where(Proposal.repository == repository, col(Agent.outcome).is_not(None)).limit(1)
        ).first()

    if url := await platform.database.read(address):
        await outcomes.refresh(platform, repository, url)


async def _move(platform: Platform, sweep: Sweep) -> None:
    database = platform.database
    schedule, books = await database.read(
        lambda session: (session.get(Schedule, sweep.schedule_id), Books.read(session, sweep.repository))
    )
    working = next((each for each in books.ledger if each.state == State.WORKING), None)
    agent_id = working.agent_id if working else sweep.agent_id if sweep.state == SweepState.SCOUTING else None
    if agent_id:
        if not (ending := await database.write(partial(outcomes.ending_of, agent_id=agent_id, give_up=not schedule))):
            return None
        await (_settle(platform, working, ending) if working else _scouted(platform, sweep, ending))
        if ending.is_outage and schedule:
            return await _end(platform, sweep, ending.reason, failed=True)
    if not schedule:
        return await _end(platform, sweep, _REMOVED, failed=False)
    if not sweep.agent_id:
        return await _send_scout(platform, schedule, sweep, books)
    return await _next(platform, schedule, sweep.id)


async def _settle(platform: Platform, proposal: Proposal, ending: Ending) -> None:
    if ending.agent and not ending.agent.pushed_commit:
        await platform.database.write(partial(outcomes.archive, agent_id=ending.agent.id))
    await platform.database.write(partial(outcomes.settle, proposal_id=proposal.id, ending=ending))


async def _scouted(platform: Platform, sweep: Sweep, ending: Ending) -> None:
    def record(session: Session) -> None:
        row = session.get_one(Sweep, sweep.id)
        if row.state == SweepState.SCOUTING and not ending.is_outage:
            row.state, row.notes = SweepState.WORKING, [*row.notes, *filter(None, [headline(ending.reason, 600)])]

    await platform.database.write(record)


async def _next(platform: Platform, schedule: Schedule, sweep_id: str) -> None:
    sweep = await platform.database.read(lambda session: session.get_one(Sweep, sweep_id))
    taken = await outcomes.refresh(platform, sweep.repository, schedule.repo_url, sweep.commit)

    def choose(session: Session) -> choosing.Choice | None:
        """Under the lock, or an approval that came just now would be left to the next sweep."""
        sweeps.lock(session, sweep.repository)
        speaking.screen_proposals(session, platform.settings, sweep.repository)
        books, row = Books.read(session, sweep.repository), session.get_one(Sweep, sweep_id)
        if row.finished_at or any(each.state == State.WORKING for each in books.ledger):
            return None
        if not isinstance(choice := books.choose(row, taken), str):
            return choice
        lost = [each for each in books.ledger if each.sweep_id == sweep_id and each.state == State.FAILED]
        faults = [each.reason for each in lost if not outcomes.has_declined(session, each)]
        failed = bool(faults) and not row.published
        schedules.end(session, row, f"Nothing was published. {faults[-1]}" if failed else choice, failed=failed)
        return None

    if choice := await platform.database.write(choose):
        await choosing.start(platform, schedule, sweep, choice)


async def _send_scout(platform: Platform, schedule: Schedule, sweep: Sweep, books: Books) -> None:
    settings, caller = platform.settings, schedules.caller_of(schedule, sweep.share)
    location = await submission.permitted(platform, settings, schedule.repo_url, caller)
    footing = await starting.find(platform, settings, location, Source(auto_create_pr=None))
    # One that is merged but passes for open would be looked for, and a new finding that is like it taken for it.
    if any(each.state == State.OPEN for each in books.ledger):
        await outcomes.refresh(platform, sweep.repository, schedule.repo_url)
    recipe = await platform.mirrors.of(location.url).examine(footing.base, load_recipe)
    borrower = Borrower(platform, settings, location, None, caller.may_use)
    await submission.fetch_submodules(borrower, footing)
    grant = books.purse.grant(books.terms.max_cost_usd) if books.purse.turn([sweep.share]) else None
    prompt, caps = sweep.prompt if grant else "", Caps(max_cost_usd=grant).over(Caps.of_settings(settings))
    agent = Agent(
        **submission.reach(location, borrower, caller),
        trade=Trade.SCOUT,
        name=f"Scout for {schedule.name}",
        created_by=caller.name,
        model=check_model(model_for(settings, Purpose.CODE), settings),
        base_commit=footing.commit,
        base_branch=footing.target,
        recipe=recipe.model_dump(mode="json"),
    )
    run = submission.first_run(agent, prompt or "Run the scouts.", caps, footing.commit, background=True)

    def store(session: Session) -> None:
        sweeps.lock(session, sweep.repository)
        if not (row := session.get_one(Sweep, sweep.id)).agent_id:
            row.notes = [f"The prompt was left out. {choosing.NO_MONEY}"] * (prompt != sweep.prompt)
            row.agent_id, row.commit, row.prompt = agent.id, footing.commit, prompt
            inbox.add(submission.insert(platform, session, agent, run, caller), run.prompt, schedule.created_by)

    await platform.database.write(store)


async def _end(platform: Platform, sweep: Sweep, ending: str, *, failed: bool) -> None:
    def record(session: Session) -> None:
        sweeps.lock(session, sweep.repository)
        if not (row := session.get_one(Sweep, sweep.id)).finished_at:
            schedules.end(session, row, ending, failed=failed)

    await platform.database.write(record)
