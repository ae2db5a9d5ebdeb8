"""Files of records that people write or export: JSON Lines, or one JSON list."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Generic, TypeVar

from pydantic import BeforeValidator, Field, ValidationError

from overnight import documents
from overnight.errors import InputError
from overnight.text import from_document

T = TypeVar("T")
Word = Annotated[str, Field(min_length=1), BeforeValidator(lambda value: str(value) if type(value) is int else value)]

_GAP = re.compile(r"[\s,\ufeff\x1a\x1e]+|(?:#|//|```).*")


@dataclass(frozen=True)
class RecordFormat(Generic[T]):
    noun: str
    example: str
    convert: Callable[[object], T]
    """Raises `ValueError`."""
    max_records: int
    max_bytes: int

    def load(self, path: Path) -> list[T]:
        if not (records := self.parse(self.read(path), path)):
            raise InputError("usage_error", f"{path} has no {self.noun}. Each line looks like {self.example}")
        return records

    def read(self, path: Path) -> bytes:
        return documents.read_file(path, self.max_bytes, "Split it.")

    def parse(self, data: bytes, path: Path) -> list[T]:
        text, decoder, position, records = from_document(data), json.JSONDecoder(), 0, list[T]()
        if documents.has_more_values(text, documents.MAX_JSON_VALUES):
            raise InputError("usage_error", f"{path} has over {documents.MAX_JSON_VALUES:,} values. Split it.")
        while (start := next_value(text, position)) < len(text):
            entry = ""
            try:
                value, position = decoder.raw_decode(text, start)
                for number, each in enumerate(value[: self.max_records + 1] if isinstance(value, list) else [value], 1):
                    entry = f", entry {number}" if each is not value else ""
                    records.append(self.convert(each))
            except (ValueError, RecursionError) as error:
                where = f"{path}, line {text.count(chr(10), 0, start) + 1}{entry}"
                fix = f"A {self.noun} looks like {self.example}"
                raise InputError("usage_error", f"{where}{_fault(error)}. {fix}") from None
            if len(records) > self.max_records:
                raise InputError("usage_error", f"{path} has over {self.max_records:,} {self.noun}s. Split it.")
        return records


def next_value(text: str, position: int) -> int:
    """Past commas, comments and a chat's fences. One gap at a time, as a repeated group would hold memory for each."""
    while gap := _GAP.match(text, position):
        position = gap.end()
    return position


def _fault(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f" is not JSON ({error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno})"
    if isinstance(error, RecursionError):
        return " is not JSON that can be read: it is nested too deeply"
    if not isinstance(error, ValidationError):
        return f": {error}"
    problem = error.errors()[0]
    said = "not an object" if problem["type"] == "model_type" else problem["msg"].removeprefix("Value error, ")
    return f": `{'.'.join(map(str, problem['loc']))}`: {said}" if problem["loc"] else f": {said}"
