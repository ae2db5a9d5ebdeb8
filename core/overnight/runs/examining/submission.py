"""Accepting an exam."""

from dataclasses import dataclass, replace
from functools import partial

from sqlmodel import Session

from overnight.errors import InputError, UnreachableError
from overnight.evaluation.results import UNREACHABLE
from overnight.evaluation.tasks import HiddenTask
from overnight.models.catalog import check_jobs, check_model
from overnight.models.jobs import Purpose, model_for
from overnight.runs import commits, submission
from overnight.runs.borrowing import Borrower
from overnight.runs.caps import Caps
from overnight.runs.platform import Platform
from overnight.runs.starting import Source, find
from overnight.runs.submission import Caller, Idempotency, Task
from overnight.states import Trade
from overnight.store import inbox
from overnight.store.database import take_turns
from overnight.store.tables import Agent, Exam
from overnight.workspace.config import load_recipe
from overnight.workspace.environment import OFFLINE

_NO_MODEL = "none"


@dataclass(frozen=True)
class Wish:
    task: HiddenTask
    model: str | None
    caps: Caps
    check_only: bool
    online: bool


async def submit(platform: Platform, wish: Wish, caller: Caller, once: Idempotency | None) -> Agent:
    if made := await platform.database.read(lambda session: submission.made_before(session, caller, once)):
        return made[0]
    settings, task, model = platform.settings.overridden(caller.overrides), wish.task, _NO_MODEL
    if not wish.check_only:
        check_jobs(settings)
        model = check_model(wish.model or model_for(settings, Purpose.CODE), settings)
    location = await submission.permitted(platform, settings, task.repo, caller)
    source = Source(task.base)
    try:
        footing, mirror = await find(platform, settings, location, source), platform.mirrors.of(location.url)
        if task.fix:
            async with commits.origin_of(platform, settings, location.url, mirror) as origin:
                task = task.changed(fix=(await origin.fetch(task.fix)).commit)
    except UnreachableError as error:
        raise InputError(UNREACHABLE, error.message) from None
    # Set-up's secrets are for commands that were committed, and any member can write a task's.
    footing = replace(footing, untrusted=bool(task.setup) and not caller.is_operator)
    recipe = await mirror.examine(footing.base, partial(load_recipe, task_checks=task.test_command))
    await platform.check_sandbox()
    borrower = Borrower(platform, settings, location, None, caller.may_use)
    await submission.fetch_submodules(borrower, footing)
    facts = submission.provenance(caller, once) | submission.reach(location, borrower, caller)
    facts |= {
        "trade": Trade.EXAMINEE,
        "model": model,
        "recipe": recipe.model_copy(update={"setup": (*recipe.setup, *task.setup)}).model_dump(mode="json"),
    }
    name = f"Evaluation: {task.id or task.statement}"
    work = Task(task.statement, task.repo, source, name=name, caps=wish.caps, background=True)
    agent, run = submission.records(work, footing, Caps.of_settings(settings), facts)

    def store(session: Session) -> Agent:
        take_turns(session.connection(), "new agent")
        if made := submission.made_before(session, caller, once):
            return made[0]
        tx = submission.insert(platform, session, agent, run, caller)
        inbox.add(tx, task.statement, caller.name)
        session.add(Exam(agent_id=agent.id, task=task.model_dump(), check_only=wish.check_only, online=wish.online))
        if recipe.setup and not wish.online:
            tx.tell_model(OFFLINE)
        return agent

    return await platform.database.write(store)
