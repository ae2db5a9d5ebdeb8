"""Hearing of changes without a delivery: by polling, and by asking GitHub to send what it could not."""

from contextlib import suppress
from datetime import timedelta

from sqlmodel import Session, col, select

from overnight.errors import InputError
from overnight.forge.app import Sent
from overnight.forge.rest import RefusedError
from overnight.runs.platform import Platform
from overnight.store import errands, marks, threads
from overnight.store.errands import Kind
from overnight.store.tables import Delivery, Repository, Thread, now
from overnight.threads import endings, looking, repositories

REDELIVERY_WINDOW = timedelta(days=3)
"""GitHub's."""
_PERSISTENCE = timedelta(hours=1)
"""For how long a delivery that keeps failing is asked for again."""
_OVERLAP = timedelta(minutes=10)
"""A forge may list a thing minutes after the time that it gives it."""


async def poll(platform: Platform, key: str) -> None:
    repository = await platform.database.read(lambda session: session.get_one(Repository, key))
    since, began = max(repository.updates_since, now() - looking.HORIZON) - _OVERLAP, now()
    async with repositories.reach(platform, repository) as forge:
        updates = await forge.updates(since)

    def record(session: Session) -> None:
        for update in updates:
            thread = threads.thread(session, repository, update.number)
            if thread.polled != update.appearance:
                thread.polled = update.appearance
                errands.add(session, Kind.LOOK, thread.id)
        row = session.get_one(Repository, key)
        row.updates_since, row.problem = began, None

    await platform.database.write(record)


async def tend(platform: Platform, key: str) -> list[str]:
    """Checks and conflicts do not count as updates of a pull request, so those that we follow are read whole."""
    repository = await platform.database.read(lambda session: session.get_one(Repository, key))
    name = repository.name
    async with repositories.reach(platform, repository) as forge:
        effects = await endings.find_reverts(platform, forge, repository)

    def record(session: Session) -> list[int]:
        session.get_one(Repository, key).problem = None
        query = select(Thread).filter_by(repository_key=key, is_open=True).where(col(Thread.agent_id).is_not(None))
        followed = session.exec(query.where(col(Thread.base_branch).is_not(None)).order_by(col(Thread.id))).all()
        for thread in followed:
            errands.add(session, Kind.LOOK, thread.id)
        return [thread.number for thread in followed]

    effects += [f"Had #{number} read again." for number in await platform.database.write(record)]
    return effects + [f"Followed the rename of {name}."] * (name != repository.name)


async def recover(platform: Platform, kind: str) -> None:
    if not (site := platform.forges.site(kind)) or not (app := await platform.forges.app(site)):
        return
    mark, began = f"recovered/{site.address}", now()

    def start(session: Session) -> tuple[float, float]:
        listening = marks.first(session, looking.listening_mark(site.address))
        return listening.timestamp(), (marks.get(session, mark) or listening).timestamp()

    listening, last = await platform.database.write(start)
    since = max(
        listening - looking.CLOCK_SKEW.total_seconds(),
        last - _OVERLAP.total_seconds(),
        (began - REDELIVERY_WINDOW).timestamp(),
    )
    latest: dict[str, Sent] = {}
    async with platform.forges.as_app(site, app) as client:
        async for sent in client.deliveries():
            if sent.delivered_at.timestamp() < since:
                break
            latest.setdefault(sent.guid, sent)
        # Even one that was answered may be missing, after a restore from a backup.
        for guid in await platform.database.write(lambda session: _missing(session, list(reversed(latest)))):
            with suppress(RefusedError, InputError):
                await client.redeliver(latest[guid])
    await platform.database.write(lambda session: marks.put(session, mark, began))


def _missing(session: Session, ids: list[str]) -> list[str]:
    absent = [id for id in ids if not session.exec(select(Delivery.id).filter_by(id=id)).first()]
    return [id for id in absent if now() - marks.first(session, f"redelivered/{id}") < _PERSISTENCE]
