"""Words, and the terms under which they are found. The index keeps only terms' hashes."""

import re
import threading
import unicodedata
from enum import StrEnum
from functools import lru_cache
from hashlib import blake2b

from Stemmer import Stemmer  # type: ignore[import-not-found]

_MAX_WORD = 80
_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() or byte == ord("_") else ord(" ") for byte in range(256))
_ASCII_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_PART = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")
_stemmer = Stemmer("english", 0)
_stemming = threading.Lock()


class Field(StrEnum):
    TEXT = "t"
    NAME = "n"
    """The terms of the names that a chunk defines."""
    DEFINITION = "d"
    """Those names whole, and with their holders' names."""
    LIKENESS = "l"
    """Those names whole, without case and signs: `_get_user` is like `getUser`."""


def words_in(text: bytes) -> list[bytes]:
    return text.translate(_SEPARATORS).split()


def parts_of(word: str) -> list[str]:
    """`parseHTTPHeader` is `parse`, `http` and `header`. Scripts that have no spaces are taken in pairs."""
    if word.isascii():
        return list(map(str.lower, _ASCII_PART.findall(word))) if len(word) <= _MAX_WORD else []
    parts = []
    for found in _PART.finditer(unicodedata.normalize("NFKC", word)):
        if run := found[1]:
            parts += [run[index : index + 2] for index in range(max(1, len(run) - 1))]
        else:
            parts += parts_of(found[0]) if found[0].isascii() else [found[0].casefold()[:_MAX_WORD]]
    return parts


@lru_cache(1 << 17)
def stem(part: str) -> str:
    with _stemming:
        return str(_stemmer.stemWord(part))


def terms_of(word: str) -> list[str]:
    """The stems of its parts, and the whole if it has several, so that `get_user` prefers `getUser` to `user, get`."""
    if word.isascii() and word.isalpha() and word.islower() and len(word) <= _MAX_WORD:
        return [stem(word)]
    parts = parts_of(word)
    whole = [stem("".join(parts))] if len(parts) > 1 and word.isascii() else []
    return [*map(stem, parts), *whole]


def likeness(name: str) -> str:
    return name.replace("_", "").replace("$", "").casefold()


def key_of(field: Field, term: str) -> int:
    return digest((field + term).encode(errors="replace"))


def digest(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest(), "little")
