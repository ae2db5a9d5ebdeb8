"""Putting issues in a repository's queue."""

import secrets

from sqlmodel import Session

from overnight.closing import closing
from overnight.errors import InputError
from overnight.forge.access import NAME_THE_FORGE
from overnight.forge.base import Forge
from overnight.forge.rest import MissingError
from overnight.forge.types import Topic
from overnight.models.catalog import check_model
from overnight.models.jobs import Purpose, model_for
from overnight.runs import submission
from overnight.runs.platform import Platform
from overnight.runs.submission import Caller
from overnight.states import TriageState
from overnight.store import errands, threads, triage
from overnight.store.database import insert_into, take_turns
from overnight.store.errands import Kind
from overnight.store.tables import Backlog, Repository, Triage
from overnight.text import clip
from overnight.triage.types import MAX_TEXT_CHARACTERS
from overnight.workspace.location import locate

MAX_BACKLOG = 5000


async def for_issue(platform: Platform, caller: Caller, repo: str, number: int) -> Triage:
    async with closing(await _open(platform, caller, repo)) as forge:
        found = await forge.repository()
        try:
            topic = await forge.topic(number)
        except MissingError as error:
            raise InputError(error.code, f"{found.full_name} has no issue #{number}. Check the number.") from None
    if topic.is_pull:
        raise InputError("validation_error", f"#{number} is a pull request. `overnight review` reads those.")

    def record(session: Session) -> Triage:
        repository = threads.repository(session, forge.site, found.id, found.full_name)
        row = enqueue(session, repository, number, topic.title, caller.name)
        errands.add(session, Kind.BACKLOG, repository.key)
        return row

    return await platform.database.write(record)


async def for_backlog(platform: Platform, caller: Caller, repo: str, limit: int) -> Backlog:
    async with closing(await _open(platform, caller, repo)) as forge:
        found = await forge.repository()

    def record(session: Session) -> Backlog:
        backlog = backlog_of(session, threads.repository(session, forge.site, found.id, found.full_name).key)
        backlog.asked_by, backlog.limit, backlog.problem = caller.name, limit, None
        errands.add(session, Kind.BACKLOG, backlog.repository_key)
        return backlog

    return await platform.database.write(record)


def backlog_of(session: Session, key: str) -> Backlog:
    session.exec(insert_into(session, Backlog).values(repository_key=key, limit=0).on_conflict_do_nothing())
    return session.get_one(Backlog, key, with_for_update=True)


def row_for(session: Session, repository: Repository, number: int, title: str, by: str) -> Triage:
    """Locked, and new ones are held."""
    take_turns(session.connection(), f"triage/{repository.key}")
    thread = threads.thread(session, repository, number)
    if known := triage.of_thread(session, thread.id, lock=True):
        return known
    row = Triage(
        id=f"tri-{secrets.token_hex(8)}",
        thread_id=thread.id,
        repository_key=repository.key,
        repository=locate(repository.url).identity,
        number=number,
        title=title,
        state=TriageState.HELD,
        asked_by=by,
    )
    session.add(row)
    session.flush()
    return row


def enqueue(session: Session, repository: Repository, number: int, title: str, by: str) -> Triage:
    row = row_for(session, repository, number, title, by)
    if not row.is_pending:
        row.state, row.asked_by, row.problem = TriageState.QUEUED, by, None
    return row


def take_text(row: Triage, topic: Topic, *, trusted: bool) -> None:
    """A person's agreement was to the old text."""
    text = topic.title, clip(topic.opening.text, MAX_TEXT_CHARACTERS)
    row.accepted_by = row.accepted_by if text == (row.title, row.body) else None
    row.title, row.body = text
    row.author, row.trusted, row.is_open = topic.opening.author.login, trusted, topic.is_open


async def _open(platform: Platform, caller: Caller, repo: str) -> Forge:
    """With the server's own settings, which are all that the queue will have."""
    location = await submission.permitted(platform, platform.settings, repo, caller)
    check_model(model_for(platform.settings, Purpose.TRIAGE), platform.settings)
    if forge := await platform.forges.open(location.url):
        return forge
    fix = await platform.forges.lack(location.url) or NAME_THE_FORGE
    raise InputError("integration_not_connected", f"Triage needs the server to have access to the forge. {fix}")
