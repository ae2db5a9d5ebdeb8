"""One tree's files, looked up in the segments. Nothing here depends on how the segments came to hold them."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from overnight.index.layout import Layout, layout_of
from overnight.index.packs import Array, Pack, find, spans
from overnight.index.paths import FileKind, kind_of
from overnight.index.terms import Field, key_of


class View:
    """Files are numbered in the order of their paths, and chunks in the order of their files and lines."""

    def __init__(self, keys: Mapping[str, int], segments: Sequence[Pack]) -> None:
        # Copies of a file would skew the counts of words, so the likeliest original stands for them all.
        self._copies: dict[int, list[str]] = {}
        for path, key in keys.items():
            self._copies.setdefault(key, []).append(path)
        for same in self._copies.values():
            if len(same) > 1:
                same.sort(key=_likelihood)
        paths = sorted(same[0] for same in self._copies.values())
        wanted = np.array([keys[path] for path in paths], np.uint64)
        homes, firsts, sizes = (np.zeros(len(paths), np.int64) for _ in range(3))
        for number, segment in enumerate(segments):
            places = find(segment["keys"], wanted)
            here, places = places >= 0, places[places >= 0]
            homes[here], sizes[here] = number, segment["sizes"][places]
            firsts[here] = (np.cumsum(segment["sizes"]) - segment["sizes"])[places]
        has_text = sizes > 0
        homes, firsts, sizes = homes[has_text], firsts[has_text], sizes[has_text]

        self.paths = [path for path, kept in zip(paths, has_text.tolist(), strict=True) if kept]
        self.keys, self.sizes = wanted[has_text], sizes
        self.firsts = np.cumsum(sizes) - sizes
        """Each file's first chunk."""
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        """Each chunk's file."""
        self.lines = np.zeros((len(self.owners), 2), np.uint32)
        self.lengths = np.zeros(len(self.owners), np.float32)
        self.hashes = np.zeros(len(self.owners), np.uint64)
        self._segments: list[tuple[Pack, Array]] = []
        for number in set(homes.tolist()):
            segment, here = segments[number], homes == number
            theirs, ours = spans(firsts[here], sizes[here]), spans(self.firsts[here], sizes[here])
            for name in ("lines", "lengths", "hashes"):
                getattr(self, name)[ours] = segment[name][theirs]
            numbers = np.full(len(segment["hashes"]), -1, np.intp)
            numbers[theirs] = ours
            self._segments.append((segment, numbers))

    def postings(self, field: Field, terms: Sequence[str]) -> tuple[Array, Array, Array]:
        """For each chunk that has one of the terms: which term, which chunk, and how often. A file's are adjacent."""
        keys = np.array([key_of(field, term) for term in terms], np.uint64)
        found = [(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, np.uint8))]
        for segment, numbers in self._segments:
            places = find(segment["terms"], keys)
            if not len(which := np.flatnonzero(places >= 0)):
                continue
            starts, ends = segment["offsets"][places[which]], segment["offsets"][places[which] + 1]
            runs = list(map(slice, starts.tolist(), ends.tolist()))
            chunks = numbers.take(np.concatenate([segment["chunks"][run] for run in runs]))
            counts = np.concatenate([segment["counts"][run] for run in runs])
            live = slice(None) if chunks.min() >= 0 else chunks >= 0
            found.append((np.repeat(which, ends - starts)[live], chunks[live], counts[live]))
        which, chunks, counts = map(np.concatenate, zip(*found, strict=True))
        return which, chunks, counts.astype(np.float32)

    def paths_of(self, file: int, under: str) -> list[str]:
        """Its own and its copies', in a folder or, for an empty one, anywhere."""
        return [path for path in self._copies[int(self.keys[file])] if not under or f"{path}/".startswith(f"{under}/")]

    def chunks_of(self, file: int) -> slice:
        return slice(self.firsts[file], self.firsts[file] + self.sizes[file])

    def best(self, scores: Array) -> Array:
        """Of each file's chunks."""
        return np.maximum.reduceat(scores, self.firsts)

    @cached_property
    def file_lengths(self) -> Array:
        return np.add.reduceat(self.lengths, self.firsts)

    @cached_property
    def layout(self) -> Layout:
        return layout_of(tuple(self.paths))


def _likelihood(path: str) -> tuple[bool, int, str]:
    return kind_of(path) != FileKind.SOURCE, len(path), path
