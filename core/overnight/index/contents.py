"""Which files' contents are searched, and as what text."""

import codecs
import re

from overnight.text import from_document

MAX_FILE_BYTES = 1024 * 1024
_SNIFFED_BYTES = 8000
_MAX_MEAN_LINE = 1000
_MIN_MINIFIED_BYTES = 10_000
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# With the first line of its body, because code that reads keys has their armour in it.
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY( BLOCK)?-----(\s|\\[nr]|[\w-]{1,40}: .{0,200}\n){1,20}[A-Za-z0-9+/]{40}")
_LFS_POINTER = b"version https://git-lfs"


def searchable(data: bytes) -> bytes:
    """UTF-8, with lines where git has them. Empty for a file that is binary, huge, minified or holds a private key."""
    if len(data) > MAX_FILE_BYTES or data.startswith(_LFS_POINTER):
        return b""
    if data.startswith(_WIDE_MARKS):
        data = from_document(data).encode()
    elif b"\0" in data[:_SNIFFED_BYTES]:
        return b""
    elif not data.isascii():
        try:
            data = data.decode("utf-8-sig").encode()
        except UnicodeDecodeError:
            data = data.decode("cp1252", errors="replace").encode()
    is_minified = len(data) > max(_MIN_MINIFIED_BYTES, _MAX_MEAN_LINE * (data.count(b"\n") + 1))
    return b"" if is_minified or _PRIVATE_KEY.search(data) else data.replace(b"\r\n", b"\n")
