"""Finding a pasted message word for word. The index knows no order of words, so the few candidates are read."""

import numpy as np

from overnight.index.packs import Array
from overnight.index.query import Query
from overnight.index.signals import Signals
from overnight.index.terms import words_in
from overnight.index.trees import Tree
from overnight.index.view import View

_MIN_WORDS = 4
_MAX_CANDIDATES = 20


async def verbatim(tree: Tree, view: View, query: Query, signals: Signals) -> Array:
    """For each chunk, whether it has the query's first line, whatever the case and the signs between the words."""
    found, phrase = np.zeros(len(view.owners)), _plain(query.title.encode())
    if len(phrase.split()) >= _MIN_WORDS:
        chunks = np.flatnonzero(signals.chunks["every word"])
        chunks = chunks[np.argsort(-signals.chunks["words"][chunks], kind="stable")[:_MAX_CANDIDATES]]
        paths = [view.paths[file] for file in view.owners[chunks]]
        lines = await tree.lines(paths)
        for chunk, path in zip(chunks, paths, strict=True):
            found[chunk] = phrase in _plain(b" ".join(lines.get(path, [])[slice(*view.lines[chunk])]))
    return found


def _plain(text: bytes) -> bytes:
    return b" %b " % b" ".join(words_in(text.lower()))
