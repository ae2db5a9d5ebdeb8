"""Keeping schedules in step with repositories' own files."""

from datetime import timedelta

from sqlmodel import Session, select, update

from overnight.errors import InputError, UnreachableError
from overnight.runs.platform import Platform
from overnight.runs.submission import Caller
from overnight.runs.sweeping import schedules
from overnight.store import errands, marks
from overnight.store.errands import Kind
from overnight.store.tables import Repository, Schedule
from overnight.text import count
from overnight.workspace.config import FILE_NAME
from overnight.workspace.location import locate

_EVERY = timedelta(hours=1)


def ask_for_due(session: Session) -> None:
    """A push that is delivered is acted on at once. This is for repositories that are polled, or on no forge."""
    if marks.is_due(session, "schedule files", _EVERY):
        watched = [each.url for each in session.exec(select(Repository).filter_by(watched=True))]
        for url in {*watched, *session.exec(select(Schedule.repo_url).filter_by(in_file=True))}:
            errands.add(session, Kind.SCHEDULES, url)


async def read(platform: Platform, url: str) -> list[str]:
    """Returns what it did."""
    identity = locate(url).identity

    async def may_use(repository: str) -> bool:
        return repository == identity

    async def show(problem: str | None) -> None:
        own = update(Schedule).filter_by(repository=identity, in_file=True, paused=False)
        await platform.database.write(lambda session: session.exec(own.values(problem=problem)))

    try:
        # The address is from a connected forge, or was checked when its first schedule was made.
        found = await schedules.read_file(platform, url, Caller(FILE_NAME, is_operator=True, may_use=may_use))
    except (InputError, UnreachableError) as error:
        await show(error.message)
        raise
    await show(None)
    return [f"{FILE_NAME} has {count(len(found), 'schedule')}."]
