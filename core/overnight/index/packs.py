"""Named arrays in one file that never changes, and is named by its content."""

import hashlib
import json
import math
import mmap
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from overnight.files import write_whole

Array = NDArray[Any]
Pack = Mapping[str, Array]

_ALIGNMENT = 64
_CHECKSUM_BYTES = 4


def encode(pack: Pack) -> bytes:
    heading = json.dumps([[name, array.dtype.str, array.shape] for name, array in pack.items()]).encode() + b"\n"
    pieces = [heading, *(array.tobytes() for array in pack.values())]
    body = b"".join(piece + bytes(-len(piece) % _ALIGNMENT) for piece in pieces)
    return body + zlib.crc32(body).to_bytes(_CHECKSUM_BYTES)


def name_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def write(path: Path, data: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_whole(path, data)


def read(path: Path) -> Pack | None:
    """None if it is gone. A damaged one is removed, since all that a pack holds can be made again."""
    try:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if os.fstat(file.fileno()).st_size else b""
    except FileNotFoundError:
        return None
    body = memoryview(data)[:-_CHECKSUM_BYTES]
    if not body or zlib.crc32(body).to_bytes(_CHECKSUM_BYTES) != data[-_CHECKSUM_BYTES:]:
        path.unlink(missing_ok=True)
        return None
    pack, offset = {}, data.find(b"\n") + 1
    for name, kind, shape in json.loads(data[:offset]):
        offset += -offset % _ALIGNMENT
        pack[name] = np.frombuffer(body, kind, math.prod(shape), offset).reshape(shape)
        offset += pack[name].nbytes
    return pack


def spans(starts: Array, lengths: Array) -> Array:
    """The numbers of many ranges, one after another."""
    lengths = lengths.astype(np.int64)
    numbers: Array = np.repeat(starts.astype(np.int64) - (np.cumsum(lengths) - lengths), lengths)
    return numbers + np.arange(len(numbers))


def find(sorted_keys: Array, keys: Array) -> Array:
    """Where each key is, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    places = np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)
    return np.where(sorted_keys[places] == keys, places, -1)
