"""Accepting a review. As with a task, what can be known to be wrong is refused before a model is called."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from sqlmodel import Session, select

from overnight.closing import closing
from overnight.context.foreign import visible
from overnight.errors import InputError
from overnight.forge.hosts import split_pull_url
from overnight.models.catalog import check_jobs, check_model
from overnight.models.jobs import Purpose, model_for
from overnight.review import rules
from overnight.runs import commits, control, starting, submission
from overnight.runs.borrowing import Borrower
from overnight.runs.caps import Caps
from overnight.runs.platform import Platform
from overnight.runs.starting import AdoptedPull, Footing
from overnight.runs.submission import MAX_NAME_CHARACTERS, Caller, Idempotency
from overnight.settings import Settings
from overnight.states import Trade
from overnight.store import inbox, reviews, threads
from overnight.store.database import take_turns
from overnight.store.inbox import Enclosure
from overnight.store.ledger import Transaction
from overnight.store.reviews import Record
from overnight.store.tables import Agent, Review
from overnight.text import clip, from_document, headline
from overnight.workspace.config import load_recipe, load_review_terms
from overnight.workspace.location import Location
from overnight.workspace.mirror import Read
from overnight.workspace.origin import Origin, Start
from overnight.workspace.recipe import ReviewTerms, Strategy

TASK = "Review the change."
_DESCRIPTION_CHARACTERS = 8000
_ATTRIBUTES_BYTES = 256 * 1024


@dataclass(frozen=True)
class Subject:
    """A change, fetched, with its target's terms."""

    location: Location
    head: str
    base: str
    target: Start
    terms: ReviewTerms
    name: str
    head_ref: str | None = None
    description: str = ""
    pull: AdoptedPull | None = None


@dataclass(frozen=True)
class Wish:
    post: bool = False
    """It joins the pull request's reviews, and shares their findings."""
    silent: bool = False
    automatic: bool = False
    focus: str = ""
    strategy: Strategy | None = None
    model: str | None = None
    caps: Caps = Caps()


async def of_range(platform: Platform, caller: Caller, repo: str, base: str | None, head: str | None) -> Subject:
    settings = platform.settings.overridden(caller.overrides)
    location = await submission.permitted(platform, settings, repo, caller)
    mirror = platform.mirrors.of(location.url)
    await starting.require_present_name(platform, settings, location)
    async with commits.origin_of(platform, settings, location.url, mirror) as origin:
        tip = await origin.fetch(head)
        base = base or _usual_base(location, tip)
        target = await origin.fetch(base)
    if not (shared := await mirror.merge_base(tip.commit, target.commit)):
        fix = "Name a `base` that it branched from, and fetch all history if the clone is shallow"
        raise InputError("invalid_branch_name", f"{head or 'HEAD'} shares no history with {base}. {fix}.")
    terms = await mirror.examine(target.commit, load_review_terms)
    branch = tip.branch if head in (None, "HEAD", tip.branch) else None
    name = f"{base}...{branch or head or 'HEAD'}"
    return Subject(location, tip.commit, shared, target, terms, name, branch, await mirror.messages(shared, tip.commit))


async def of_pull(platform: Platform, caller: Caller, url: str) -> Subject:
    settings = platform.settings.overridden(caller.overrides)
    address, number = split_pull_url(url)
    location = await submission.permitted(platform, settings, address, caller)
    await starting.require_present_name(platform, settings, location)
    if not (forge := await platform.forges.open(location.url, settings)):
        raise await platform.forges.not_connected(location.url, settings)
    async with closing(forge):
        origin = Origin(location, platform.mirrors.of(location.url), forge.git_authorization)
        return await of_open_pull(origin, location, await starting.open_pull(forge, number))


async def of_open_pull(origin: Origin, location: Location, pull: AdoptedPull) -> Subject:
    target, base = await starting.fetch_pull(origin, pull.state)
    terms, state = await origin.mirror.examine(target.commit, load_review_terms), pull.state
    name, description = f"#{state.number} {state.title}", f"{state.title}\n\n{state.body}"
    return Subject(location, state.head, base, target, terms, name, state.branch, description, pull)


async def submit(
    platform: Platform,
    subject: Subject,
    wish: Wish,
    caller: Caller,
    once: Idempotency | None = None,
    along_with: Callable[[Transaction], None] = lambda _: None,
) -> Record:
    settings, location = platform.settings.overridden(caller.overrides), subject.location
    mirror = platform.mirrors.of(location.url)
    check_jobs(settings)
    model = check_model(wish.model or model_for(settings, Purpose.REVIEW), settings)
    await platform.check_sandbox()
    await mirror.keep(subject.base)
    recipe = await mirror.examine(subject.base, load_recipe)
    changed = [change.path for change in await mirror.changes(subject.base, subject.head)]

    def guidance(paths: Collection[str], read: Read) -> tuple[dict[str, str], str]:
        return rules.load(paths, read, changed), from_document((read(".gitattributes") or b"")[:_ATTRIBUTES_BYTES])

    own_rules, attributes = await mirror.examine(subject.target.commit, guidance)
    borrower = Borrower(platform, settings, location, None, caller.may_use)
    notices = await submission.fetch_submodules(borrower, Footing(subject.head, subject.base, None, frozenset()))
    notices |= await submission.checkout_notice(location)
    agent = Agent(
        **submission.provenance(caller, once) | submission.reach(location, borrower, caller),
        trade=Trade.REVIEWER,
        name=headline(f"Review of {subject.name}", MAX_NAME_CHARACTERS),
        model=model,
        starting_ref=subject.head_ref,
        base_commit=subject.base,
        base_branch=subject.target.branch,
        recipe=recipe.model_dump(mode="json"),
        untrusted=subject.pull is not None and subject.pull.state.branch is None,
    )
    id, caps = agent.id, wish.caps.over(_caps(settings, subject.terms))
    run = submission.first_run(agent, f"{TASK} {wish.focus}".strip(), caps, subject.head, background=wish.automatic)
    terms = subject.terms.model_copy(update={"strategy": wish.strategy or subject.terms.strategy})
    review = Review(id=id, series=id, terms=terms.model_dump(mode="json"), rules=own_rules, attributes=attributes)
    review.pr_url = subject.pull.state.url if subject.pull else None
    review.silent, review.incremental = wish.silent or not wish.post, wish.automatic

    description = Enclosure(visible(clip(subject.description, _DESCRIPTION_CHARACTERS)))

    def store(session: Session) -> Record:
        take_turns(session.connection(), "new agent")
        if earlier := submission.made_before(session, caller, once):
            return reviews.get(session, earlier[0].id)
        # A pull request of our own may carry a fork's commits.
        if review.pr_url and session.exec(select(Agent.id).filter_by(pr_url=review.pr_url, untrusted=True)).first():
            agent.untrusted = True
        if subject.pull and wish.post:
            _join(session, review, subject.pull)
        tx = submission.insert(platform, session, agent, run, caller)
        session.add(review)
        inbox.add(tx, run.prompt, caller.name, enclosure=description)
        for code, message in notices.items():
            tx.emit("notice", code=code, message=message)
        tx.report()
        along_with(tx)
        return Record(review, agent, run)

    return await platform.database.write(store)


def _caps(settings: Settings, terms: ReviewTerms) -> Caps:
    """A repository may lower the installation's cap, and not raise it."""
    cost = min(settings.review_max_cost, terms.max_cost or settings.review_max_cost)
    return Caps(max_cost_usd=cost).over(Caps.of_settings(settings))


def _join(session: Session, review: Review, pull: AdoptedPull) -> None:
    """It supersedes any review of the pull request that has not ended."""
    repository = threads.repository(session, pull.site, pull.repository.id, pull.repository.full_name)
    thread = threads.thread(session, repository, pull.state.number)
    for earlier in reviews.of_series(session, thread.id):
        if not earlier.run.settled:
            control.halt(Transaction.on_latest_run(session, earlier.agent.id))
    review.series = review.thread_id = thread.id
    thread.reviewed = True


def _usual_base(location: Location, head: Start) -> str:
    # A checkout's own default is merely the branch that it has checked out.
    usual = [head.default] if not location.is_local else ["main", "master", "trunk", "develop"]
    if base := next((name for name in usual if name in head.branches), None):
        return base
    raise InputError("invalid_branch_name", "Name the `base`: the branch that the change would be merged into.")
