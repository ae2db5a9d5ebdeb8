"""Encryption at rest. Data is sealed with data keys, which are kept in SQL, sealed with the operator's key.

So a rotation rewrites a few rows, and no blob.
"""

import hashlib
import hmac
import os
from collections.abc import Sequence
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlmodel import Session, col, select

from overnight.errors import InputError, UnavailableError
from overnight.settings import Settings
from overnight.store.database import Database, take_turns
from overnight.store.tables import DataKey

KEY_FILE = "secret-key"
_FORMAT = b"\x01"
_ID_BYTES, _NONCE_BYTES = 8, 12
_HEAD = len(_FORMAT) + _ID_BYTES


class Keyring:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._keys: dict[str, bytes] = {}
        self._current = ""

    async def open(self) -> None:
        """Makes a data key for the first of the operator's keys if it has none, and seals the others with it."""
        if not self._current:
            await self._database.write(self._rotate)

    async def seal(self, data: bytes, purpose: str) -> bytes:
        """It opens only for the same `purpose`, so that one sealed thing cannot be put in another's place."""
        await self.open()
        head = _FORMAT + bytes.fromhex(self._current)
        return head + _encrypt(self._keys[self._current], data, head + purpose.encode())

    async def unseal(self, sealed: bytes, purpose: str) -> bytes | None:
        """None if it is damaged."""
        key = await self._key(sealed[len(_FORMAT) : _HEAD].hex())
        return _decrypt(key, sealed[_HEAD:], sealed[:_HEAD] + purpose.encode()) if key else None

    async def is_current(self, sealed: bytes) -> bool:
        await self.open()
        return sealed[len(_FORMAT) : _HEAD].hex() == self._current

    async def sign(self, text: str) -> str:
        await self.open()
        return f"{self._current}{_signature(self._keys[self._current], text)}"

    async def has_signed(self, text: str, signature: str) -> bool:
        id, given = signature[: 2 * _ID_BYTES], signature[2 * _ID_BYTES :]
        key = await self._key(id)
        return key is not None and hmac.compare_digest(given.encode(), _signature(key, text).encode())

    def require_readable(self, rows: Sequence[DataKey]) -> None:
        if not all(map(self._unwrapped, rows)):
            source = "OVERNIGHT_SECRET_KEY" if self._settings.secret_key else str(self._settings.home / KEY_FILE)
            raise InputError(
                "secret_key_wrong",
                f"{source} does not open what is stored. Give the key that it was stored with; "
                "to rotate, give both in OVERNIGHT_SECRET_KEY, the new one first, with a comma between.",
            )

    async def _key(self, id: str) -> bytes | None:
        if id not in self._keys and (row := await self._database.read(lambda session: session.get(DataKey, id))):
            if not (key := self._unwrapped(row)):
                message = "This process lacks the newest OVERNIGHT_SECRET_KEY. Restart it with that key."
                raise UnavailableError("secret_key_wrong", message)
            self._keys[id] = key
        return self._keys.get(id)

    def _rotate(self, session: Session) -> None:
        take_turns(session.connection(), "data keys")
        rows = list(session.exec(select(DataKey).order_by(col(DataKey.created_at))))
        self.require_readable(rows)
        master = self._masters(may_make=not rows)[0]
        keys = {row.id: self._unwrapped(row) or b"" for row in rows}
        # What the old key's holder could read must not include what is stored from now on.
        if not rows or not _decrypt(master, rows[-1].wrapped, rows[-1].id.encode()):
            rows.append(DataKey(id=os.urandom(_ID_BYTES).hex(), wrapped=b""))
            keys[rows[-1].id] = os.urandom(32)
        for row in rows:
            if not _decrypt(master, row.wrapped, row.id.encode()):
                row.wrapped = _encrypt(master, keys[row.id], row.id.encode())
                session.add(row)
        session.commit()
        self._keys |= keys
        self._current = rows[-1].id

    def _unwrapped(self, row: DataKey) -> bytes | None:
        return next(filter(None, (_decrypt(master, row.wrapped, row.id.encode()) for master in self._masters())), None)

    def _masters(self, *, may_make: bool = False) -> list[bytes]:
        path, given = self._settings.home / KEY_FILE, self._settings.secret_key
        if may_make and not given and not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with os.fdopen(
                os.open(path.with_suffix(".new"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w"
            ) as file:
                file.write(f"{os.urandom(32).hex()}\n")
                file.flush()
                os.fsync(file.fileno())
            path.with_suffix(".new").replace(path)
        texts = given.get_secret_value().split(",") if given else []
        texts += [path.read_text()] if path.exists() else []
        return [hashlib.sha256(text.strip().encode()).digest() for text in texts]


def _encrypt(key: bytes, data: bytes, context: bytes) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, data, context)


def _decrypt(key: bytes, sealed: bytes, context: bytes) -> bytes | None:
    with suppress(InvalidTag, ValueError):
        return AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], context)
    return None


def _signature(key: bytes, text: str) -> str:
    return hmac.new(hmac.digest(key, b"signing", "sha256"), text.encode(), "sha256").hexdigest()
