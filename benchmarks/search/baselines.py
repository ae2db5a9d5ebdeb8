"""What search is compared with."""

import asyncio
import re
import subprocess
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import bm25s
import numpy as np

from overnight import programs
from overnight.index.query import FILLER
from overnight.settings import load

_SUFFIXES = (".py", ".js", ".ts", ".rs", ".c", ".h")
_LINES = 50
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


class Bm25:
    """bm25s on 50-line chunks of source files, each with its path in front, and with identifiers split."""

    def __init__(self, folder: Path) -> None:
        self._paths, chunks = [], []
        for file in sorted(folder.rglob("*")):
            if file.suffix in _SUFFIXES and file.is_file():
                path, lines = str(file.relative_to(folder)), file.read_text(errors="replace").splitlines()
                for start in range(0, len(lines), _LINES):
                    self._paths.append(path)
                    chunks.append(_tokens("\n".join([path, *lines[start : start + _LINES]])))
        self._index = bm25s.BM25()
        self._index.index(chunks, show_progress=False)

    def files(self, query: str) -> list[str]:
        order = np.argsort(-self._index.get_scores(_tokens(query)), kind="stable")
        return list(dict.fromkeys(self._paths[chunk] for chunk in order[:2000]))


def ripgrep_files(folder: Path, query: str) -> list[str]:
    """One search for any of the query's words. Files with more of them come first, and then those with more matches."""
    patterns = [option for word in keywords(query) for option in ("-e", word)]
    globs = [f"--glob=*{suffix}" for suffix in _SUFFIXES]
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for line in ripgrep(folder, "-o", "-i", "-F", "--null", *globs, *patterns).splitlines():
        path, _, word = line.partition("\0")
        found[path.removeprefix("./")][word.lower()] += 1
    return sorted(found, key=lambda path: (-len(found[path]), -found[path].total(), path))


def keywords(query: str) -> list[str]:
    """The longest twenty."""
    words = dict.fromkeys(word.lower() for word in re.findall(r"[A-Za-z_]\w{2,}", query))
    return sorted((word for word in words if word not in FILLER), key=len, reverse=True)[:20] or [query]


def ripgrep(folder: Path, *words: str) -> str:
    return subprocess.run([_program(), *words, "."], cwd=folder, capture_output=True).stdout.decode(errors="replace")


@cache
def _program() -> Path:
    cache = load().cache
    return programs.find(programs.RIPGREP, cache) or asyncio.run(programs.provide(programs.RIPGREP, cache))


def _tokens(text: str) -> list[str]:
    return [part.lower() for part in _PART.findall(text)]
