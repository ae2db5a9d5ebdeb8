"""What was done under each id, so that nothing is done twice."""

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

from . import files
from .frames import RequestError

_MAX_RECORD = 1024


class Outcome(NamedTuple):
    ending: str = "unknown"
    exit_code: int | None = None
    seconds: float = 0
    size: int | None = None
    """Of the output when the command ended. What it left running may add to the log."""


class Journal:
    """Commands can write to the folder too, so it counts only for what an earlier runner did."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.reopen()

    def reopen(self) -> None:
        self._outcomes: dict[Path, Outcome] = {}
        self._folder.chmod(0o700)
        self._inherited = set(self._folder.glob("*.json"))

    def path(self, id: str, suffix: str) -> Path:
        return self._folder / (hashlib.sha256(id.encode(errors="surrogatepass")).hexdigest()[:16] + suffix)

    def create(self, id: str, suffix: str) -> BinaryIO:
        path = self.path(id, suffix)
        self._folder.chmod(0o700)
        path.unlink(missing_ok=True)
        return path.open("x+b")

    def begin(self, id: str) -> None:
        """Until `end`, a later runner finds an empty record, which reads as an unknown outcome."""
        self.create(id, ".json").close()

    def end(self, id: str, outcome: Outcome) -> None:
        path = self.path(id, ".json")
        self._outcomes[path] = outcome
        # On a full disk the caller still gets the outcome; only a later runner does not.
        with contextlib.suppress(OSError), os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "w") as file:
            json.dump(outcome, file)

    def find(self, id: str) -> Outcome | None:
        path = self.path(id, ".json")
        if path in self._outcomes or path not in self._inherited:
            return self._outcomes.get(path)
        try:
            ending, exit_code, seconds, size = json.loads(files.read(path, 0, _MAX_RECORD, _MAX_RECORD))
            return Outcome(ending, exit_code, seconds, None if size is None else max(0, int(size)))
        except (OSError, RequestError, ValueError, TypeError, OverflowError, RecursionError):
            return Outcome()
