"""A repository's packs on this machine. Any process may add or remove one at any time: what is missed is rebuilt."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from overnight.errors import NO_ROOM, InputError, disk_full
from overnight.index import packs
from overnight.index.packs import Array, Pack

MAX_SMALL_PACKS = 8
_SMALL_BYTES = 4 * 1024**2
_MIN_WASTE = 200

Merge = Callable[[Sequence[Pack], Array | None], Pack]


class Shelf:
    """A pack's name is its kind, a dash and its digest. Every pack has sorted `keys`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._open: dict[str, Pack] = {}
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        with self._explained():
            found = self.folder.iterdir() if self.folder.exists() else ()
            return sorted(path.name for path in found if not path.name.startswith("."))

    def note_use(self) -> None:
        with suppress(OSError):
            os.utime(self.folder)

    def packs(self, kind: str) -> dict[str, Pack]:
        with self._lock, self._explained():
            names = self.names()
            self._open = {name: self._open[name] for name in names if name in self._open}
            for name in names:
                if kind_of(name) == kind and name not in self._open and (pack := packs.read(self.folder / name)):
                    self._open[name] = pack
            return {name: pack for name, pack in sorted(self._open.items()) if kind_of(name) == kind}

    def add(self, kind: str, pack: Pack) -> str:
        data = packs.encode(pack)
        self.put(name := f"{kind}-{packs.name_of(data)}", data)
        return name

    def put(self, name: str, data: bytes) -> None:
        with self._explained():
            packs.write(self.folder / name, data)

    def get(self, name: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError):
            return (self.folder / name).read_bytes()
        return None

    def remove(self, name: str) -> None:
        with self._explained():
            (self.folder / name).unlink(missing_ok=True)

    def tidy(self, kind: str, merge: Merge, live: Array | None = None) -> None:
        """Merge small packs when there are many. With `live` keys, drop the others once they are the majority."""
        held = self._without_copies(self.packs(kind))
        if live is not None and sum(len(pack["keys"]) for pack in held.values()) > 2 * len(live) + _MIN_WASTE:
            for name, pack in held.items():
                if not np.isin(pack["keys"], live).all():
                    self._replace(kind, [name], merge([pack], live))
            held = self.packs(kind)
        small = sorted((_bytes(pack), name) for name, pack in held.items() if _bytes(pack) < _SMALL_BYTES)
        if len(small) > MAX_SMALL_PACKS:
            # Or every few edits would rewrite all of a small repository's index.
            names = [name for _, name in (small[:-1] if 2 * small[-1][0] > sum(size for size, _ in small) else small)]
            self._replace(kind, names, merge([held[name] for name in names], None))

    def _without_copies(self, held: dict[str, Pack]) -> dict[str, Pack]:
        """Two processes may have built the same, or another may have merged what this one still has in parts."""
        kept: dict[str, Pack] = {}
        for name, pack in sorted(held.items(), key=lambda item: -len(item[1]["keys"])):
            if len(lacking(list(kept.values()), pack["keys"])):
                kept[name] = pack
            else:
                self.remove(name)
        return kept

    def _replace(self, kind: str, names: Sequence[str], merged: Pack) -> None:
        new = self.add(kind, merged) if len(merged["keys"]) else None
        for name in set(names) - {new}:
            self.remove(name)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in NO_ROOM:
                raise disk_full() from None
            fix = "Check its permissions, or set OVERNIGHT_HOME."
            raise InputError("storage_failed", f"Could not use {self.folder}: {error.strerror}. {fix}") from None


def remove_unused(folder: Path, before: float) -> None:
    """Of the shelves in a folder."""
    for each in folder.glob("*"):
        with suppress(OSError):
            if each.stat().st_mtime < before:
                shutil.rmtree(each)


def kind_of(name: str) -> str:
    return name.rpartition("-")[0]


def lacking(held: Sequence[Pack], keys: Array) -> Array:
    for pack in held:
        keys = keys[packs.find(pack["keys"], keys) < 0]
    return keys


def _bytes(pack: Pack) -> int:
    return sum(array.nbytes for array in pack.values())
