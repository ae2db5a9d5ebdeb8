"""Giving each new delivery to an errand, or saying why it is ignored. It never asks a forge about one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import ValidationError
from sqlmodel import Session, col, select

from overnight.forge.hosts import Site
from overnight.runs.platform import Platform
from overnight.states import DeliveryState
from overnight.store import errands, threads
from overnight.store.database import take_turns
from overnight.store.errands import Kind
from overnight.store.tables import Delivery, Repository, Thread, now
from overnight.text import headline
from overnight.threads import deliveries, hints, repositories
from overnight.threads.hints import Hint, Names, Payload

BATCH = 50


@dataclass(frozen=True)
class _Ear:
    site: Site
    names: Names
    has_app: bool


async def sort(platform: Platform) -> bool:
    """Returns whether there may be more."""
    new = select(Delivery).filter_by(state=DeliveryState.NEW).order_by(col(Delivery.received_at)).limit(BATCH)
    any_new = select(Delivery.id).filter_by(state=DeliveryState.NEW).limit(1)
    if not await platform.database.read(lambda session: session.exec(any_new).first()):
        return False
    ears: dict[str, _Ear] = {
        site.kind: _Ear(site, await repositories.names(platform, site), await platform.forges.app(site) is not None)
        for site in await platform.forges.connected()
    }

    def change(session: Session) -> bool:
        take_turns(session.connection(), "deliveries")
        batch = session.exec(new).all()
        for delivery in batch:
            _sort(session, delivery, ears)
        return len(batch) == BATCH

    return await platform.database.write(change)


def _sort(session: Session, delivery: Delivery, ears: Mapping[str, _Ear]) -> None:
    delivery.state, delivery.errand = DeliveryState.IGNORED, None
    try:
        payload = Payload.model_validate_json(deliveries.payload_of(delivery))
    except ValidationError:
        delivery.outcome = f"It does not have the shape of a `{delivery.event}` event that Overnight uses."
        return
    delivery.action = payload.action and headline(payload.action, 100)
    delivery.sender = headline(payload.sender.login, 100) if payload.sender else None
    delivery.repository = payload.repository.full_name if payload.repository else None
    if not (ear := ears.get(delivery.forge)):
        fix = (
            "GITEA_URL and GITEA_TOKEN" if delivery.forge == "gitea" else "GITHUB_TOKEN, or run `overnight github-app`"
        )
        delivery.outcome = f"Overnight has no access to this forge. Set {fix}, then replay the delivery."
        return
    hint = hints.read(delivery.event, payload, ear.names)
    delivery.number, delivery.remark = hint.number, hint.remark
    repository = None
    if (named := payload.repository) and hint.about != "installation":
        repository = _note(session, ear.site, named.id, named.full_name)
    if asked := [errands.add(session, *each) for each in _errands(session, hint, ear, repository)]:
        delivery.state, delivery.errand, delivery.queued_at = DeliveryState.QUEUED, asked[0], now()
    else:
        delivery.outcome = hint.otherwise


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
            return [(Kind.LOOK, id) for id in session.exec(own.where(Thread.number == hint.number))]
    return []
