"""The wire format, in both directions: two sizes, a JSON object, and bytes."""

import asyncio
import json
import struct
from typing import Any

Header = dict[str, Any]
Frame = tuple[Header, bytes]

MAX_HEADER = 4 * 1024 * 1024
MAX_PAYLOAD = 256 * 1024 * 1024
TOKEN_BYTES = 32
"""Over a network, a connection begins with the sandbox's token."""
_SIZES = struct.Struct("!II")


class RequestError(Exception):
    """Travels as a reply's `error` and `message`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def encode(header: Header, payload: bytes = b"") -> bytes:
    text = json.dumps(header).encode()
    _check_sizes(len(text), len(payload))
    return b"".join((_SIZES.pack(len(text), len(payload)), text, payload))


async def receive(reader: asyncio.StreamReader) -> Frame:
    """Raises `EOFError` at the end of the stream, and `ValueError` for anything that is not a frame."""
    header_size, payload_size = _SIZES.unpack(await reader.readexactly(_SIZES.size))
    _check_sizes(header_size, payload_size)
    try:
        header = json.loads(await reader.readexactly(header_size))
    except RecursionError:
        raise ValueError("a header is nested too deeply") from None
    if not isinstance(header, dict) or not isinstance(header.get("number"), int):
        raise ValueError("a header has no number")
    return header, await reader.readexactly(payload_size)


def _check_sizes(header: int, payload: int) -> None:
    if header > MAX_HEADER or payload > MAX_PAYLOAD:
        raise ValueError(f"a message may have {MAX_HEADER:,} bytes of arguments and {MAX_PAYLOAD:,} of content")
