"""Accepting a task. Everything that can be known to be wrong is refused here, before a model is called."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from sqlmodel import Session, select

from overnight.closing import closing
from overnight.errors import ConflictError, InputError
from overnight.forge.hosts import forge_hosts, missing_token, open_forge
from overnight.models.catalog import check_model
from overnight.runs import branch
from overnight.runs.caps import Caps
from overnight.runs.platform import Platform
from overnight.sandbox.addresses import require_reachable
from overnight.settings import Settings
from overnight.store import inbox, queries
from overnight.store.database import take_turns
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent, Run
from overnight.text import count, headline, storable
from overnight.workspace.config import load_recipe
from overnight.workspace.location import Location, locate
from overnight.workspace.origin import Origin, Start, repository_root, uncommitted_paths
from overnight.workspace.recipe import Recipe

MAX_NAME_CHARACTERS = 100


@dataclass(frozen=True)
class Caller:
    name: str
    is_operator: bool = False
    """They run this stack, so whatever host they name counts as listed."""
    overrides: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    prompt: str
    repo: str
    ref: str | None = None
    checks: tuple[str, ...] = ()
    name: str | None = None
    model: str | None = None
    auto_create_pr: bool | None = False
    """None: where there is a forge."""
    caps: Caps = Caps()
    agent_id: str | None = None
    planning: bool = False
    background: bool = False


@dataclass(frozen=True)
class Idempotency:
    key: str
    request_hash: str


async def submit(platform: Platform, task: Task, caller: Caller, once: Idempotency | None = None) -> tuple[Agent, Run]:
    if earlier := await platform.database.read(lambda session: _earlier(session, task, caller, once)):
        return earlier
    settings = platform.settings.overridden(caller.overrides)
    location = await _locate(platform, settings, task.repo, caller)
    start, wants_pr = await _fetch(platform, settings, location, task)
    mirror = platform.mirrors.of(location.url)
    recipe = await mirror.examine(start.commit, partial(load_recipe, task_checks=task.checks))
    model = check_model(task.model or settings.model, settings)
    if settings.fallback_model:
        check_model(settings.fallback_model, settings)
    await platform.check_sandbox()
    notices = await _checkout_notices(location, await mirror.read(start.commit, ".gitmodules") is not None)
    notices |= _environment_notice(recipe, settings)
    notices |= {} if wants_pr else _no_pull_request_notice(settings, location, task)

    agent_id = task.agent_id or f"bc-{uuid.uuid4()}"
    name = headline(task.name or "", MAX_NAME_CHARACTERS) or headline(task.prompt, MAX_NAME_CHARACTERS) or "Task"
    run = Run(
        **task.caps.over(Caps.of_settings(settings)).columns(),
        id=f"run-{uuid.uuid4()}",
        agent_id=agent_id,
        prompt=storable(task.prompt),
        checks=list(dict.fromkeys(task.checks)),
        start_commit=start.commit,
        planning=task.planning,
        background=task.background,
    )
    agent = Agent(
        **provenance(caller, once),
        id=agent_id,
        name=name,
        model=model,
        repo_url=location.url,
        starting_ref=task.ref or start.branch,
        base_commit=start.commit,
        base_branch=start.branch,
        recipe=recipe.model_dump(mode="json"),
        branch=branch.name_for(name, run.id, start.branches),
        auto_create_pr=wants_pr,
        latest_run_id=run.id,
    )

    def store(session: Session) -> tuple[Agent, Run]:
        # The same request may have been stored while this one was fetching.
        take_turns(session.connection(), "new agent")
        if earlier := _earlier(session, task, caller, once):
            return earlier
        tx = insert(platform, session, agent, run, caller)
        inbox.add(tx, task.prompt, caller.name)
        for code, message in notices.items():
            tx.emit("notice", code=code, message=message)
        return agent, run

    return await platform.database.write(store)


def insert(platform: Platform, session: Session, agent: Agent, run: Run, caller: Caller) -> Transaction:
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


async def _locate(platform: Platform, settings: Settings, repo: str, caller: Caller) -> Location:
    location = locate(repo)
    if location.host is None:
        return await local_repository(platform, location)
    if not caller.is_operator:
        await require_reachable(location.host, location.port, await platform.allowed_hosts() | forge_hosts(settings))
    return location


async def _fetch(platform: Platform, settings: Settings, location: Location, task: Task) -> tuple[Start, bool]:
    """The starting point, and whether a pull request will be opened."""
    mirror = platform.mirrors.of(location.url)
    if forge := open_forge(location.url, settings):
        wants_pr = task.auto_create_pr is not False
        async with closing(forge):
            if wants_pr:
                await forge.check_access()
            start = await Origin(location, mirror, await forge.git_authorization()).fetch(task.ref)
        if wants_pr and not start.branch:
            problem = f"{location.url} has no default branch for a pull request to target. Start from a branch."
            raise InputError("invalid_branch_name", problem)
        return start, wants_pr
    if task.auto_create_pr and (variable := missing_token(location.url, settings)):
        raise InputError("integration_not_connected", f"A pull request needs a token. Set {variable}.")
    return await Origin(location, mirror).fetch(task.ref), False


async def _checkout_notices(location: Location, has_submodules: bool) -> dict[str, str]:
    notices = {}
    if location.is_local and (paths := await uncommitted_paths(Path(location.url))):
        notices["uncommitted_changes"] = storable(
            f"The run does not see the uncommitted changes in your checkout ({count(len(paths), 'path')}, such as "
            f"{paths[0]}), and leaves them alone. To include them, commit them and run again."
        )
    if has_submodules:
        notices["submodules"] = "Submodules are not checked out; their folders are empty in the sandbox."
    return notices


def _environment_notice(recipe: Recipe, settings: Settings) -> dict[str, str]:
    said = list(recipe.notices)
    if recipe.image and settings.sandbox in ("bubblewrap", "bwrap"):
        said.append(
            f"bubblewrap uses this machine's tools, not the image {recipe.image}; OVERNIGHT_SANDBOX=docker would."
        )
    return {"environment": " ".join(said)} if said else {}


def _no_pull_request_notice(settings: Settings, location: Location, task: Task) -> dict[str, str]:
    if task.auto_create_pr:
        return {"no_forge": "The repository is not on a configured forge, so the run publishes only a branch."}
    if task.auto_create_pr is None and (variable := missing_token(location.url, settings)):
        return {"no_forge": f"{variable} is not set, so the run pushes a branch and opens no pull request."}
    return {}
