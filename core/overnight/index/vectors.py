"""Embeddings, kept by the hash of what was embedded: a chunk, a path, or a whole file, which is its chunks' mean."""

import asyncio
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from overnight.errors import OvernightError
from overnight.index.building import Progress, batches
from overnight.index.encoders.base import Embedder, quantized, unit
from overnight.index.encoders.choice import Encoders
from overnight.index.packs import Array, Pack, find
from overnight.index.paths import module_of
from overnight.index.segments import FORMAT
from overnight.index.shelf import Shelf, lacking
from overnight.index.terms import digest
from overnight.index.trees import Tree
from overnight.index.view import View
from overnight.text import storable

FAMILY = f"vectors{FORMAT}_"
_GROUP = 256
"""How many texts are embedded between two reports of progress."""
_PACK_ROWS = 32_768
_BLOCK_ROWS = 512
"""As many as stay in the processor's cache while they are widened and multiplied."""


@dataclass(frozen=True)
class Nearness:
    """Cosines with the query, and NaN where there is no vector yet."""

    chunks: Array
    files: Array
    paths: Array


class Vectors:
    """Where a view's vectors are in some packs."""

    def __init__(self, view: View, held: Sequence[Pack]) -> None:
        self._held = held
        self._ends = len(view.hashes), len(view.hashes) + len(view.paths)
        keys = keys_of(view)
        self._rows, first = np.full(len(keys), -1), 0
        for pack in held:
            places = find(pack["keys"], keys)
            self._rows = np.where(places >= 0, places + first, self._rows)
            first += len(pack["keys"])
        chunks, files, paths = np.split(self._rows < 0, self._ends)
        self.missing_chunks = int(chunks.sum())
        self.incomplete = np.flatnonzero(view.best(chunks) | files | paths)
        """Files."""

    def near(self, query: Array) -> Nearness:
        _check_width(self._held, query)
        scores = [
            pack["vectors"][start : start + _BLOCK_ROWS].astype(np.float32)
            @ query
            * pack["scales"][start : start + _BLOCK_ROWS]
            for pack in self._held
            for start in range(0, len(pack["keys"]), _BLOCK_ROWS)
        ]
        return Nearness(*np.split(np.concatenate([*scores, [np.float32("nan")]])[self._rows], self._ends))


def kind_of(embedder: Embedder) -> str:
    return f"{FAMILY}{digest(embedder.identity.encode(errors='replace')):016x}"


def keys_of(view: View) -> Array:
    return np.concatenate([view.hashes, view.keys, np.fromiter(map(_path_key, view.paths), np.uint64)])


async def fill(
    shelf: Shelf, tree: Tree, view: View, embedder: Embedder, encoders: Encoders, progress: Progress
) -> None:
    """Embed what is missing. What is done stays if the rest fails."""
    work = await asyncio.to_thread(_Filling, shelf, view, kind_of(embedder))
    total = len(work.chunks)
    try:
        async for files in batches(tree, list(work.files)):
            texts = await asyncio.to_thread(work.missing_in, files)
            keys = list(texts)
            for group in (keys[start : start + _GROUP] for start in range(0, len(keys), _GROUP)):
                work.add(
                    group,
                    unit(await embedder.embed([encoders.redactor.text(texts[key]) for key in group], encoders.meter)),
                )
                progress("Embedding chunks", total - len(work.chunks), total)
            await asyncio.to_thread(work.complete, files)
    finally:
        await asyncio.to_thread(work.store)


class _Filling:
    def __init__(self, shelf: Shelf, view: View, kind: str) -> None:
        self._shelf, self._view, self._kind = shelf, view, kind
        self._held, self._fresh = list(shelf.packs(kind).values()), list[Pack]()
        self._missing = set(lacking(self._held, keys_of(view)).tolist())
        self._lock = threading.RLock()
        self.chunks = self._missing.intersection(view.hashes.tolist())
        self.files = {view.paths[number]: number for number in Vectors(view, self._held).incomplete.tolist()}

    def missing_in(self, files: Mapping[str, bytes]) -> dict[int, str]:
        every = (_texts(self._view, self.files[path], path, text) for path, text in files.items())
        return {key: text for texts in every for key, text in texts.items() if key in self._missing}

    def add(self, keys: Sequence[int], vectors: Array) -> None:
        _check_width(self._held + self._fresh, vectors[0])
        self._fresh.append(_pack(np.array(keys, np.uint64), vectors))
        self._missing.difference_update(keys)
        self.chunks.difference_update(keys)

    def complete(self, paths: Iterable[str]) -> None:
        files = [self.files[path] for path in paths if int(self._view.keys[self.files[path]]) in self._missing]
        # A cancelled caller does not wait for this thread before it stores.
        with self._lock:
            if files:
                self._fresh.append(_means(self._view, files, self._held + self._fresh))
            if sum(len(pack["keys"]) for pack in self._fresh) > _PACK_ROWS:
                self.store()

    def store(self) -> None:
        with self._lock:
            if self._fresh:
                name = self._shelf.add(self._kind, merged := merge(self._fresh))
                self._held.append(self._shelf.packs(self._kind).get(name, merged))
                self._fresh = []


def merge(held: Sequence[Pack], keep: Array | None = None) -> Pack:
    keys, rows = np.unique(np.concatenate([pack["keys"] for pack in held]), return_index=True)
    kept = slice(None) if keep is None else np.isin(keys, keep)
    columns = {name: np.concatenate([pack[name] for pack in held])[rows[kept]] for name in ("vectors", "scales")}
    return {"keys": keys[kept], **columns}


def _texts(view: View, number: int, path: str, text: bytes) -> dict[int, str]:
    lines, rows = text.split(b"\n"), view.chunks_of(number)
    chunks = zip(view.hashes[rows].tolist(), view.lines[rows].tolist(), strict=True)
    named = {_path_key(path): _path_text(path)}
    return named | {key: b"\n".join(lines[start:end]).decode().replace("\0", " ") for key, (start, end) in chunks}


def _means(view: View, files: Sequence[int], held: Sequence[Pack]) -> Pack:
    keys = np.concatenate([view.hashes[view.chunks_of(number)] for number in files])
    vectors = np.zeros((len(keys), held[0]["vectors"].shape[1]), np.float32)
    for pack in held:
        places = find(pack["keys"], keys)
        found = places[places >= 0]
        vectors[places >= 0] = pack["vectors"][found] * pack["scales"][found, None]
    sums = [each.sum(axis=0) for each in np.split(vectors, np.cumsum(view.sizes[files])[:-1])]
    return _pack(view.keys[files], unit(np.stack(sums)))


def _pack(keys: Array, vectors: Array) -> Pack:
    order = np.argsort(keys)
    return {"keys": keys[order], **quantized(vectors[order])}


def _path_text(path: str) -> str:
    return storable(" ".join(module_of(path)))


@lru_cache(1 << 17)
def _path_key(path: str) -> int:
    return digest(_path_text(path).encode())


def _check_width(held: Sequence[Pack], vector: Array) -> None:
    if any(pack["vectors"].shape[1] != len(vector) for pack in held):
        fix = "Give the new model a name of its own, or run `overnight index --rebuild`."
        raise OvernightError("invalid_model", f"The embedder's vectors have changed in length. {fix}")
