"""One repository's index: bringing it up to date for a tree, and searching that tree."""

import asyncio
import os
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from overnight.errors import FencedError, InputError, OvernightError
from overnight.index import building, phrases, query, ranking, segments, signals, vectors
from overnight.index.building import Progress, silent
from overnight.index.encoders.base import BEHIND, Embedder, unit
from overnight.index.encoders.choice import Encoders
from overnight.index.hits import MAX_RESULTS, Found, Hit
from overnight.index.packs import Array, name_of
from overnight.index.query import Query
from overnight.index.shelf import Shelf, kind_of, lacking
from overnight.index.trees import Tree
from overnight.index.vectors import Nearness, Vectors
from overnight.index.view import View
from overnight.text import storable

MAX_FILES = 500_000
RERANKED = 20
_REMEMBERED_TREES = 4
_ENOUGH_VECTORS = 0.9
_EMBED_SECONDS = 15
_RERANK_SECONDS = 30
_WORDS_ONLY = "Searched by words only"


@dataclass
class Updated:
    files: int = 0
    chunks: int = 0
    files_read: int = 0
    chunks_embedded: int = 0
    embedder: str | None = None
    failures: list[OvernightError] = field(default_factory=list)


@dataclass
class _Known:
    files: Mapping[str, str]
    keys: Array
    view: View
    vectors: dict[str, tuple[list[str], Vectors]] = field(default_factory=dict)


def folder_of(home: Path, repository: str) -> Path:
    return home / "indexes" / name_of(os.fsencode(repository))


class Index:
    def __init__(self, folder: Path, pull: Callable[[Shelf], Awaitable[None]] | None = None) -> None:
        """`pull` fetches the packs that other machines have made."""
        self.shelf = Shelf(folder)
        self._pull = pull
        self._known: deque[_Known] = deque(maxlen=_REMEMBERED_TREES)
        self._building = asyncio.Lock()
        self._files_read = 0

    async def search(
        self,
        tree: Tree,
        text: str,
        encoders: Encoders,
        *,
        limit: int = 10,
        under: str = "",
        with_text: bool = True,
        progress: Progress = silent,
        stages: Collection[str] = ranking.STAGES.keys(),
    ) -> Found:
        """It waits for the words of files that are new, and for their embeddings only if those are few."""
        query.check(text)
        if not 1 <= limit <= MAX_RESULTS:
            raise InputError("validation_error", f"The limit must be from 1 to {MAX_RESULTS}.")
        known, asked, found = await self._know(tree, progress), await asyncio.to_thread(query.parse, text), Found()
        view, under = known.view, "/".join(part for part in under.split("/") if part not in ("", "."))
        allowed = np.ones(len(view.paths), bool)
        if under:
            allowed[:] = [bool(view.paths_of(file, under)) for file in range(len(view.paths))]
        if not allowed.any():
            found.notes.append(f"There is no searchable file{f' in {storable(under)}' if under else ''}.")
            return found
        nearness = await self._nearness(tree, known, asked, encoders, found)
        evidence = await asyncio.to_thread(signals.gather, view, asked, nearness)
        evidence.chunks["phrase"] = await phrases.verbatim(tree, view, asked, evidence)
        found.has_words = bool((evidence.matched & allowed).any())
        count = max(limit, RERANKED) if encoders.rerankers else limit
        ranked = await asyncio.to_thread(ranking.rank, view, asked, evidence, allowed, count, stages)
        found.hits = ranking.hits_of(view, ranked, under)[:count]
        if found.hits and not found.has_words:
            found.notes.append("No file has any of these words. These are the nearest in meaning.")
        if with_text or encoders.rerankers:
            found.hits = await _with_text(tree, found.hits)
        await _rerank(asked, encoders, found)
        del found.hits[limit:]
        return found

    async def update(
        self, tree: Tree, encoders: Encoders, progress: Progress = silent, *, is_whole: bool = True
    ) -> Updated:
        """A model that fails is reported, and the words are indexed all the same.

        `is_whole`: the tree is all of the repository, so what it does not have may be dropped.
        """
        before = self._files_read
        known = await self._know(tree, progress, even_if_known=True)
        view = known.view
        updated = Updated(len(view.paths), len(view.owners), self._files_read - before)

        def count(stage: str, done: int, total: int, before: int) -> None:
            updated.chunks_embedded = before + done
            progress(stage, done, total)

        for embedder in encoders.embedders:
            try:
                if not embedder.is_ready():
                    progress(f"Preparing {embedder.name} (first use only)", 0, 0)
                await embedder.prepare()
                if view.paths and len((await asyncio.to_thread(self._vectors, known, embedder)).incomplete):
                    await vectors.fill(
                        self.shelf, tree, view, embedder, encoders, partial(count, before=updated.chunks_embedded)
                    )
                updated.embedder = embedder.name
                break
            except OvernightError as error:
                updated.failures.append(error)
        for reranker in encoders.rerankers:
            try:
                await reranker.prepare()
            except OvernightError as error:
                updated.failures.append(error)
        await asyncio.to_thread(self._tidy, known if is_whole else None)
        return updated

    async def _know(self, tree: Tree, progress: Progress, *, even_if_known: bool = False) -> _Known:
        self.shelf.note_use()
        remembered = next((known for known in self._known if known.files == tree.files), None)
        if remembered and not even_if_known:
            return remembered
        wanted = await tree.wanted()
        if len(wanted) > MAX_FILES:
            fix = "Leave some out with a .overnightignore file."
            raise InputError("too_many_files", f"There are {len(wanted):,} files; the limit is {MAX_FILES:,}. {fix}")
        keys = await asyncio.to_thread(lambda: {path: building.key_of(path, id) for path, id in wanted.items()})
        every = np.fromiter(keys.values(), np.uint64, len(keys))

        def unread() -> list[str]:
            missing = set(lacking(list(self.shelf.packs(building.KIND).values()), every).tolist())
            return list({key: path for path, key in keys.items() if key in missing}.values())

        async with self._building:
            if (paths := await asyncio.to_thread(unread)) and self._pull:
                await self._pull(self.shelf)
                paths = await asyncio.to_thread(unread)
            if paths:
                await building.build(self.shelf, tree, paths, progress)
                await asyncio.to_thread(self.shelf.tidy, building.KIND, segments.merge)
                self._files_read += len(paths)
            held = list((await asyncio.to_thread(self.shelf.packs, building.KIND)).values())
        known = remembered or _Known(tree.files, every, await asyncio.to_thread(View, keys, held))
        # A file that could not be read is tried again next time.
        if not remembered and not len(lacking(held, every)):
            self._known.appendleft(known)
        return known

    def _vectors(self, known: _Known, embedder: Embedder) -> Vectors:
        held = self.shelf.packs(kind := vectors.kind_of(embedder))
        if kind not in known.vectors or known.vectors[kind][0] != list(held):
            known.vectors[kind] = list(held), Vectors(known.view, list(held.values()))
        return known.vectors[kind][1]

    async def _nearness(
        self, tree: Tree, known: _Known, asked: Query, encoders: Encoders, found: Found
    ) -> Nearness | None:
        reasons = []
        for embedder in encoders.embedders:
            try:
                async with asyncio.timeout(_EMBED_SECONDS):
                    placed = await self._enough_vectors(tree, known, embedder, encoders, found)
                    texts = list(dict.fromkeys(map(encoders.redactor.text, (asked.text, asked.title))))
                    vector = unit(unit(await embedder.embed(texts, encoders.meter)).sum(axis=0))
                return await asyncio.to_thread(placed.near, vector)
            except TimeoutError:
                reasons.append(f"{embedder.name} took over {_EMBED_SECONDS} s.")
            except FencedError:
                raise
            except OvernightError as error:
                reasons.append(error.message)
        found.notes.append(f"{_WORDS_ONLY}. {' '.join(reasons) or 'OVERNIGHT_EMBED_MODEL turns embeddings off.'}")
        return None

    async def _enough_vectors(
        self, tree: Tree, known: _Known, embedder: Embedder, encoders: Encoders, found: Found
    ) -> Vectors:
        if not embedder.is_ready():
            found.is_behind = True
            raise OvernightError(BEHIND, f"{embedder.name} has not been prepared yet.")
        placed = await asyncio.to_thread(self._vectors, known, embedder)
        if placed.missing_chunks > embedder.prompt_chunks and self._pull:
            await self._pull(self.shelf)
            placed = await asyncio.to_thread(self._vectors, known, embedder)
        if len(placed.incomplete) and max(placed.missing_chunks, len(placed.incomplete)) <= embedder.prompt_chunks:
            await vectors.fill(self.shelf, tree, known.view, embedder, encoders, silent)
            await asyncio.to_thread(self.shelf.tidy, vectors.kind_of(embedder), vectors.merge)
            placed = await asyncio.to_thread(self._vectors, known, embedder)
        found.is_behind |= len(placed.incomplete) > 0
        if (share := 1 - placed.missing_chunks / len(known.view.hashes)) < _ENOUGH_VECTORS:
            raise OvernightError(BEHIND, f"{embedder.name} has embedded {share:.0%} of the code so far.")
        return placed

    def _tidy(self, live: _Known | None) -> None:
        self.shelf.tidy(building.KIND, segments.merge, live.keys if live else None)
        for kind in {kind_of(name) for name in self.shelf.names()}:
            if kind.startswith(vectors.FAMILY):
                self.shelf.tidy(kind, vectors.merge, vectors.keys_of(live.view) if live else None)


async def _with_text(tree: Tree, hits: Sequence[Hit]) -> list[Hit]:
    lines = await tree.lines([hit.path for hit in hits])
    return [
        replace(hit, text=storable(b"\n".join(lines[hit.path][hit.start_line - 1 : hit.end_line]).decode()))
        for hit in hits
        if hit.path in lines
    ]


async def _rerank(asked: Query, encoders: Encoders, found: Found) -> None:
    """The reranker's order and ours count alike, since it sees only passages. The scores stay in their places."""
    hits, reasons = found.hits[:RERANKED], []
    for reranker in encoders.rerankers if len(hits) > 1 else ():
        try:
            async with asyncio.timeout(_RERANK_SECONDS):
                passages = [encoders.redactor.text(f"{storable(hit.path)}\n{hit.text}") for hit in hits]
                order = await reranker.order(encoders.redactor.text(asked.text), passages, encoders.meter)
        except TimeoutError:
            reasons.append(f"{reranker.name} took over {_RERANK_SECONDS} s.")
        except FencedError:
            raise
        except OvernightError as error:
            reasons.append(error.message)
            found.is_behind |= error.code == BEHIND
        else:
            fused = sorted(order, key=lambda place: -(1 / (2 + order.index(place)) + 1 / (2 + place)))
            found.hits[:RERANKED] = [
                replace(hits[place], score=hit.score) for place, hit in zip(fused, hits, strict=True)
            ]
            return
    found.notes += [f"Not reranked. {' '.join(reasons)}"] if reasons else []
