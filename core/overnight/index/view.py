"""One tree's files, looked up in the segments. Nothing here depends on how the segments came to hold them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np

from overnight.index.packs import Array, Pack, find, spans
from overnight.index.paths import Part, module_of, part_of
from overnight.index.terms import Field, key_of, terms_of, words_in


class View:
    """Files are numbered in the order of their paths, and chunks in the order of their files and lines."""

    def __init__(self, keys: Mapping[str, int], segments: Sequence[Pack]) -> None:
        # Copies of a file would crowd out other results, so the likeliest original stands for them all.
        original: dict[int, str] = {}
        for path, key in keys.items():
            original[key] = min(original[key], path, key=_likelihood) if key in original else path
        paths = sorted(original.values())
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
        self.sizes = sizes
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
            numbers = np.full(len(segment["hashes"]), -1, np.int32)
            numbers[theirs] = ours
            self._segments.append((segment, numbers))

    def postings(self, field: Field, terms: Sequence[str]) -> tuple[Array, Array, Array]:
        """For each chunk that has one of the terms: which term, which chunk, and how often. A file's are adjacent."""
        keys = np.array([key_of(field, term) for term in terms], np.uint64)
        found = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.uint8))]
        for segment, numbers in self._segments:
            places = find(segment["terms"], keys)
            which = np.flatnonzero(places >= 0).astype(np.int32)
            starts, ends = segment["offsets"][places[which]], segment["offsets"][places[which] + 1]
            rows = spans(starts, ends - starts)
            chunks = numbers[segment["chunks"][rows]]
            live = chunks >= 0
            found.append((np.repeat(which, ends - starts)[live], chunks[live], segment["counts"][rows][live]))
        which, chunks, counts = map(np.concatenate, zip(*found, strict=True))
        return which, chunks, counts.astype(np.float32)

    def best(self, scores: Array) -> Array:
        """Of each file's chunks."""
        return np.maximum.reduceat(scores, self.firsts)

    @cached_property
    def file_lengths(self) -> Array:
        return np.add.reduceat(self.lengths, self.firsts)

    @cached_property
    def parts(self) -> dict[Part, Array]:
        """Which files play each part."""
        parts = np.array([part_of(path).value for path in self.paths])
        return {part: parts == part.value for part in Part}

    @cached_property
    def modules(self) -> dict[str, list[int]]:
        """Files by the last name of their module."""
        files = defaultdict(list)
        for number, path in enumerate(self.paths):
            files[module_of(path)[-1]].append(number)
        return dict(files)

    @cached_property
    def folders(self) -> dict[str, list[int]]:
        """Files by the terms in their folders' names."""
        groups, files = defaultdict(list), defaultdict(list)
        for number, path in enumerate(self.paths):
            groups[path.rpartition("/")[0]].append(number)
        for folder, numbers in groups.items():
            for term in terms_in(folder):
                files[term] += numbers
        return dict(files)

    @cached_property
    def names(self) -> dict[str, list[int]]:
        """Files by the terms in their own names."""
        files = defaultdict(list)
        for name, numbers in self.modules.items():
            for term in terms_in(name):
                files[term] += numbers
        return dict(files)


@lru_cache(1 << 16)
def terms_in(name: str) -> frozenset[str]:
    words = words_in(name.encode(errors="replace").replace(b"-", b"_"))
    return frozenset(term for word in words for term in terms_of(word.decode()))


def _likelihood(path: str) -> tuple[bool, int, str]:
    return part_of(path) != Part.SOURCE, len(path), path
