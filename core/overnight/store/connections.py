"""The rows that hold other services' keys: what each is sealed for, and moving them to the newest data key."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sqlmodel import Session, col, select, update

from overnight.store.database import Database
from overnight.store.keyring import Keyring
from overnight.store.tables import GithubApp, Hook, Stored, Toolset

APP, SERVERS = "the GitHub App", "MCP servers"

_Table = type[GithubApp] | type[Hook] | type[Stored] | type[Toolset]
_PURPOSES: dict[_Table, Callable[[Any], str]] = {
    GithubApp: lambda _: APP,
    Hook: lambda hook: hook.id,
    Stored: lambda stored: stored.name,
    Toolset: lambda _: SERVERS,
}


async def reseal(database: Database, keyring: Keyring) -> int:
    """Returns how many were moved. A damaged one is left to be reported where it is used."""
    moved = 0
    for table, purpose in _PURPOSES.items():
        for row in await database.read(partial(_rows, table=table)):
            if not await keyring.is_current(row.sealed) and (data := await keyring.unseal(row.sealed, purpose(row))):
                sealed = await keyring.seal(data, purpose(row))
                await database.write(partial(_replace, table=table, old=row.sealed, new=sealed))
                moved += 1
    return moved


def _rows(session: Session, table: _Table) -> list[Any]:
    return list(session.exec(select(table)))


def _replace(session: Session, table: _Table, old: bytes, new: bytes) -> None:
    """A row that was changed meanwhile no longer matches."""
    session.exec(update(table).where(col(table.sealed) == old).values(sealed=new))
