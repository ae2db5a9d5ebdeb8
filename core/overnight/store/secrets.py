"""Repositories' secrets. A value goes in, and comes out only into a sandbox."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sqlmodel import Session, col, select

from overnight.errors import InputError, NotFoundError, OvernightError
from overnight.redaction import MIN_CHARACTERS
from overnight.store.database import Database, take_turns
from overnight.store.keyring import Keyring
from overnight.store.tables import Secret, now
from overnight.text import headline, storable

MAX_BYTES = 64 * 1024
MAX_FOR_A_REPOSITORY = 100
# Together they are one command's environment, which the kernel limits too.
MAX_BYTES_FOR_A_REPOSITORY = 1024 * 1024
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
_RESERVED = re.compile(
    r"PATH|HOME|BASH_ENV|LD_.*|GIT_(DIR|WORK_TREE|INDEX_FILE|CONFIG.*)|(HTTPS?|NO)_PROXY", re.IGNORECASE
)


@dataclass(frozen=True)
class Secrets:
    everywhere: dict[str, str] = field(default_factory=dict, repr=False)
    setup_only: dict[str, str] = field(default_factory=dict, repr=False)
    version: str = ""
    """Changes when one of them does, and says nothing of their values."""

    @property
    def all(self) -> dict[str, str]:
        return self.everywhere | self.setup_only

    def for_setup_only(self) -> "Secrets":
        """Set-up then leaves other files, with the values blanked out, so its result must be cached apart."""
        return Secrets({}, self.all, f"{self.version} set-up only") if self.everywhere else self


class Vault:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring

    async def put(self, repository: str, name: str, value: str, *, setup_only: bool, by: str) -> Secret:
        _check(name, value)
        sealed = await self._keyring.seal(value.encode(), _purpose(repository, name))
        row = Secret(repository=repository, name=name, sealed=sealed, setup_only=setup_only, updated_by=by)

        def store(session: Session) -> Secret:
            take_turns(session.connection(), "secrets")
            others = [each.sealed for each in _of(session, repository) if each.name != name]
            if len(others) >= MAX_FOR_A_REPOSITORY or sum(map(len, [sealed, *others])) > MAX_BYTES_FOR_A_REPOSITORY:
                limit = f"{MAX_FOR_A_REPOSITORY} secrets, of 1 MB together"
                raise InputError("validation_error", f"A repository may have {limit}. Remove one first.")
            row.updated_at = now()
            return session.merge(row)

        return await self._database.write(store)

    async def remove(self, repository: str, name: str) -> Secret:
        def drop(session: Session) -> Secret:
            if not (row := session.get(Secret, (repository, name))):
                message = f"{repository} has no secret {headline(name, 100)}. `overnight secret ls` lists them."
                raise NotFoundError("secret_not_found", message)
            session.delete(row)
            return row

        return await self._database.write(drop)

    async def listed(self, repository: str | None) -> Sequence[Secret]:
        return await self._database.read(lambda session: _of(session, repository))

    async def of(self, repository: str) -> Secrets:
        rows = await self.listed(repository)
        values = {row.name: await self._value(row) for row in rows}
        return Secrets(
            {row.name: values[row.name] for row in rows if not row.setup_only},
            {row.name: values[row.name] for row in rows if row.setup_only},
            " ".join(f"{row.name}@{row.updated_at.timestamp()}" for row in rows),
        )

    async def moving(self, old: str, new: str) -> Callable[[Session], None]:
        """A change that gives a repository's secrets to its new name."""
        moved = []
        for row in await self.listed(old if old != new else ""):
            sealed = await self._keyring.seal((await self._value(row)).encode(), _purpose(new, row.name))
            moved.append(Secret.model_validate(row, update={"repository": new, "sealed": sealed}))

        def change(session: Session) -> None:
            take_turns(session.connection(), "secrets")
            for row in moved:
                if earlier := session.get(Secret, (old, row.name)):
                    session.delete(earlier)
                    session.merge(row)

        return change

    async def reseal(self) -> int:
        """Move every secret to the newest data key. Returns how many were not on it."""
        stale = [row for row in await self.listed(None) if not await self._keyring.is_current(row.sealed)]
        for row in stale:
            sealed = await self._keyring.seal((await self._value(row)).encode(), _purpose(row.repository, row.name))

            def replace(session: Session, row: Secret = row, sealed: bytes = sealed) -> None:
                found = session.get(Secret, (row.repository, row.name), with_for_update=True)
                if found and found.sealed == row.sealed:
                    found.sealed = sealed

            await self._database.write(replace)
        return len(stale)

    async def _value(self, row: Secret) -> str:
        if (value := await self._keyring.unseal(row.sealed, _purpose(row.repository, row.name))) is None:
            raise OvernightError(
                "secret_damaged", f"The secret {row.name} of {row.repository} is damaged. Set it again."
            )
        return value.decode()


def _of(session: Session, repository: str | None) -> Sequence[Secret]:
    query = select(Secret).order_by(col(Secret.repository), col(Secret.name))
    return session.exec(query if repository is None else query.filter_by(repository=repository)).all()


def _purpose(repository: str, name: str) -> str:
    return f"secret {name} of {repository}"


def _check(name: str, value: str) -> None:
    if not _NAME.fullmatch(name):
        problem = (
            "A secret's name is a variable's: up to 100 letters, digits and underscores, not starting with a digit."
        )
    elif _RESERVED.fullmatch(name):
        problem = f"{name} is a variable that sandboxes need for themselves. Choose another name."
    elif storable(value) != value or len(value.encode()) > MAX_BYTES:
        problem = f"A secret is text without NUL, of at most {MAX_BYTES // 1024} KB. Encode a binary file with base64."
    elif len(value.strip()) < MIN_CHARACTERS:
        problem = (
            f"A secret needs {MIN_CHARACTERS} characters or more, or hiding it would garble other text. "
            "Put a value that is not secret under [env] in .overnight.toml."
        )
    else:
        return
    raise InputError("validation_error", problem)
