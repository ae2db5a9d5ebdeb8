"""Starting a triager or a reproducer on an issue."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlmodel import Session

from overnight.agent.triager.role import MAX_STEPS
from overnight.context.foreign import visible
from overnight.errors import ConflictError
from overnight.models.catalog import check_model
from overnight.models.jobs import Purpose, model_for
from overnight.runs import commits, submission
from overnight.runs.borrowing import Borrower
from overnight.runs.caps import Caps
from overnight.runs.platform import Platform
from overnight.runs.starting import Footing
from overnight.runs.submission import MAX_NAME_CHARACTERS, Caller
from overnight.states import Trade, TriageState
from overnight.store import errands, inbox, triage
from overnight.store.errands import Kind
from overnight.store.inbox import Enclosure
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent, Repository, Triage
from overnight.text import headline
from overnight.triage.types import Reproduction
from overnight.workspace.config import load_recipe, load_triage_terms
from overnight.workspace.location import Location, locate
from overnight.workspace.origin import Start
from overnight.workspace.recipe import TriageTerms

MAX_TOKENS = 300_000
"""The bound for a model whose price is unknown."""


@dataclass(frozen=True)
class Ground:
    """A repository's default branch, fetched."""

    location: Location
    tip: Start
    terms: TriageTerms


async def ground_of(platform: Platform, repository: Repository) -> Ground:
    location = locate(repository.url)
    mirror = platform.mirrors.of(location.url)
    async with commits.origin_of(platform, platform.settings, location.url, mirror) as origin:
        tip = await origin.fetch(None)
    return Ground(location, tip, await mirror.examine(tip.commit, load_triage_terms))


def start_triager(platform: Platform, session: Session, ground: Ground, row: Triage) -> None:
    settings = platform.settings
    cost = min(settings.triage_max_cost, ground.terms.max_cost or settings.triage_max_cost)
    caps = Caps(MAX_STEPS, cost, min(MAX_TOKENS, settings.max_tokens)).over(Caps.of_settings(settings))
    agent = _agent(ground, row, Trade.TRIAGER, "Triage", check_model(model_for(settings, Purpose.TRIAGE), settings))
    row.agent_id = _insert(platform, session, agent, row, "Triage the issue.", caps, Caller(row.asked_by)).agent.id


async def reproduce(
    platform: Platform,
    triage_id: str,
    caller: Caller,
    *,
    fix: bool,
    login: str | None = None,
    along_with: Callable[[Transaction], None] = lambda _: None,
) -> None:
    """This gives a stranger's text to an agent with a shell, so only a person may ask for it. `login`: on the forge."""

    def read(session: Session) -> tuple[Triage, Repository]:
        return (row := triage.get(session, triage_id)), session.get_one(Repository, row.repository_key)

    row, repository = await platform.database.read(read)
    settings, ground = platform.settings.overridden(caller.overrides), await ground_of(platform, repository)
    model, commit = check_model(model_for(settings, Purpose.CODE), settings), ground.tip.commit
    await platform.check_sandbox()
    agent = _agent(ground, row, Trade.REPRODUCER, "Reproduction", model)
    agent.recipe = (await platform.mirrors.of(agent.repo_url).examine(commit, load_recipe)).model_dump(mode="json")
    borrower = Borrower(platform, settings, ground.location, login, caller.may_use)
    await submission.fetch_submodules(borrower, Footing(commit, commit, None, frozenset()))
    agent.borrowed = sorted(borrower.private)
    caps = replace(Caps.of_settings(settings), max_cost_usd=settings.review_max_cost)

    def store(session: Session) -> None:
        row = triage.get(session, triage_id, lock=True)
        if row.is_reproducing:
            raise ConflictError("triage_busy", f"{row.reproducer_id} is already trying. Wait for it, or cancel it.")
        if not row.author:
            raise ConflictError("triage_busy", f"#{row.number} has not been read yet. Wait for its triage.")
        tx = _insert(platform, session, agent, row, "Reproduce the bug that the issue reports.", caps, caller)
        row.reproducer_id, row.wants_fix = agent.id, fix
        row.reproduction = Reproduction(allowed_by=caller.name).model_dump()
        if row.state == TriageState.HELD:
            # It was waiting for a person to take an interest.
            row.state, row.asked_by, row.problem = TriageState.QUEUED, caller.name, None
            errands.add(session, Kind.BACKLOG, row.repository_key)
        along_with(tx)

    await platform.database.write(store)


def _agent(ground: Ground, row: Triage, trade: Trade, noun: str, model: str) -> Agent:
    return Agent(
        trade=trade,
        name=headline(f"{noun} of #{row.number} {row.title}", MAX_NAME_CHARACTERS),
        created_by="",
        model=model,
        repo_url=ground.location.url,
        repository=ground.location.identity,
        may_borrow_more=False,
        base_commit=ground.tip.commit,
        base_branch=ground.tip.branch,
        recipe={},
        untrusted=True,
    )


def _insert(
    platform: Platform, session: Session, agent: Agent, row: Triage, task: str, caps: Caps, caller: Caller
) -> Transaction:
    agent.created_by = caller.name
    run = submission.first_run(agent, task, caps, agent.base_commit, background=agent.trade == Trade.TRIAGER)
    tx = submission.insert(platform, session, agent, run, caller)
    inbox.add(tx, task, caller.name, enclosure=Enclosure(visible(f"Issue #{row.number}: {row.title}\n\n{row.body}")))
    tx.report()
    return tx
