"""Giving each new delivery to an errand, or saying why it is ignored. It never asks a forge about one."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ValidationError
from sqlmodel import Session, col, select

from overnight.forge.hosts import Site
from overnight.runs.platform import Platform
from overnight.states import DeliveryState
from overnight.store import errands, indexed, threads
from overnight.store.database import take_turns
from overnight.store.errands import Kind
from overnight.store.tables import Delivery, Repository, Thread, Triage, now
from overnight.text import headline
from overnight.threads import deliveries, hints, repositories
from overnight.threads.hints import Hint, Names, Payload
from overnight.workspace.config import FILE_NAME
from overnight.workspace.location import locate

BATCH = 50


@dataclass(frozen=True)
class _Ear:
    site: Site
    names: Names
    has_app: bool


async def sort(platform: Platform) -> bool:
    """Returns whether there may be more."""
    new = select(Delivery).filter_by(state=DeliveryState.NEW).order_by(col(Delivery.received_at)).limit(BATCH)
    if not (batch := await platform.database.read(lambda session: session.exec(new).all())):
        return False
    ears: dict[str, _Ear] = {
        site.kind: _Ear(site, await repositories.names(platform, site), await platform.forges.app(site) is not None)
        for site in await platform.forges.connected()
    }
    # Anyone can write a comment that is slow to parse, and that must hold up no transaction.
    read = await asyncio.to_thread(lambda: {each.id: _read(each, ears.get(each.forge)) for each in batch})

    def change(session: Session) -> None:
        take_turns(session.connection(), "deliveries")
        for delivery in deliveries.still_new(session, list(read)):
            _sort(session, delivery, ears.get(delivery.forge), *read[delivery.id])

    await platform.database.write(change)
    return len(batch) == BATCH


def _read(delivery: Delivery, ear: _Ear | None) -> tuple[Payload, Hint]:
    try:
        payload = Payload.model_validate_json(delivery.payload)
    except ValidationError:
        return Payload(), Hint(
            "nothing", f"It does not have the shape of a `{delivery.event}` event that Overnight uses."
        )
    if ear:
        return payload, hints.read(delivery.event, payload, ear.names)
    fix = "GITEA_URL and GITEA_TOKEN" if delivery.forge == "gitea" else "GITHUB_TOKEN, or run `overnight github-app`"
    return payload, Hint("nothing", f"Overnight has no access to this forge. Set {fix}, then replay the delivery.")


def _sort(session: Session, delivery: Delivery, ear: _Ear | None, payload: Payload, hint: Hint) -> None:
    named, asked = payload.repository, []
    if ear:
        repository = (
            _note(session, ear.site, named.id, named.full_name) if named and hint.about != "installation" else None
        )
        asked = [errands.add(session, *each) for each in _errands(session, hint, ear, repository)]
        is_default = named and hint.about == "branch" and named.default_branch in (None, hint.where)
        if repository and is_default and (url := indexed.url_of(session, locate(repository.url).identity)):
            asked.append(errands.add(session, Kind.INDEX, url))
        # A push lists the files that it changed.
        if repository and is_default and FILE_NAME.encode() in delivery.payload:
            asked.append(errands.add(session, Kind.SCHEDULES, repository.url))
    delivery.action = payload.action and headline(payload.action, 100)
    delivery.sender = headline(payload.sender.login, 100) if payload.sender else None
    delivery.repository, delivery.number, delivery.remark = named.full_name if named else None, hint.number, hint.remark
    if asked:
        delivery.state, delivery.errand, delivery.queued_at = DeliveryState.QUEUED, asked[0], now()
    else:
        delivery.state, delivery.errand, delivery.outcome = DeliveryState.IGNORED, None, hint.otherwise


def _note(session: Session, site: Site, number: int, name: str) -> Repository:
    repository = threads.repository(session, site.address, number, name)
    repository.hooked = True
    if name not in (repository.name, repository.rumoured_name):
        repository.rumoured_name = name
        errands.add(session, Kind.TEND, repository.key)
    return repository


def _errands(session: Session, hint: Hint, ear: _Ear, repository: Repository | None) -> Sequence[tuple[Kind, str]]:
    if hint.about == "installation":
        return [(Kind.SYNC, ear.site.kind)] if ear.has_app else []
    if not repository:
        return []
    own = select(Thread.id).where(Thread.repository_key == repository.key, col(Thread.agent_id).is_not(None))
    match hint.about:
        case "repository":
            return [(Kind.TEND, repository.key)]
        case "branch" if session.exec(own.where(Thread.base_branch == hint.where).limit(1)).first():
            return [(Kind.TEND, repository.key)]
        case "commit":
            return [(Kind.LOOK, id) for id in session.exec(own.where(Thread.head == hint.where, Thread.is_open))]
        case "thread" if hint.number and hint.may_call:
            return [(Kind.LOOK, threads.thread(session, repository, hint.number).id)]
        case "thread":
            followed = col(Thread.agent_id).is_not(None) | col(Thread.reviewed)
            followed |= col(Thread.id).in_(select(Triage.thread_id).filter_by(number=hint.number))
            query = select(Thread.id).filter_by(repository_key=repository.key, number=hint.number).where(followed)
            return [(Kind.LOOK, id) for id in session.exec(query)]
    return []
