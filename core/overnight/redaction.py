"""Hiding secrets in text, in the forms that programs usually print them. It stops accidents, not a determined agent."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, unquote

T = TypeVar("T")

MIN_CHARACTERS = 8
"""Anything shorter turns up in innocent text."""
_MIN_LINE_CHARACTERS = 20
_MIN_PART_CHARACTERS = 12
"""A password such as `postgres` is also a word."""
_LOGIN = re.compile(r"\w[\w+.-]*://[^:/@\s]*:([^@/\s]+)@\S*")
_PUBLIC_FIELD = re.compile(r"(type|ur[il]|domain|email|project_id|client_id|region|host|name)$", re.IGNORECASE)
_CLIPPED_CHARACTERS, _PIECE_CHARACTERS = 500, 100
"""A long line is often shown only in part, so its pieces are hidden too."""


class Redactor:
    def __init__(self, secrets: Mapping[str, str] | None = None) -> None:
        """By name."""
        self._names = {form: name for name, value in (secrets or {}).items() for form in _forms(value)}
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first))) if self._names else None

    def __bool__(self) -> bool:
        return self._pattern is not None

    @property
    def forms(self) -> list[str]:
        return list(self._names)

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda found: f"[secret {self._names[found[0]]}]", text) if self._pattern else text

    def data(self, data: bytes) -> bytes:
        return _encoded(self.text(_decoded(data))) if self._pattern else data

    def blank(self, data: bytes) -> bytes:
        """Keeps the length and the lines, for files in which offsets matter."""
        if not self._pattern:
            return data
        return _encoded(
            self._pattern.sub(
                lambda found: "\n".join("*" * len(_encoded(line)) for line in found[0].split("\n")), _decoded(data)
            )
        )

    def found_in(self, data: bytes) -> list[str]:
        """A secret's name for each time that it occurs."""
        return [self._names[form] for form in self._pattern.findall(_decoded(data))] if self._pattern else []

    def within(self, value: T) -> T:
        """Every string of a JSON value."""
        cleaned: Any = value
        if self._pattern and isinstance(value, str):
            cleaned = self.text(value)
        elif self._pattern and isinstance(value, dict):
            cleaned = {self.within(key): self.within(item) for key, item in value.items()}
        elif self._pattern and isinstance(value, list | tuple):
            cleaned = list(map(self.within, value))
        return cleaned  # type: ignore[no-any-return]


def _forms(value: str) -> set[str]:
    value = value.strip()
    if len(value) < MIN_CHARACTERS:
        return set()
    # A key file is often printed indented, numbered or in part. Its armour is the same in every key.
    lines = [line.strip() for line in value.splitlines() if not line.startswith("-----")]
    forms = {value, json.dumps(value)[1:-1], quote(value, safe=""), quote_plus(value), *_in_base64(value.encode())}
    if inner := list(_credentials_in(value)):
        forms.update(*map(_forms, inner))
    else:
        forms |= {line for line in lines if len(line) >= _MIN_LINE_CHARACTERS}
    if len(value) > _CLIPPED_CHARACTERS:
        forms |= {piece for line in lines for piece in re.findall(f".{{{_PIECE_CHARACTERS}}}", line)}
    return {form for form in forms if len(form) >= MIN_CHARACTERS}


def _credentials_in(value: str) -> Iterator[str]:
    """The secret parts of an address or of a JSON key file, whose other parts are in many a harmless file."""
    if found := _LOGIN.fullmatch(value):
        yield from (each for each in {found[1], unquote(found[1])} if len(each) >= _MIN_PART_CHARACTERS)
    elif value.startswith("{"):
        for name, quoted in re.findall(r'"([^"\n]*)"\s*:\s*("(?:[^"\\]|\\.)*")', value):
            with suppress(ValueError):
                if len(text := json.loads(quoted)) >= _MIN_PART_CHARACTERS and not _PUBLIC_FIELD.search(name):
                    yield text


def has_login(address: str) -> bool:
    return _LOGIN.fullmatch(address) is not None


def _in_base64(data: bytes) -> Iterator[str]:
    """The characters that do not depend on what comes before or after, for each place in a group of three bytes."""
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + data).decode()
        yield encoded[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6]


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
