"""A whole installation as one tar stream: its blobs as they are stored, and then its records as a SQLite file.

So a backup moves between SQLite and PostgreSQL, and an old one is brought up to date by the usual migrations.
"""

import asyncio
import io
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Connection, Table, func, insert
from sqlalchemy import select as select_rows
from sqlmodel import Session, SQLModel, col, delete, select, update

from overnight.errors import ConflictError, InputError
from overnight.runs import artifacts, commits
from overnight.runs.learning.weights import archives
from overnight.runs.logs import logs_folder
from overnight.runs.platform import Platform, migrate
from overnight.states import Phase
from overnight.store import outbox, queries, snapshots
from overnight.store.blobs.keys import checked
from overnight.store.database import Database
from overnight.store.tables import Agent, ApiKey, DataKey, ForgeAccess, Identity, Member, Run, SignIn, Snapshot

_RECORDS, _BLOBS = "records.sqlite", "blobs/"
_REBUILT = ("wakeup", "slot", "setup", "sign_in", "forge_access", "rollup", "stale")
MAX_BLOB_BYTES = 4 * 1024**3
_BATCH = 1000
_TRIES = 5
_LATER_ATTEMPTS = 1_000_000


@dataclass(frozen=True)
class Contents:
    agents: int
    blobs: int
    missing: int = 0
    """Snapshots that the records name and the blob store lacks."""


async def write(platform: Platform, stream: BinaryIO) -> Contents:
    """Runs may go on meanwhile."""
    copied: set[str] = set()
    with tarfile.open(fileobj=stream, mode="w|") as archive, tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, _RECORDS)
        # A run prunes snapshots that an earlier copy of the records names. A later copy names only a few new ones.
        for _ in range(_TRIES):
            agents, packs, folders = await _copy_records(platform.database, path)
            listed = [f"{folder}/{name}" for folder in folders for name in await platform.blobs.names(folder)]
            for key in [*packs, *listed]:
                if key not in copied and (data := await platform.blobs.raw.get(key)) is not None:
                    member = tarfile.TarInfo(_BLOBS + key)
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))
                    copied.add(key)
            if packs <= copied:
                break
        archive.add(path, _RECORDS)
    return Contents(agents, len(copied), len(packs - copied))


async def read(platform: Platform, stream: BinaryIO) -> Contents:
    """Into an installation that has no agent. The records go in last, and all at once."""
    await asyncio.to_thread(platform.database.migrate)
    await platform.database.read(_require_empty)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, _RECORDS)
        blobs = await _unpack(platform, stream, path)
        with closing(Database(path)) as source:
            await asyncio.to_thread(source.migrate)
            platform.keyring.require_readable(await source.read(lambda session: session.exec(select(DataKey)).all()))

            def fill(session: Session) -> int:
                _require_empty(session)
                with source.engine.connect() as connection:
                    _make_way(session, set(connection.execute(select_rows(col(Member.name))).scalars()))
                    _copy(connection, session.connection())
                # A sandbox that outlived the records holds later work than the transcript that is coming back.
                disowned = {"sandbox_place": None, "epoch": Run.epoch + _LATER_ATTEMPTS}
                session.exec(update(Run).where(col(Run.phase) != Phase.DONE).values(disowned))
                for run_id in queries.active_run_ids(session):
                    outbox.add(session, run_id)
                return session.exec(select(func.count()).select_from(Agent)).one()

            agents = await platform.database.write(fill)
    # It may have been made with a key that has been rotated since.
    await migrate(platform)
    return Contents(agents, blobs)


async def _copy_records(database: Database, path: Path) -> tuple[int, set[str], list[str]]:
    """Returns the number of agents, the keys of their snapshots, and the folders of their other blobs."""
    path.unlink(missing_ok=True)
    with closing(Database(path)) as target:
        await asyncio.to_thread(target.migrate)

        def copy(session: Session) -> tuple[int, set[str], list[str]]:
            with target.engine.begin() as connection:
                _copy(session.connection(), connection)
            packs = session.exec(select(Snapshot.run_id, Snapshot.sha256))
            kept = session.exec(select(Run.id, Run.agent_id).join(Agent).where(~col(Agent.emptied))).all()
            folders = [archives.FOLDER, *(logs_folder(run_id) for run_id, _ in kept)]
            folders += [
                place(agent) for agent in {agent for _, agent in kept} for place in (commits.folder, artifacts.folder)
            ]
            agents = session.exec(select(func.count()).select_from(Agent)).one()
            return agents, {f"{snapshots.folder(run_id)}/{checksum}" for run_id, checksum in packs}, folders

        return await database.read(copy)


def _make_way(session: Session, names: set[str]) -> None:
    """A new installation may have an `owner` of its own already."""
    twins = [member.id for member in session.exec(select(Member)) if member.name in names]
    for table in (SignIn, ApiKey, Identity, ForgeAccess):
        session.exec(delete(table).where(SQLModel.metadata.tables[str(table.__tablename__)].c.member_id.in_(twins)))
    session.exec(delete(Member).where(col(Member.id).in_(twins)))


def _copy(source: Connection, target: Connection) -> None:
    """Rows that the target has already, such as its own keys, stay as they are."""
    for table in _tables():
        present = set(map(tuple, target.execute(select_rows(*table.primary_key))))
        for rows in source.execute(select_rows(table).execution_options(yield_per=_BATCH)).mappings().partitions():
            if new := [dict(row) for row in rows if tuple(row[key.name] for key in table.primary_key) not in present]:
                target.execute(insert(table), new)


def _tables() -> Iterator[Table]:
    return (table for table in SQLModel.metadata.sorted_tables if table.name not in _REBUILT)


async def _unpack(platform: Platform, stream: BinaryIO, records: Path) -> int:
    blobs = 0
    try:
        with tarfile.open(fileobj=stream, mode="r|*") as archive:
            for member in archive:
                if not member.isfile() or not (content := archive.extractfile(member)):
                    continue
                if member.name == _RECORDS:
                    with records.open("wb") as file:
                        shutil.copyfileobj(content, file)
                    return blobs
                if member.name.startswith(_BLOBS):
                    if member.size > MAX_BLOB_BYTES:
                        problem = f"The backup has a blob of over {MAX_BLOB_BYTES // 1024**3} GB"
                        raise InputError("backup_unusable", f"{problem}, so no record was restored. Use another.")
                    await platform.blobs.raw.put(checked(member.name.removeprefix(_BLOBS)), content.read())
                    blobs += 1
    except (tarfile.TarError, EOFError, ValueError):
        pass
    raise InputError(
        "backup_unusable", "That is not a whole backup, so no record was restored. `overnight backup` makes one."
    )


def _require_empty(session: Session) -> None:
    if session.exec(select(Agent.id).limit(1)).first():
        fix = "Use a new OVERNIGHT_HOME, or an empty OVERNIGHT_DATABASE_URL"
        raise ConflictError("not_empty", f"This installation has agents, and a restore would mix with them. {fix}.")
