"""The repositories that an installation hears from, and reaching each on its forge."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlmodel import Session, col, select

from overnight.closing import closing
from overnight.errors import InputError, NotFoundError
from overnight.forge import wire
from overnight.forge.access import NAME_THE_FORGE
from overnight.forge.base import Forge
from overnight.forge.hosts import Site, hosted
from overnight.forge.rest import MissingError
from overnight.runs.platform import Platform
from overnight.store import threads
from overnight.store.tables import Repository, now
from overnight.threads.hints import Names
from overnight.threads.renaming import rename
from overnight.workspace.location import locate


async def names(platform: Platform, site: Site) -> Names:
    settings, app = platform.settings, await platform.forges.app(site)
    handles = [settings.handle, *([app.slug.lower()] if app and app.slug else [])]
    return Names(handles, settings.label.lower())


def site_of(platform: Platform, repository: Repository) -> Site | None:
    place = hosted(repository.url, platform.settings)
    return place.site if place else None


@asynccontextmanager
async def reach(platform: Platform, repository: Repository) -> AsyncIterator[Forge]:
    """By its number, since its name may have changed, and the old one may now be another repository's."""
    for name in dict.fromkeys(filter(None, (repository.name, repository.rumoured_name))):
        if not (forge := await platform.forges.open(f"{repository.site}/{name}.git")):
            continue
        async with closing(forge):
            try:
                found = await forge.repository()
            except MissingError:
                continue
            if threads.repository_key(repository.site, found.id) == repository.key:
                await rename(platform, repository, found.full_name)
                yield forge
                return
    fix = "Check that it exists, and that the GitHub App is installed on it or the token can see it"
    raise InputError("forge_not_found", f"Overnight cannot reach {repository.name}. {fix}.")


async def sync(platform: Platform, kind: str) -> list[str]:
    """Make the records match the App's installations. Returns what changed."""
    if not (site := platform.forges.site(kind)) or not (app := await platform.forges.app(site)):
        return []
    async with platform.forges.as_app(site, app) as client:
        given = await client.repositories()

    def record(session: Session) -> tuple[list[str], list[Repository]]:
        before = set(session.exec(select(Repository.key).filter_by(site=site.address, installed=True)))
        rows = [threads.repository(session, site.address, each.id, each.full_name) for each in given]
        added = [row for row in rows if row.key not in before]
        removed = [session.get_one(Repository, key) for key in before - {row.key for row in rows}]
        for row in added + removed:
            row.installed, row.problem = row.key not in before, None
        return [f"Added {row.name}." for row in added] + [f"Removed {row.name}." for row in removed], rows

    changes, rows = await platform.database.write(record)
    for row, each in zip(rows, given, strict=True):
        await rename(platform, row, each.full_name)
    return changes


async def watch(platform: Platform, url: str) -> Repository:
    location = locate(url)
    if not (forge := await platform.forges.open(location.url)):
        fix = await platform.forges.lack(location.url) or NAME_THE_FORGE
        raise InputError("integration_not_connected", f"The server has no access to that repository's forge. {fix}")
    async with closing(forge):
        found: wire.Repository = await forge.repository()

    def record(session: Session) -> Repository:
        repository = threads.repository(session, forge.site, found.id, found.full_name)
        if not repository.watched:
            repository.watched, repository.poll_at, repository.updates_since = True, now(), now()
        return repository

    repository = await platform.database.write(record)
    await rename(platform, repository, found.full_name)
    return repository


def unwatch(session: Session, url: str) -> Repository:
    for repository in known(session):
        if repository.watched and locate(repository.url).identity == locate(url).identity:
            repository.watched = False
            return repository
    raise NotFoundError(
        "repository_not_found", "That repository is not watched. `overnight repos` lists those that are."
    )


def known(session: Session) -> list[Repository]:
    wanted = col(Repository.installed) | col(Repository.watched) | col(Repository.hooked)
    return list(session.exec(select(Repository).where(wanted).order_by(col(Repository.name))))
