"""Reading what people write, in time and memory that its limit bounds. The parsers raise only `ValueError`."""

import os
import re
import sys
import tomllib
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from overnight.errors import InputError
from overnight.text import rejoined

MAX_TOML_CHARACTERS = 2_000_000
MAX_KEY_PARTS = 64
"""The library takes time and memory by the square of a key's parts."""
MAX_JSON_VALUES = 8_000_000
"""Three bytes of JSON can take 70 of memory."""

_KEY_PART = re.compile(r"""\.(?=([ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*))""")
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u3000]")
_CHUNK = 1024 * 1024


def read_file(path: str | Path, limit: int, fix: str = "Give a smaller file.") -> bytes:
    """The text `-` stands for standard input. A pipe or a device has no size to look at, so the bytes are counted."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(os.path.expanduser(path)).open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError("usage_error", f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > limit:
        size = f"{limit // 1024**2} MB" if limit >= 1024**2 else f"{limit // 1024} KB"
        raise InputError("usage_error", f"{'Standard input' if path == '-' else path} is over {size}. {fix}")
    return data


def parse_toml(text: str) -> dict[str, Any]:
    if len(text) > MAX_TOML_CHARACTERS:
        raise ValueError(f"it has over {MAX_TOML_CHARACTERS:,} characters")
    if _has_long_key(text):
        raise ValueError(f"a key has over {MAX_KEY_PARTS} parts")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        lines = text.rstrip().split("\n")
        problem = str(error).replace("end of document", f"line {len(lines)}")
        place = re.search(r"line (\d+), column (\d+)\)$", problem)
        # As pasted from a web page, where nobody can see it.
        if place and _ODD_SPACE.match(text.split("\n")[int(place[1]) - 1], int(place[2]) - 1):
            problem += ", where a no-break or invisible space stands for a plain one"
        raise ValueError(problem) from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ValueError:
        raise ValueError("a number is too long") from None


def _has_long_key(text: str) -> bool:
    """Any dot may be a key's first, since only a parser knows which are inside strings."""
    dots_before: dict[int, int] = {}
    for part in _KEY_PART.finditer(text):
        if (dots := dots_before.pop(part.start(), 0) + 1) == MAX_KEY_PARTS:
            return True
        if text.startswith(".", end := part.end(1)):
            dots_before[end] = max(dots, dots_before.get(end, 0))
    return False


def parse_json5(text: str) -> object:
    """JSON with comments and trailing commas, as editors' own files have them."""
    import json5  # Only here, since every command imports this module.

    try:
        return _rejoined(json5.loads(text))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ValueError as error:
        raise ValueError(str(error).replace("<string>:", "line ")) from None


def _rejoined(value: object) -> object:
    """The library leaves an escaped emoji as two halves."""
    if isinstance(value, dict):
        return {_rejoined(key): _rejoined(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rejoined, value))
    return rejoined(value) if isinstance(value, str) else value


def has_more_values(text: str, most: int) -> bool:
    """Of JSON, without building any: each comma and opening bracket outside a string counts as one."""
    if len(text) <= most:
        return False
    text, in_string = text.replace("\\\\", "").replace('\\"', ""), False
    for start in range(0, len(text), _CHUNK):
        pieces = text[start : start + _CHUNK].split('"')
        if (most := most - sum(map("".join(pieces[in_string::2]).count, ",[{"))) < 0:
            return True
        in_string ^= len(pieces) % 2 == 0
    return False
