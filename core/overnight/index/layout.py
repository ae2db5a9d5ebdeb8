"""What a tree's paths say together: which files a name stands for, and which are old, private or deep."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from overnight.index.packs import Array
from overnight.index.paths import FileKind, kind_of, module_of
from overnight.index.terms import parts_of, terms_of, words_in

_PRIVATE = re.compile(r"(^|/)(_[^_]|internal/)")
_MOSTLY = 0.7
_VERSION = re.compile(r"(.*/|)v(\d{1,3})")


class Layout:
    def __init__(self, paths: Sequence[str]) -> None:
        self._modules = [module_of(path) for path in paths]
        self._by_name: dict[str, list[int]] = {}
        groups: dict[str, list[int]] = {}
        for number, (path, module) in enumerate(zip(paths, self._modules, strict=True)):
            self._by_name.setdefault(module[-1], []).append(number)
            groups.setdefault(path.rpartition("/")[0], []).append(number)
        self.names = _by_term(self._by_name)
        """Files by the terms in their own names."""
        self.folders = _by_term(groups)
        self.name_lengths = np.array([_length(module[-1]) for module in self._modules])

        kinds = np.array([kind_of(path).value for path in paths])
        self.kinds = {kind: kinds == kind.value for kind in FileKind}
        self.superseded = np.zeros(len(paths), bool)
        private = np.array([bool(_PRIVATE.search(path)) for path in paths])
        # Where nearly everything is under `internal`, that says nothing.
        is_source = self.kinds[FileKind.SOURCE]
        self.private = private & (private[is_source].sum() < _MOSTLY * is_source.sum())
        self.neighbourhoods = np.zeros(len(paths), np.intp)
        """The same for the files of a folder and of its tests."""
        old, numbers = _old_versions(paths, groups), dict[str, int]()
        for folder, files in groups.items():
            self.superseded[files] = f"{folder}/".startswith(old)
            self.neighbourhoods[files] = numbers.setdefault(re.sub(r"/_*tests?_*$", "", folder), len(numbers))
        depths = np.array([path.count("/") for path in paths])
        # From where the source begins, which in some languages is five folders down.
        source = np.sort(depths[is_source])
        self.depths = np.log1p(np.maximum(depths - (source[len(source) // 10] if len(source) else 0), 0))

    def matching(self, module: Sequence[str]) -> tuple[list[int], int]:
        """The files whose module ends most like this one, and in how many names."""
        files, length = self._by_name.get(module[-1], []), 1
        while length < len(module) and (
            closer := [file for file in files if self._modules[file][-length - 1 :] == list(module[-length - 1 :])]
        ):
            files, length = closer, length + 1
        return files, length


@lru_cache(8)
def layout_of(paths: tuple[str, ...]) -> Layout:
    """Most edits leave the paths as they were."""
    return Layout(paths)


def _by_term(named: dict[str, list[int]]) -> dict[str, Array]:
    files: defaultdict[str, list[int]] = defaultdict(list)
    for name, numbers in named.items():
        for term in _terms_in(name):
            files[term] += numbers
    return {term: np.array(numbers) for term, numbers in files.items()}


@lru_cache(1 << 16)
def _terms_in(name: str) -> frozenset[str]:
    words = words_in(name.encode(errors="replace").replace(b"-", b"_"))
    return frozenset(term for word in words for term in terms_of(word.decode()))


@lru_cache(1 << 16)
def _length(name: str) -> int:
    return max(1, len(parts_of(name)))


def _old_versions(paths: Sequence[str], groups: dict[str, list[int]]) -> tuple[str, ...]:
    """Folders such as `v1` that have a higher one beside them, or whose files the folder above has again."""
    folders = {folder[: found.end()] for folder in groups for found in re.finditer(r"(^|/)v\d+(?=/|$)", folder)}
    versions = [(found[1], int(found[2]), folder) for folder in folders if (found := _VERSION.fullmatch(folder))]
    newest = {parent: number for parent, number, _ in sorted(versions)}
    every, old = set(paths), []
    for parent, number, folder in versions:
        again = [parent + paths[file].rpartition("/")[2] in every for file in groups.get(folder, ())]
        if number < newest[parent] or sum(again) > max(2, len(again) / 3):
            old.append(f"{folder}/")
    return tuple(old)
