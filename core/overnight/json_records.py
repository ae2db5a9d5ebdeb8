"""Files of records that people write or export: JSON Lines, or one JSON list."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Generic, TypeVar

from pydantic import BeforeValidator, Field, ValidationError

from overnight.errors import InputError
from overnight.text import from_document

T = TypeVar("T")
Word = Annotated[str, Field(min_length=1), BeforeValidator(lambda value: str(value) if type(value) is int else value)]

_NOT_SPACE = re.compile(r"[^\s\ufeff]")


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
        try:
            with path.open("rb") as file:
                data = file.read(self.max_bytes + 1)
        except OSError as error:
            raise InputError("usage_error", f"Cannot read {path}: {error.strerror}. Check the path.") from None
        if len(data) > self.max_bytes:
            raise InputError("usage_error", f"{path} is over {self.max_bytes // 1024**2} MB. Split it.")
        return data

    def parse(self, data: bytes, path: Path) -> list[T]:
        text, decoder, position, records = from_document(data), json.JSONDecoder(), 0, list[T]()
        while start := _NOT_SPACE.search(text, position):
            entry = ""
            try:
                value, position = decoder.raw_decode(text, start.start())
                for number, each in enumerate(value if isinstance(value, list) else [value], 1):
                    entry = f", entry {number}" if each is not value else ""
                    records.append(self.convert(each))
            except (ValueError, RecursionError) as error:
                where = f"{path}, line {text.count(chr(10), 0, start.start()) + 1}{entry}"
                fix = f"A {self.noun} looks like {self.example}"
                raise InputError("usage_error", f"{where}{_fault(error)}. {fix}") from None
            if len(records) > self.max_records:
                raise InputError("usage_error", f"{path} has over {self.max_records:,} {self.noun}s. Split it.")
        return records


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
