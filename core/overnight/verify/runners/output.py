"""A check's output, made ready for people and for the readers."""

import re

from overnight.sandbox.types import CommandResult
from overnight.text import from_output

MAX_LINE = 4000

_MARK = re.compile(rb"\x1b_overnight (begin|end)\x1b\\")
_LONG_LINE = re.compile(rf"^(.{{{MAX_LINE}}}).+", re.MULTILINE)


def unmarked(data: bytes) -> bytes:
    return _MARK.sub(b"", data)


def both_ends(result: CommandResult) -> str:
    gap = f"\n[{result.omitted} bytes omitted]\n".encode() if result.omitted else b""
    return _plain(unmarked(result.head + gap + result.tail))


def outside_hooks(data: bytes) -> str:
    """Without what was printed during hooked runs, where a test may print anything, a report included."""
    first, *rest = _MARK.split(data)
    kept, depth = [first], 0
    for edge, part in zip(rest[::2], rest[1::2], strict=True):
        depth = max(0, depth + (1 if edge == b"begin" else -1))
        if not depth:
            kept.append(part)
    return _LONG_LINE.sub(r"\1", _plain(b"\n".join(kept)))


def _plain(data: bytes) -> str:
    return from_output(data).replace("\r\n", "\n")
