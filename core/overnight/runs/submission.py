"""Accepting a task. Everything that can be known to be wrong is refused here, before a model is called."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from sqlmodel import Session, select

from overnight.agent.mcp import sealing
from overnight.agent.mcp.servers import McpServer
from overnight.errors import ConflictError, ForbiddenError, InputError
from overnight.forge.hosts import forge_hosts
from overnight.forge.types import Person
from overnight.models.catalog import check_jobs, check_model
from overnight.models.jobs import Purpose, model_for
from overnight.runs import branch, starting
from overnight.runs.borrowing import Borrower
from overnight.runs.caps import Caps
from overnight.runs.notices import hooks
from overnight.runs.notices.hooks import Target
from overnight.runs.platform import Platform
from overnight.runs.starting import Footing, Source
from overnight.sandbox.addresses import require_reachable
from overnight.settings import Settings
from overnight.store import inbox, queries, threads
from overnight.store.database import take_turns
from overnight.store.inbox import NOTHING, Enclosure
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent, Hook, Run, Toolset
from overnight.text import clip, count, headline, storable
from overnight.workspace import submodules
from overnight.workspace.config import load_recipe
from overnight.workspace.location import Location, locate
from overnight.workspace.origin import repository_root, uncommitted_paths
from overnight.workspace.recipe import Recipe

MAX_NAME_CHARACTERS = 100


@dataclass(frozen=True)
class Caller:
    name: str
    is_operator: bool = False
    """They run this stack, so whatever host they name counts as listed."""
    overrides: Mapping[str, Any] = field(default_factory=dict)
    may_use: Callable[[str], Awaitable[bool]] | None = None
    """Asked with a repository's identity. None: they may use any."""


@dataclass(frozen=True)
class Task:
    prompt: str
    repo: str
    source: Source = Source()
    checks: tuple[str, ...] = ()
    name: str | None = None
    model: str | None = None
    caps: Caps = Caps()
    agent_id: str | None = None
    planning: bool = False
    background: bool = False
    enclosure: Enclosure = NOTHING
    servers: Sequence[McpServer] = ()
    webhook: Target | None = None
    requester: Person | None = None
    """Who asked for it on a forge."""
    key: str | None = None
    """Of its input."""


@dataclass(frozen=True)
class Idempotency:
    key: str
    request_hash: str


async def submit(
    platform: Platform,
    task: Task,
    caller: Caller,
    once: Idempotency | None = None,
    along_with: Callable[[Transaction], None] = lambda _: None,
) -> tuple[Agent, Run]:
    if earlier := await platform.database.read(lambda session: _earlier(session, task, caller, once)):
        return earlier
    settings = platform.settings.overridden(caller.overrides)
    location = await permitted(platform, settings, task.repo, caller)
    footing = await starting.find(platform, settings, location, task.source)
    recipe = await platform.mirrors.of(location.url).examine(
        footing.base, partial(load_recipe, task_checks=task.checks)
    )
    check_jobs(settings)
    model = check_model(task.model or model_for(settings, Purpose.CODE), settings)
    await platform.check_sandbox()
    notices = await checkout_notice(location) | _environment_notice(recipe, settings)
    borrower = Borrower(platform, settings, location, task.requester.login if task.requester else None, caller.may_use)
    notices |= await fetch_submodules(borrower, footing)
    notices |= await _no_pull_request_notice(platform, settings, location, task, footing)
    facts = provenance(caller, once) | reach(location, borrower, caller)
    facts |= {"model": model, "recipe": recipe.model_dump(mode="json")}
    agent, run = records(task, footing, Caps.of_settings(settings), facts)
    hook = await hooks.make(platform, task.webhook, "json", caller.name) if task.webhook else None
    servers = await sealing.seal(platform.keyring, task.servers) if task.servers else None

    def store(session: Session) -> tuple[Agent, Run]:
        # The same request may have been stored while this one was fetching.
        take_turns(session.connection(), "new agent")
        if earlier := _earlier(session, task, caller, once):
            return earlier
        tx = insert(platform, session, agent, run, caller)
        inbox.add(tx, task.prompt, caller.name, task.key, task.enclosure)
        session.add_all([Toolset(agent_id=agent.id, sealed=servers)] if servers else [])
        session.add_all([Hook.model_validate(hook, update={"agent_id": agent.id})] if hook else [])
        _adopt(tx, footing)
        for code, message in notices.items():
            tx.emit("notice", code=code, message=message)
        along_with(tx)
        return agent, run

    return await platform.database.write(store)


def reach(location: Location, borrower: Borrower, caller: Caller) -> dict[str, Any]:
    """An agent's columns that say which repositories it uses."""
    return {
        "repo_url": location.url,
        "repository": location.identity,
        "borrowed": sorted(borrower.private),
        "may_borrow_more": not caller.may_use,
    }


def records(task: Task, footing: Footing, defaults: Caps, facts: dict[str, Any]) -> tuple[Agent, Run]:
    who = task.requester
    agent = Agent(
        **facts,
        name=headline(task.name or "", MAX_NAME_CHARACTERS) or headline(task.prompt, MAX_NAME_CHARACTERS) or "Task",
        starting_ref=task.source.ref or footing.branch or footing.target,
        base_commit=footing.base,
        base_branch=footing.target,
        auto_create_pr=footing.wants_pr,
        untrusted=footing.untrusted,
        requester={"login": who.login, "name": storable(who.name), "email": who.email} if who else None,
    )
    agent.id = task.agent_id or agent.id
    run = first_run(agent, task.prompt, task.caps.over(defaults), footing.commit, background=task.background)
    run.checks, run.planning = list(dict.fromkeys(task.checks)), task.planning
    agent.branch = footing.branch or branch.name_for(agent.name, run.id, footing.branches)
    return agent, run


def first_run(agent: Agent, prompt: str, caps: Caps, start: str, *, background: bool) -> Run:
    return Run(
        **caps.columns(),
        id=agent.latest_run_id,
        agent_id=agent.id,
        prompt=storable(prompt),
        checks=[],
        start_commit=start,
        background=background,
    )


def _adopt(tx: Transaction, footing: Footing) -> None:
    if footing.branch:
        tx.agent.adopted, tx.agent.pushed_commit = True, footing.commit
    if pull := footing.pull:
        repository = threads.repository(tx.session, pull.site, pull.repository.id, pull.repository.full_name)
        thread = threads.thread(tx.session, repository, pull.state.number)
        thread.agent_id, thread.head, thread.base_branch = tx.agent.id, footing.commit, footing.target
        tx.agent.pr_url, tx.agent.pull = pull.state.url, thread.id


def insert(platform: Platform, session: Session, agent: Agent, run: Run, caller: Caller) -> Transaction:
    run.started_by = caller.name
    for record in (agent, run):
        session.add(record)
        session.flush()
    platform.lend(run.id, caller.overrides)
    tx = Transaction(session, agent, run)
    tx.wake()
    return tx


def provenance(caller: Caller, once: Idempotency | None) -> dict[str, Any]:
    repeatable = {"idempotency_key": _scoped(caller, once), "request_hash": once.request_hash} if once else {}
    return {"created_by": caller.name, **repeatable}


def made_before(session: Session, caller: Caller, once: Idempotency | None) -> tuple[Agent, Run] | None:
    if not once:
        return None
    agent = session.exec(select(Agent).where(Agent.idempotency_key == _scoped(caller, once))).first()
    if agent and agent.request_hash != once.request_hash:
        raise ConflictError(
            "idempotency_key_conflict",
            f"This Idempotency-Key already made {agent.id}, from another request. Use a new key for a new task.",
        )
    return (agent, queries.all_runs(session, agent.id)[0]) if agent else None


def _scoped(caller: Caller, once: Idempotency) -> str:
    return f"{caller.name}:{once.key}"


def _earlier(session: Session, task: Task, caller: Caller, once: Idempotency | None) -> tuple[Agent, Run] | None:
    made = made_before(session, caller, once)
    if not made and task.agent_id and session.get(Agent, task.agent_id):
        raise ConflictError("agent_id_conflict", f"{task.agent_id} exists. Read it, or choose a new `agentId`.")
    return made


async def local_repository(platform: Platform, location: Location) -> Location:
    if not platform.embedded:
        raise InputError("validation_error", "This server cannot reach a folder. Give the repository's URL.")
    return Location(str(await repository_root(Path(location.url))))


async def _require_use(caller: Caller, location: Location) -> None:
    if caller.may_use and not await caller.may_use(location.identity):
        fix = "Ask an admin to grant it, or link a GitHub account that may write to it"
        raise ForbiddenError("repository_access", f"You may not use {location.display}. {fix}.")


async def permitted(platform: Platform, settings: Settings, repo: str, caller: Caller) -> Location:
    location = locate(repo)
    await _require_use(caller, location)
    if location.host is None:
        await _require_use(caller, root := await local_repository(platform, location))
        return root
    if not caller.is_operator:
        await require_reachable(location.host, location.port, await platform.allowed_hosts() | forge_hosts(settings))
    return location


async def fetch_submodules(borrower: Borrower, footing: Footing) -> dict[str, str]:
    url = borrower.parent.url
    found = await submodules.gather(
        borrower.platform.mirrors.of(url), url, footing.base, footing.commit, borrower.fetch
    )
    empty = [f"{each.path} stays empty. {each.problem}" for each in found if not each.mirror]
    return {"submodules": storable(clip("\n".join(f"The submodule {each}" for each in empty), 4000))} if empty else {}


async def checkout_notice(location: Location) -> dict[str, str]:
    notices = {}
    if location.is_local and (paths := await uncommitted_paths(Path(location.url))):
        notices["uncommitted_changes"] = storable(
            f"The run does not see the uncommitted changes in your checkout ({count(len(paths), 'path')}, such as "
            f"{paths[0]}), and leaves them alone. To include them, commit them and run again."
        )
    return notices


def _environment_notice(recipe: Recipe, settings: Settings) -> dict[str, str]:
    said = list(recipe.notices)
    if recipe.image and settings.sandbox in ("bubblewrap", "bwrap"):
        said.append(
            f"bubblewrap uses this machine's tools, not the image {recipe.image}; OVERNIGHT_SANDBOX=docker would."
        )
    return {"environment": " ".join(said)} if said else {}


async def _no_pull_request_notice(
    platform: Platform, settings: Settings, location: Location, task: Task, footing: Footing
) -> dict[str, str]:
    if footing.wants_pr or footing.branch or task.source.auto_create_pr is False:
        return {}
    if task.source.auto_create_pr:
        return {"no_forge": "The repository is not on a configured forge, so the run publishes only a branch."}
    fix = await platform.forges.lack(location.url, settings)
    return {"no_forge": f"The run pushes a branch and opens no pull request. {fix}"} if fix else {}
