"""Text that is safe to store, send and show, whatever bytes it came from."""

import codecs
import re
from collections.abc import Iterator

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[@-Z\\-_])")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# UTF-32's little-endian mark begins with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def storable(text: str) -> str:
    """Replace NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 and providers refuse."""
    return _UNSTORABLE.sub(lambda found: "\u2400" if found[0] == "\x00" else "\ufffd", text)


def from_output(output: bytes) -> str:
    """A command's output as storable text without colours."""
    return storable(_ESCAPE_SEQUENCE.sub("", output.decode(errors="replace")))


def from_document(data: bytes) -> str:
    """A file that a person wrote, however their editor saved it, with `\\n` line ends."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return storable(text.replace("\r\n", "\n").replace("\r", "\n"))


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", storable(text)))


def clip(text: str, limit: int) -> str:
    """Keep both ends: a failure's cause is usually at the start and its summary at the end."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[len(text) - half :]}"


def headline(text: str, limit: int) -> str:
    """The first line that says anything, cut at a word to at most `limit` characters."""
    line = next((" ".join(line.split()) for line in printable(text).split("\n") if line.strip()), "")
    if len(line) <= limit:
        return line
    return line[: limit - 1].rsplit(" ", 1)[0] + "…"


def enclosed(
    text: str, opening: str, closing: re.Pattern[str], longest: int, start: int = 0
) -> Iterator[tuple[int, int]]:
    """The spans from an opening to the next closing, with at most `longest` characters between the two.

    One pattern for both would read that far again from each opening that is never closed.
    """
    while (start := text.find(opening, start)) >= 0 and (end := closing.search(text, start + len(opening))):
        if start < (earliest := end.start() - longest - len(opening)):
            start = earliest
        else:
            yield start, end.end()
            start = end.end()


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def rejoined(text: str) -> str:
    """Join the halves of a character that came apart, and replace a half that is alone."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
