"""Making segments of the files that no segment has."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from queue import SimpleQueue

from overnight.index import chunks, segments
from overnight.index.contents import MAX_FILE_BYTES, searchable
from overnight.index.paths import grammar_of
from overnight.index.shelf import Shelf
from overnight.index.terms import digest
from overnight.index.trees import Tree

KIND = f"words{segments.FORMAT}"
_BATCH_BYTES = 2 * 1024**2
_SEGMENT_BYTES = 16 * 1024**2
"""Bounds a build's memory, and what is lost when one is stopped."""
_MAX_PARSERS = 4
_FILES_PER_PARSER = 50

Progress = Callable[[str, int, int], None]
"""A stage's name, how much of it is done, and how much there is."""


def silent(stage: str, done: int, total: int) -> None:
    pass


@lru_cache(1 << 16)
def key_of(path: str, id: str) -> int:
    """The same bytes are cut differently under another language's name."""
    return digest(f"{id}{grammar_of(path)}".encode())


async def build(shelf: Shelf, tree: Tree, paths: Sequence[str], progress: Progress) -> None:
    count = min(_MAX_PARSERS, os.cpu_count() or 1, 1 + len(paths) // _FILES_PER_PARSER)
    parsers = [chunks.Parser() for _ in range(count)]
    idle: SimpleQueue[chunks.Parser] = SimpleQueue()
    for parser in parsers:
        idle.put(parser)

    def outline(path: str, text: bytes) -> chunks.Outline | None:
        parser = idle.get()
        try:
            return parser.outline(grammar_of(path), text)
        finally:
            idle.put(parser)

    def add(builder: segments.Builder, texts: Mapping[str, bytes]) -> None:
        for (path, text), found in zip(texts.items(), pool.map(outline, texts, texts.values()), strict=True):
            lines = text.split(b"\n")
            builder.add(key_of(path, tree.files[path]), lines, chunks.cut(lines, found))

    def store(builder: segments.Builder) -> None:
        if len((segment := builder.finish())["keys"]):
            shelf.add(KIND, segment)

    def close() -> None:
        pool.shutdown(cancel_futures=True)
        for parser in parsers:
            parser.close()

    pool, builder, done = ThreadPoolExecutor(count), segments.Builder(), 0
    try:
        progress("Reading files", 0, len(paths))
        async for texts in batches(tree, paths):
            await asyncio.to_thread(add, builder, texts)
            progress("Reading files", done := done + len(texts), len(paths))
            if builder.bytes > _SEGMENT_BYTES:
                await asyncio.to_thread(store, builder)
                builder = segments.Builder()
        await asyncio.to_thread(store, builder)
    finally:
        await asyncio.to_thread(close)


async def batches(tree: Tree, paths: Sequence[str]) -> AsyncIterator[dict[str, bytes]]:
    """The files' searchable texts, a few megabytes at a time. One that cannot be read now is passed over."""
    sizes = await tree.sizes({tree.files[path] for path in paths})
    groups: list[list[str]] = []
    room = 0
    for path in paths:
        if (size := sizes.get(tree.files[path])) is not None:
            if room <= 0:
                groups.append([])
                room = _BATCH_BYTES
            groups[-1].append(path)
            room -= size if size <= MAX_FILE_BYTES else 0
    for group in groups:
        ids = {tree.files[path] for path in group}
        huge = {id: b"" for id in ids if sizes[id] > MAX_FILE_BYTES}
        found = huge | await tree.read(ids - huge.keys())
        yield {path: searchable(found[tree.files[path]]) for path in group if tree.files[path] in found}
