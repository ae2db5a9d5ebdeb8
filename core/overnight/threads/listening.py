"""A worker's ear on the forges: it sorts deliveries as they are stored, and asks for the errands that are due."""

from datetime import timedelta
from functools import partial
from typing import NamedTuple, NoReturn

import structlog
from sqlmodel import Session, col, func, select

from overnight.forge.hosts import Site
from overnight.runs.platform import Platform
from overnight.store import errands, marks
from overnight.store.bus import Listener
from overnight.store.database import take_turns
from overnight.store.errands import Kind
from overnight.store.tables import Repository, Thread, now
from overnight.threads import deliveries, endings, looking, sorting

CATCH_UP = timedelta(minutes=10)
"""How often deliveries that never came are looked for."""
POLLS_FOR_A_TENDING = 5
_TICK_SECONDS = 5
_LONGEST_BURST = timedelta(seconds=5)
_SYNC = timedelta(hours=1)
_EACH_ON_GITHUB = timedelta(seconds=5)
"""A poll is two requests, so all of them together take under a third of GitHub's 5,000 an hour."""

log = structlog.get_logger(__name__)


class _Terms(NamedTuple):
    site: Site
    polls: timedelta
    redelivers: bool
    at_once: bool
    """The process has just started, perhaps after downtime."""


async def listen(platform: Platform) -> NoReturn:
    tick = timedelta(seconds=min(platform.settings.poll_seconds or _TICK_SECONDS, _TICK_SECONDS))
    due, is_starting, more = now(), True, False
    with platform.database.bus.listen(deliveries.TOPIC) as listener:
        while True:
            was_behind, more = more, False
            try:
                if now() >= due:
                    due = now() + tick
                    await _plan(platform, is_starting=is_starting)
                    is_starting = False
                more = await sorting.sort(platform)
            except Exception as error:
                log.warning("the forges will be listened to again", error=repr(error))
            if more and not was_behind:
                await _let_burst_pass(listener)
            elif not more:
                await listener.wait(tick.total_seconds())


async def catch_up(platform: Platform) -> None:
    """For an API that has just started: what was sent while it was down is lost, though the workers stayed up."""
    try:
        await _plan(platform, is_starting=True)
    except Exception as error:
        log.warning("missed deliveries will be looked for later", error=repr(error))


async def _let_burst_pass(listener: Listener) -> None:
    """A forge waits only seconds for its answer, and on the embedded stack handling takes from the same core."""
    is_arriving, deadline = await listener.wait(0), now() + _LONGEST_BURST
    while is_arriving and now() < deadline:
        is_arriving = await listener.wait(1)


async def _plan(platform: Platform, *, is_starting: bool) -> None:
    for site in await platform.forges.connected():
        if await platform.forges.listens(site):
            app, polls = await platform.forges.app(site), timedelta(seconds=await platform.forges.poll_seconds(site))
            terms = _Terms(site, polls, redelivers=app is not None and app.has_hook, at_once=is_starting)
            if app:
                await platform.database.write(partial(_for_app, terms=terms))
            await platform.database.write(partial(_for_repositories, terms=terms))


def _for_app(session: Session, terms: _Terms) -> None:
    site, polls, redelivers, at_once = terms
    if marks.is_due(session, f"sync/{site.address}", timedelta() if at_once else polls * POLLS_FOR_A_TENDING or _SYNC):
        errands.add(session, Kind.SYNC, site.kind)
    if redelivers and marks.is_due(session, f"recover/{site.address}", timedelta() if at_once else CATCH_UP):
        errands.add(session, Kind.RECOVER, site.kind)


def _for_repositories(session: Session, terms: _Terms) -> None:
    """A token cannot ask for deliveries again, so what it may have missed is found by polling now and then."""
    site, polls, redelivers, at_once = terms
    marks.first(session, looking.listening_mark(site.address))
    take_turns(session.connection(), "deliveries")
    own, moment = select(Repository).filter_by(site=site.address).order_by(col(Repository.key)), now()
    wanted = col(Repository.watched) | (col(Repository.hooked) & (not redelivers))
    wanted |= col(Repository.installed) & bool(polls)
    others = session.exec(select(func.count()).select_from(own.where(wanted).subquery())).one() - 1
    every = max(polls or CATCH_UP, others * _EACH_ON_GITHUB if site.kind == "github" else timedelta())
    for repository in session.exec(own.where(wanted, (col(Repository.poll_at) <= moment) | at_once)).all():
        repository.poll_at = moment + every
        errands.add(session, Kind.POLL, repository.key)
    recent = col(Thread.is_open) | (col(Thread.outcome_at) > moment - endings.REVERT_WINDOW)
    followed = select(Thread.repository_key).where(col(Thread.base_branch).is_not(None), recent)
    wanted = col(Repository.key).in_(followed) & ((col(Repository.tend_at) <= moment) | at_once)
    for repository in session.exec(own.where(wanted)).all():
        repository.tend_at = moment + (polls * POLLS_FOR_A_TENDING or (_SYNC if redelivers else CATCH_UP))
        errands.add(session, Kind.TEND, repository.key)
