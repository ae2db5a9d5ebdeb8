"""A segment: the chunks and postings of some files, which are known by their content and not by their paths.

So one segment serves every branch, commit and work tree that has any of its files.

keys, sizes                   for each file, in order of key: how many chunks it has
lines, lengths, hashes        for each chunk
terms, offsets                for each term, in order: where its postings are
chunks, counts                for each posting
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count

import numpy as np

from overnight.index.chunks import Chunk
from overnight.index.packs import Array, Pack, spans
from overnight.index.terms import Field, digest, key_of, likeness, terms_of, words_in

FORMAT = 1
"""Raise it when a change to chunks, terms or these arrays makes older segments wrong."""
_MAX_COUNT = 255


class Builder:
    """Python sees each distinct word once; the rest is done on arrays."""

    def __init__(self) -> None:
        self.bytes = 0
        self._files: list[tuple[int, int]] = []
        self._chunks: list[tuple[int, int, int]] = []
        self._hashes: list[int] = []
        self._numbers: defaultdict[bytes | tuple[Field, str], int] = defaultdict(count().__next__)
        self._words = array("I")
        self._ends = array("q", [0])

    def add(self, key: int, lines: Sequence[bytes], chunks: Sequence[Chunk]) -> None:
        """A file that is left out has no chunks, and so is not read again."""
        self._files.append((key, len(chunks)))
        for chunk in chunks:
            text = b"\n".join(lines[chunk.start : chunk.end])
            words = words_in(text)
            self._words.extend(map(self._numbers.__getitem__, words))
            self._words.extend(map(self._numbers.__getitem__, _names(chunk)))
            self._ends.append(len(self._words))
            self._chunks.append((chunk.start, chunk.end, len(words)))
            self._hashes.append(digest(text))
            self.bytes += len(text)

    def finish(self) -> Pack:
        numbers: defaultdict[tuple[Field, str], int] = defaultdict(count().__next__)
        expansions = [[numbers[term] for term in _expand(word)] for word in self._numbers]
        sizes = np.fromiter(map(len, expansions), np.int64)
        flat = np.fromiter(chain.from_iterable(expansions), np.uint32)
        owners = np.repeat(np.arange(len(self._chunks), dtype=np.uint32), np.diff(self._ends))
        pairs, counts = np.unique(_paired(np.asarray(self._words), owners), return_counts=True)
        words, owners = _parted(pairs)
        terms = flat[spans((np.cumsum(sizes) - sizes)[words], sizes[words])]
        table = np.array(self._chunks, np.uint32).reshape(-1, 3)
        files: Pack = {
            "keys": np.array([key for key, _ in self._files], np.uint64),
            "sizes": np.array([size for _, size in self._files], np.uint32),
            "lines": table[:, :2],
            "lengths": table[:, 2],
            "hashes": np.array(self._hashes, np.uint64),
        }
        keys, ranks = np.unique(np.array([key_of(*term) for term in numbers], np.uint64), return_inverse=True)
        return _assemble(files, keys, ranks[terms], np.repeat(owners, sizes[words]), np.repeat(counts, sizes[words]))


def merge(segments: Sequence[Pack], keep: Array | None = None) -> Pack:
    """With `keep`, only the files that have those keys."""
    files = {
        name: np.concatenate([each[name] for each in segments])
        for name in ("keys", "sizes", "lines", "lengths", "hashes")
    }
    keys, ranks = np.unique(np.concatenate([each["terms"] for each in segments]), return_inverse=True)
    terms = np.repeat(ranks, np.concatenate([np.diff(each["offsets"]) for each in segments]))
    firsts = np.cumsum([0, *(len(each["hashes"]) for each in segments)])
    owners = np.concatenate([each["chunks"] + first for each, first in zip(segments, firsts, strict=False)])
    return _assemble(files, keys, terms, owners, np.concatenate([each["counts"] for each in segments]), keep)


def _assemble(files: Pack, keys: Array, terms: Array, owners: Array, counts: Array, keep: Array | None = None) -> Pack:
    """Put files and postings in order, so that the same files always make the same bytes."""
    known, chosen = np.unique(files["keys"], return_index=True)
    chosen = chosen if keep is None else chosen[np.isin(known, keep)]
    sizes = files["sizes"].astype(np.int64)
    rows = spans((np.cumsum(sizes) - sizes)[chosen], sizes[chosen])
    renumbered = np.full(len(files["hashes"]), -1, np.int32)
    renumbered[rows] = np.arange(len(rows))
    owners = renumbered[owners]
    kept = owners >= 0
    # With the count in the lowest byte, one plain sort does what an indirect one would take five times as long for.
    width = np.uint64(max(len(rows), 1))
    pairs = terms[kept].astype(np.uint64) * width + owners[kept].astype(np.uint64)
    pairs = np.sort(pairs << np.uint64(8) | np.minimum(counts[kept], _MAX_COUNT).astype(np.uint64))
    counts, pairs = (pairs & np.uint64(_MAX_COUNT)).astype(np.uint32), pairs >> np.uint64(8)
    firsts = _firsts(pairs)
    terms, owners = np.divmod(pairs[firsts], width)
    offsets = _firsts(terms)
    return {
        **{name: files[name][chosen] for name in ("keys", "sizes")},
        **{name: files[name][rows] for name in ("lines", "lengths", "hashes")},
        "terms": keys[terms[offsets]],
        "offsets": np.append(offsets, len(terms)).astype(np.uint32),
        "chunks": owners.astype(np.uint32),
        "counts": np.minimum(np.add.reduceat(counts, firsts), _MAX_COUNT).astype(np.uint8),
    }


def _firsts(values: Array) -> Array:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))


def _paired(high: Array, low: Array) -> Array:
    pairs: Array = high.astype(np.uint64) << np.uint64(32) | low
    return pairs


def _parted(pairs: Array) -> tuple[Array, Array]:
    return (pairs >> np.uint64(32)).astype(np.uint32), pairs.astype(np.uint32)


def _names(chunk: Chunk) -> Iterable[tuple[Field, str]]:
    for _, name, holder, is_value in chunk.definitions:
        yield Field.NAME, name
        # A class counts for more than a method or a constant of the same name.
        strength = 1 if holder and is_value else 2 if holder or is_value else 3
        yield from [(Field.DEFINITION, name), (Field.LIKENESS, likeness(name))] * strength
        if holder:
            yield Field.DEFINITION, f"{holder}.{name}"


def _expand(word: bytes | tuple[Field, str]) -> list[tuple[Field, str]]:
    field, text = (Field.TEXT, word.decode(errors="replace")) if isinstance(word, bytes) else word
    return [(field, term) for term in terms_of(text)] if field in (Field.TEXT, Field.NAME) else [(field, text)]
