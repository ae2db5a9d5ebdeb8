"""Which runs may work now. A run holds a slot from its first stage until it rests or ends."""

from collections import Counter

from sqlmodel import Session, col, select

from overnight.settings import Settings
from overnight.states import Trade
from overnight.store import outbox, projects
from overnight.store.database import take_turns
from overnight.store.ledger import Transaction
from overnight.store.tables import Slot, now
from overnight.workspace.location import locate

RECHECK_SECONDS = 300
"""A run is woken when its turn comes. This is for caps that were raised meanwhile."""


def admit(tx: Transaction, settings: Settings) -> bool:
    session, run = tx.session, tx.run
    if (slot := session.get(Slot, run.id)) and slot.granted:
        return True
    take_turns(session.connection(), "slots")
    is_new, is_rollout = not slot, tx.agent.trade == Trade.APPRENTICE
    if is_new:
        repository = locate(tx.agent.repo_url).identity
        new = Slot(run_id=run.id, repository=repository, background=run.background, since=run.created_at)
        new.rollout, new.project = is_rollout, tx.agent.project_id
        if new.project and tx.agent.trade != Trade.WORKER:
            # Finished work would go stale while the queue waited behind more workers.
            new.since = projects.get(session, new.project).created_at
        session.add(new)
    _fill(session, settings, asking=run.id)
    granted = session.get_one(Slot, run.id).granted
    if is_new and not granted:
        caps = "OVERNIGHT_MAX_ACTIVE_RUNS and OVERNIGHT_MAX_ACTIVE_RUNS_PER_REPOSITORY"
        caps = f"OVERNIGHT_WEIGHTS_AT_ONCE, {caps}" if is_rollout else caps
        tx.emit("notice", code="queued", message=f"Waiting for other runs to end. {caps} set how many work at once.")
    return granted


def release(tx: Transaction, settings: Settings) -> None:
    if tx.session.get(Slot, tx.run.id):
        take_turns(tx.session.connection(), "slots")
        tx.session.delete(tx.session.get_one(Slot, tx.run.id))
        _fill(tx.session, settings, asking=tx.run.id)


def _fill(session: Session, settings: Settings, asking: str) -> None:
    """Interactive runs first, then those of the project that has least, and then by age."""
    query = select(Slot).order_by(col(Slot.background), col(Slot.since)).execution_options(populate_existing=True)
    slots = session.exec(query).all()
    taken: Counter[tuple[str | None, bool]] = Counter()
    in_projects: Counter[str | None] = Counter()

    def take(slot: Slot) -> None:
        taken.update((scope, slot.background) for scope in (None, slot.repository))
        in_projects.update((None, slot.repository) if slot.project else ())

    def has_room(scope: str | None, cap: int, background: bool) -> bool:
        # Runs last for days, so going first is not enough: background ones leave a fifth of the room.
        fair = not background or taken[scope, True] < max(1, cap * 4 // 5)
        return fair and taken[scope, True] + taken[scope, False] < cap

    for slot in slots:
        if slot.granted:
            take(slot)
    rollouts = sum(slot.granted and slot.rollout for slot in slots)
    held = Counter(slot.project for slot in slots if slot.granted and slot.project)
    for slot in sorted(slots, key=lambda slot: (slot.background, held[slot.project or ""])):
        # They share the model server with people's runs, and it knows no priority.
        if slot.rollout and rollouts >= settings.weights_at_once:
            continue
        caps = {None: settings.max_active_runs, slot.repository: settings.max_active_runs_per_repository}
        # Projects always have more to do, so they leave room for reviews, triage and sweeps too.
        if slot.project and any(in_projects[scope] >= max(1, cap * 3 // 5) for scope, cap in caps.items()):
            continue
        if not slot.granted and all(has_room(scope, cap, slot.background) for scope, cap in caps.items()):
            slot.granted, slot.granted_at = True, now()
            rollouts += slot.rollout
            take(slot)
            if slot.run_id != asking:
                outbox.add(session, slot.run_id)
