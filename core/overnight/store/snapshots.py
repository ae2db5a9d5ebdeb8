"""Snapshots at rest: chains of rows, each with a pack that is trusted only while it matches its checksum."""

import hashlib
from collections.abc import Mapping, Sequence

from sqlmodel import Session, col, select

from overnight.errors import TransientError
from overnight.store.blobs import Blobs
from overnight.store.ledger import Ledger
from overnight.store.tables import Checkpoint, Run, Snapshot


def folder(run_id: str) -> str:
    return f"snapshots/{run_id}"


async def put_pack(blobs: Blobs, run_id: str, pack: bytes) -> str:
    """Returns its checksum, once the store has given the same bytes back."""
    checksum = hashlib.sha256(pack).hexdigest()
    await blobs.put(f"{folder(run_id)}/{checksum}", pack)
    if await get_pack(blobs, run_id, checksum) is None:
        raise TransientError("blob_corrupt", "A snapshot did not read back as it was written. Check the blob store.")
    return checksum


async def get_pack(blobs: Blobs, run_id: str, checksum: str) -> bytes | None:
    """None if it is missing or damaged."""
    pack = await blobs.get(f"{folder(run_id)}/{checksum}")
    return pack if pack is not None and hashlib.sha256(pack).hexdigest() == checksum else None


async def copy_packs(blobs: Blobs, links: Sequence[Snapshot], to_run: str) -> bool:
    """Whether all were intact."""
    intact = True
    for link in links:
        if (pack := await get_pack(blobs, link.run_id, link.sha256)) is None:
            intact = False
        else:
            await put_pack(blobs, to_run, pack)
    return intact


def copy_rows(session: Session, links: Sequence[Snapshot], to_run: str) -> None:
    session.add_all(Snapshot.model_validate(link, update={"run_id": to_run}) for link in links)


def of_run(session: Session, run_id: str) -> dict[int, Snapshot]:
    query = select(Snapshot).where(Snapshot.run_id == run_id).order_by(col(Snapshot.number))
    return {snapshot.number: snapshot for snapshot in session.exec(query)}


def chain(snapshots: Mapping[int, Snapshot], number: int | None) -> list[Snapshot]:
    """A snapshot and its ancestors, oldest first."""
    links = []
    while number is not None and number in snapshots:
        links.append(snapshots[number])
        number = links[-1].parent
    return links[::-1]


async def prune(ledger: Ledger, blobs: Blobs) -> None:
    """Remove what neither the workspace nor a checkpoint is built from."""
    run_id = ledger.run.id

    def drop_rows(session: Session) -> set[str]:
        snapshots = of_run(session, run_id)
        run = session.get_one(Run, run_id)
        marked = session.exec(select(Checkpoint.snapshot).filter_by(agent_id=run.agent_id, run_id=run_id))
        needed = {link.number for number in (run.snapshot, *marked) for link in chain(snapshots, number)}
        for number in snapshots.keys() - needed:
            session.delete(snapshots[number])
        return {snapshots[number].sha256 for number in needed}

    # Listed before the fenced write, so that a later attempt's packs are not among them.
    stored = set(await blobs.names(folder(run_id)))
    for checksum in stored - await ledger.write(lambda tx: drop_rows(tx.session)):
        await blobs.delete(f"{folder(run_id)}/{checksum}")
