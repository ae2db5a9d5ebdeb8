"""The evidence that a file or a chunk answers a query. A signal runs from about 0 for none to about 1."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from overnight.index.packs import Array
from overnight.index.paths import FileKind, module_of
from overnight.index.query import Query
from overnight.index.terms import Field, likeness, stem, terms_of
from overnight.index.vectors import Nearness
from overnight.index.view import View

_CHUNK_SATURATION, _CHUNK_LENGTH_SHARE = 1.2, 0.75
_FILE_SATURATION, _FILE_LENGTH_SHARE = 6, 0.6
"""A file that returns to a word again and again is about it, so files saturate later than BM25 usually does."""
_STRONGEST_DEFINITION = 3
_MERELY_ALIKE = 0.5
_SHORTEST_ABBREVIATION = 3
_VOTING_TESTS = 10
_TEST_MARK = re.compile(r"^test[_-]|[._-](tests?|spec)$|(?<=[a-z])(Tests?|Spec)$")
_ASKING_FOR = {
    FileKind.TEST: "test spec fixture mock",
    FileKind.PROSE: "doc documentation readme guide tutorial changelog manual license contributing",
    FileKind.EXAMPLE: "example sample demo benchmark tutorial",
    FileKind.LEGACY: "deprecated legacy compat compatibility",
    FileKind.DERIVED: "vendor generated stub declaration locale translation",
    FileKind.DATA: "json yaml yml toml css html template style stylesheet workflow dockerfile makefile ci",
}


@dataclass
class Signals:
    chunks: dict[str, Array] = field(default_factory=dict)
    """A file has its best chunk's."""
    files: dict[str, Array] = field(default_factory=dict)
    matched: Array = field(default_factory=lambda: np.zeros(0, bool))
    """The files for which there is more evidence than nearness in meaning."""


class _Matches:
    """Where some terms are in one field, and BM25 for any weights of them."""

    def __init__(self, view: View, field: Field, terms: list[str]) -> None:
        self._view = view
        self.terms, self.chunks, self._counts = view.postings(field, terms)
        self.frequencies = np.bincount(self.terms, minlength=len(terms))
        self.rarities = _rarity(self.frequencies, len(view.owners))
        norms = _norms(view.lengths, _CHUNK_LENGTH_SHARE if field == Field.TEXT else 0) * np.float32(_CHUNK_SATURATION)
        self._saturated = self._counts / (self._counts + norms.take(self.chunks))

    def of_chunks(self, weights: Array) -> Array:
        return self._summed((weights * self.rarities).take(self.terms) * self._saturated)

    def coverage(self) -> Array:
        """The share of the terms, by rarity, that each chunk has."""
        return self._summed((self.rarities / self.rarities.sum()).take(self.terms))

    def of_files(self, weights: Array) -> Array:
        terms, files, counts = self._in_files
        norms = _norms(self._view.file_lengths, _FILE_LENGTH_SHARE) * _FILE_SATURATION
        scores = (weights * self.rarities).take(terms) * counts / (counts + norms.take(files))
        return np.bincount(files, scores, len(self._view.paths))

    def present_in_files(self, weights: Array) -> Array:
        terms, files, _ = self._in_files
        return np.bincount(files, weights.take(terms), len(self._view.paths))

    @cached_property
    def _in_files(self) -> tuple[Array, Array, Array]:
        files = self._view.owners.take(self.chunks)
        is_first = np.ones(len(files), bool)
        is_first[1:] = (files[1:] != files[:-1]) | (self.terms[1:] != self.terms[:-1])
        firsts = np.flatnonzero(is_first)
        return self.terms.take(firsts), files.take(firsts), np.add.reduceat(self._counts, firsts)

    def _summed(self, scores: Array) -> Array:
        return np.bincount(self.chunks, scores, len(self._view.owners))


def gather(view: View, query: Query, nearness: Nearness | None) -> Signals:
    signals = Signals()
    importance = _words(view, query, signals)
    _definitions(view, query, signals)
    _paths(view, query, importance, signals)
    _mentions(view, query, signals)
    signals.matched = view.best(sum(signals.chunks.values(), np.zeros(len(view.owners)))) > 0
    signals.matched |= sum(signals.files.values(), np.zeros(len(view.paths))) > 0
    _company(view, signals)
    _standing(view, query, signals)
    if nearness:
        _meaning(view, nearness, signals)
    return signals


def _words(view: View, query: Query, signals: Signals) -> dict[str, float]:
    """Returns how much each term matters, from 0 to 1."""
    terms, weights = list(query.terms), np.array(list(query.terms.values()))
    text, names = _Matches(view, Field.TEXT, terms), _Matches(view, Field.NAME, terms)
    signals.chunks["words"] = _scaled(text.of_chunks(weights))
    signals.files["file words"] = _scaled(text.of_files(weights))
    signals.chunks["names"] = _scaled(names.of_chunks(weights))
    signals.files["file names"] = _scaled(names.of_files(weights))
    signals.files["names covered"] = _scaled(names.present_in_files(weights * text.rarities))
    title = _Matches(view, Field.TEXT, query.title_terms)
    signals.chunks["title"] = _scaled(title.of_chunks(np.ones(len(query.title_terms))))
    # Someone who pastes a message or a rare name wants the place that has all of it, whatever kind of file that is.
    complete = title.coverage() > 1 - 1e-6
    signals.chunks["every word"] = complete / np.sqrt(max(1, view.best(complete).sum()))
    signals.chunks["whole name"] = complete * float(query.is_name)
    return dict(zip(terms, _scaled(weights * text.rarities).tolist(), strict=True))


def _definitions(view: View, query: Query, signals: Signals) -> None:
    exact = view.postings(Field.DEFINITION, list(query.names))
    alike = view.postings(Field.LIKENESS, list(map(likeness, query.names)))
    names, chunks, counts = map(np.concatenate, zip(exact, alike, strict=True))
    strengths = np.minimum(counts, _STRONGEST_DEFINITION) / _STRONGEST_DEFINITION
    strengths[len(exact[0]) :] *= _MERELY_ALIKE
    # A name counts once in each file, and for less the more files define it.
    pairs, which = np.unique(names * len(view.paths) + view.owners[chunks], return_inverse=True)
    pair_names, files = np.divmod(pairs, len(view.paths))
    strongest = np.zeros(len(pairs))
    np.maximum.at(strongest, which, strengths)
    rivals = np.bincount(
        pair_names, strongest * np.where(view.layout.kinds[FileKind.SOURCE][files], 1, 0.2), len(query.names)
    )
    weights = np.array(list(query.names.values())) / np.sqrt(np.maximum(rivals, 1))
    signals.files["definitions"] = np.log1p(np.bincount(files, strongest * weights[pair_names], len(view.paths)))
    signals.chunks["definition"] = np.zeros(len(view.owners))
    np.maximum.at(signals.chunks["definition"], chunks, strengths * weights[names])
    signals.chunks["symbol"] = np.zeros(len(view.owners))
    if query.is_name:
        # In `Session.send`, the class is only the way to the method.
        last = re.split(r"\W+", query.text.strip("`'\"()"))[-1]
        sought = np.array([1.5 if name.endswith(f".{last}") else float(name == last) for name in query.names])
        np.maximum.at(signals.chunks["symbol"], chunks, strengths * sought[names])


def _paths(view: View, query: Query, importance: Mapping[str, float], signals: Signals) -> None:
    layout, count = view.layout, len(view.paths)
    names, folders, abbreviations = np.zeros((3, count))
    heaviest = max(query.terms.values(), default=1)
    for term, weight in query.terms.items():
        if term in layout.names:
            names[layout.names[term]] += importance[term]
        if (files := layout.folders.get(term)) is not None:
            folders[files] += weight / heaviest * _rarity(len(files), count) / _rarity(1, count)
    # `auth` for authentication, and `formparser` for parsing.
    for term in (term for term in query.title_terms if len(term) > _SHORTEST_ABBREVIATION):
        for name in [name for name in layout.names if term in name or name in term]:
            is_akin = term.startswith(name) or name.startswith(term) or name.endswith(term)
            if is_akin and name != term and len(name) >= _SHORTEST_ABBREVIATION:
                files, (shorter, longer) = layout.names[name], sorted((len(name), len(term)))
                abbreviations[files] = np.maximum(abbreviations[files], shorter / longer)
    signals.files |= {
        "file name": names / np.sqrt(layout.name_lengths),
        "folder": folders,
        "abbreviation": abbreviations,
    }


def _mentions(view: View, query: Query, signals: Signals) -> None:
    mentions, frames = np.zeros(len(view.paths)), np.zeros(len(view.owners))
    for place in query.places:
        files, length = view.layout.matching(module_of("/".join(place.path)))
        # Another project's `utils.py`, in a traceback, is not ours.
        files = [
            file
            for file in files
            if f"/{view.paths[file]}".endswith(f"/{place.path[-1]}")
            and (length > 1 or len(place.path) == 1 or "/" not in view.paths[file])
        ]
        for file in files:
            mentions[file] = max(mentions[file], place.weight / len(files))
            if place.line:
                rows = view.chunks_of(file)
                chunk = rows.start + max(0, np.searchsorted(view.lines[rows, 0], place.line) - 1)
                frames[chunk] = max(frames[chunk], place.weight / len(files))
    for module in query.modules:
        found = (view.layout.matching(module[:end]) for end in range(len(module), 1, -1))
        if files := next((files for files, length in found if length > 1), []):
            mentions[files] = np.maximum(mentions[files], 1 / len(files))
    signals.files["mention"], signals.chunks["frame"] = mentions, frames


def _company(view: View, signals: Signals) -> None:
    """A test often has an issue's very words, and so points to the file that it tests, and to its folder."""
    layout = view.layout
    lexical = (view.best(signals.chunks["words"]) + signals.files["file words"]) / 2
    signals.files["neighbours"] = _scaled(np.sqrt(np.bincount(layout.neighbourhoods, lexical**6)))[
        layout.neighbourhoods
    ]
    tests, votes = _scaled(lexical * layout.kinds[FileKind.TEST]), np.zeros(len(view.paths))
    for test in np.argsort(-tests, kind="stable")[: min(_VOTING_TESTS, np.count_nonzero(tests))]:
        *folders, name = module_of(view.paths[test])
        files, _ = layout.matching([*(each for each in folders if "test" not in each), _TEST_MARK.sub("", name)])
        if files := [file for file in files if not layout.kinds[FileKind.TEST][file]]:
            votes[files] = np.maximum(votes[files], tests[test] ** 2 / len(files))
    signals.files["tested"] = votes


def _standing(view: View, query: Query, signals: Signals) -> None:
    """What counts for or against a file whatever the query, unless the query asks for that kind of file."""
    layout = view.layout
    for kind, words in _ASKING_FOR.items():
        # An issue that says "test" or "doc" is seldom about one.
        is_asked = not set(query.title_terms).isdisjoint(map(stem, words.split()))
        signals.files[kind] = layout.kinds[kind] * (query.length if is_asked else 1.0)
    old = layout.superseded.astype(float)
    for version in re.findall(r"\bv\d+\b", query.text.lower())[:10]:
        old[layout.folders.get(terms_of(version)[-1], [])] = 0
    signals.files |= {
        "superseded": old,
        "private": layout.private,
        "depth": layout.depths,
        "long name": np.log(layout.name_lengths),
        "size": np.log(view.file_lengths + 50) / 5,
    }


def _meaning(view: View, nearness: Nearness, signals: Signals) -> None:
    """Models differ in the range of their cosines, so each is measured against the others. Words stand in for a gap."""
    for name, cosines, words in (
        ("chunk meaning", view.best(nearness.chunks), view.best(signals.chunks["words"])),
        ("file meaning", nearness.files, signals.files["file words"]),
        ("path meaning", nearness.paths, np.minimum(signals.files["file name"], 1)),
    ):
        known = cosines[~np.isnan(cosines)]
        standard = (cosines - known.mean()) / (4 * known.std() + 1e-6) if len(known) else cosines
        signals.files[name] = np.where(np.isnan(cosines), words, standard)
    signals.chunks["place meaning"] = np.nan_to_num(nearness.chunks)


def _rarity(frequency: Array | int, total: int) -> Array:
    rarity: Array = np.log1p((total - frequency + 0.5) / (frequency + 0.5))
    return rarity


def _norms(lengths: Array, share: float) -> Array:
    norms: Array = 1 - share + share * lengths / max(float(lengths.mean()), 1)
    return norms


def _scaled(scores: Array) -> Array:
    highest = scores.max(initial=0)
    return scores / highest if highest > 0 else scores
