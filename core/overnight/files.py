"""Writing a file that others may be reading."""

import uuid
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """A reader finds the old content or the new, and a full disk leaves no scrap behind."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}")
    try:
        scratch.write_bytes(data)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
