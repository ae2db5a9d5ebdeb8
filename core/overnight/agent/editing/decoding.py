"""Bytes to text and back. For any bytes, `decode(data).encode()` is `data`."""

import codecs
import re
from dataclasses import dataclass

_SAMPLE = 8_000
_MARK = "\ufeff"
# UTF-32's little-endian mark begins with UTF-16's, so it goes first.
_UNICODE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_DETECTED = ["cp932", "euc_jp", "gb18030", "big5", "cp949", "cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874"]
# Python also has codecs, such as `unicode_escape` and `punycode`, that no file may select.
_DECLARABLE = re.compile(r"utf-8$|iso8859|cp(125|437|8[56]|874|9)|koi8|euc|shift_jis|gb|big5|mac-")
_DECLARATION = re.compile(
    rb"""(?:\A(?:.*\n)?[ \t]*#.*?coding[:=][ \t]*|\A<\?xml[^>]*encoding=|\A@charset |<meta[^>]*charset=)["']?([-\w]+)"""
)
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_HIGH = re.compile(rb"[\x80-\xff]")
# Western text has its accents one or two at a time, and seldom the bytes that lead Shift-JIS characters.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3,}|[\x81-\x83\x88-\x90][\x40-\xff]")


@dataclass(frozen=True)
class Document:
    text: str
    """Without the byte-order mark. Bytes that mean nothing in the encoding are lone surrogates."""
    encoding: str = "utf-8"
    marked: bool = False

    def encode(self) -> bytes:
        return (_MARK * self.marked + self.text).encode(self.encoding, _handler(self.encoding))

    @property
    def encoding_name(self) -> str:
        name = {"cp932": "Shift-JIS", "iso8859-1": "Latin-1", "cp1252": "Windows-1252"}.get(self.encoding)
        return (name or self.encoding.upper()) + " with a BOM" * self.marked

    @property
    def is_binary(self) -> bool:
        """Unlike git, forgive a stray NUL: source files have them in string literals."""
        sample = self.text[:_SAMPLE]
        return "\0" in sample and len(_CONTROL.findall(sample)) > 2 + len(sample) // 50


def decode(data: bytes) -> Document:
    for encoding in _UNICODE:
        mark = _MARK.encode(encoding)
        if data.startswith(mark) and (text := _reversibly(data[len(mark) :], encoding)) is not None:
            return Document(text, encoding, marked=True)
    guess = utf16_order(data) or _narrow_encoding(data)
    if (text := _reversibly(data, guess)) is not None:
        return Document(text, guess)
    return Document(data.decode(errors="surrogateescape"))


def utf16_order(data: bytes) -> str | None:
    """Recognize UTF-16 by where its NUL bytes fall."""
    sample = data[:_SAMPLE]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    for encoding, usual, unusual in (("utf-16-le", odd, even), ("utf-16-be", even, odd)):
        if usual and sample.startswith(_MARK.encode(encoding)):
            return encoding
        has_enough = len(sample) >= 16 or "\n".encode(encoding) in sample
        if has_enough and usual > max(len(sample) // 4, 8 * unusual):
            return None if _CONTROL.search(sample.decode(encoding, "replace")) else encoding
    return None


def declared_encoding(data: bytes) -> str | None:
    """What a coding comment, an XML declaration, `@charset` or a `meta` tag says."""
    found = _DECLARATION.search(data[:1024])
    try:
        name = codecs.lookup(found[1].decode()).name if found else ""
    except LookupError:
        return None
    return name if _DECLARABLE.match(name) else None


def _narrow_encoding(data: bytes) -> str:
    if data.isascii():
        return declared_encoding(data) or "utf-8"
    valid = data.decode(errors="ignore")
    broken_bytes = len(data) - len(valid.encode())
    good_characters = len(valid) - len(valid.encode("ascii", "ignore"))
    if good_characters >= broken_bytes or b"\0" in data[:_SAMPLE]:
        return "utf-8"
    return declared_encoding(data) or _legacy_encoding(data)


def _legacy_encoding(data: bytes) -> str:
    sample = b"\n".join([line for line in data.split(b"\n") if not line.isascii()][:200])
    # Detectors take a few accents among ASCII for almost anything, so they are asked only about the rest.
    if 2 * sum(map(len, _NOT_WESTERN.findall(sample))) > len(_HIGH.findall(sample)):
        from charset_normalizer import from_bytes

        if best := from_bytes(sample, cp_isolation=_DETECTED, preemptive_behaviour=False).best():
            return codecs.lookup(best.encoding).name
    # Without one of the bytes that tell them apart, allow only the characters that both have.
    return "cp1252" if re.search(rb"[\x80-\x9f]", data) else "iso8859-1"


def _reversibly(data: bytes, encoding: str) -> str | None:
    try:
        text = data.decode(encoding, _handler(encoding))
        return text if text.encode(encoding, _handler(encoding)) == data else None
    except UnicodeError:
        return None


def _handler(encoding: str) -> str:
    return "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
