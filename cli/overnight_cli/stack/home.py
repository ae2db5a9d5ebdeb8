"""The files through which a home's supervisor and its clients find each other.

They use `flock`, which the kernel releases however a process dies, so nothing here can go stale.
"""

import fcntl
import json
import os
import secrets
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

from overnight.errors import InputError


@dataclass
class State:
    pid: int
    exits_when_idle: bool
    url: str | None = None
    temporal: str | None = None
    ready: bool = False
    progress: str = "Starting Overnight"
    error: tuple[str, str] | None = None


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "logs" / "overnight.log"
        self.key_file = folder / "api-key"
        self.listing = folder / "runs.json"
        self._state = folder / "stack.json"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.log.parent.mkdir(exist_ok=True)
            self.log.touch()
        except OSError as error:
            raise InputError(
                "home_unusable", f"Cannot write in {folder}: {error.strerror}. Set OVERNIGHT_HOME to a folder of yours."
            ) from None

    def elect(self) -> BinaryIO | None:
        """The right to be the supervisor, unless another process has it."""
        lock = self._lock("supervisor.lock", fcntl.LOCK_EX | fcntl.LOCK_NB)
        if lock:
            self._state.unlink(missing_ok=True)
        return lock

    def lease(self) -> BinaryIO:
        """Keeps the supervisor from exiting. If it has already begun to, this waits until it is gone."""
        lease = self._lock("clients.lock", fcntl.LOCK_SH)
        assert lease, "a blocking lock is always granted"
        return lease

    def bar_clients(self) -> BinaryIO | None:
        """Succeeds only when there is no client, and keeps new ones waiting."""
        return self._lock("clients.lock", fcntl.LOCK_EX | fcntl.LOCK_NB)

    def has_clients(self) -> bool:
        if alone := self.bar_clients():
            alone.close()
            return False
        # Held exclusively, it is the supervisor on its way out.
        if shared := self._lock("clients.lock", fcntl.LOCK_SH | fcntl.LOCK_NB):
            shared.close()
        return shared is not None

    def state(self) -> State | None:
        try:
            return State(**json.loads(self._state.read_text()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def publish(self, state: State) -> None:
        self.write(self._state, json.dumps(asdict(state)))

    def key(self) -> str:
        return self.key_file.read_text().strip()

    def ensure_key(self) -> str:
        if not self.key_file.exists() or not self.key():
            self.write(self.key_file, f"ovn_{secrets.token_urlsafe(32)}\n")
        return self.key()

    def write(self, path: Path, text: str) -> None:
        with tempfile.NamedTemporaryFile("w", dir=self.folder, delete=False) as scratch:
            scratch.write(text)
        Path(scratch.name).replace(path)

    def _lock(self, name: str, mode: int) -> BinaryIO | None:
        lock = (self.folder / name).open("ab")
        try:
            fcntl.flock(lock, mode)
        except BlockingIOError:
            lock.close()
            return None
        return lock


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
