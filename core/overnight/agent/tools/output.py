"""A command's bytes as text of a bounded size."""

import codecs
import re

from overnight.agent.editing.decoding import utf16_order
from overnight.sandbox.types import CommandResult
from overnight.text import clip, from_output, storable

_CLIP_MARKER = 50
_CHARACTER_END = re.compile(rb"\A[\x80-\xbf]{1,3}")


def within(text: str, limit: int) -> str:
    """The last resort for a result that is still too long."""
    return storable(text if len(text) <= limit else clip(text, max(limit - _CLIP_MARKER, 0))[:limit])


def render(result: CommandResult, limit: int) -> str:
    """Both ends of the output, and between them where to find the rest."""
    head, tail = (_last_drawn(from_output(part)) for part in _as_utf8(result))
    if not result.omitted:
        head = tail = head.removesuffix("\n")
        if len(head) <= limit:
            return head
    advice = f"The whole output is in {result.log_path}: grep it, or read it from offset"
    room = max(limit - len(advice) - 60, 2) // 2
    head, tail = head[:room], tail.removesuffix("\n")[-room:]
    # A cut falls inside a line only where the line is so long that dropping it would leave little.
    cut = head.rfind("\n")
    ends_line = cut >= 0 and len(head) - cut <= room // 2
    head = head[:cut] if ends_line else head
    tail = tail[cut + 1 :] if 0 <= (cut := tail.find("\n")) <= room // 2 else tail
    next_line = head.count("\n") + 1 + ends_line
    return f"{head}\n[… The middle is left out. {advice} {next_line}. …]\n{tail}"


def _as_utf8(result: CommandResult) -> tuple[bytes, bytes]:
    """The two ends without the characters that the gap broke. With no gap, the first is everything."""
    head, tail = (result.head, result.tail) if result.omitted else (result.head + result.tail, b"")
    encoding = utf16_order(head) or "utf-8"
    if encoding == "utf-8":
        tail = _CHARACTER_END.sub(b"", tail)
    else:
        tail = tail[(len(head) + result.omitted) % 2 :].decode(encoding, "ignore").encode()
    start = codecs.getincrementaldecoder(encoding)("replace").decode(head, final=not result.omitted)
    return start.removeprefix("\ufeff").encode(), tail


def _last_drawn(text: str) -> str:
    """Of a line that was redrawn with `\\r`, as progress bars are, keep what was drawn last."""
    if "\r" not in text:
        return text
    lines = (line.split("\r") for line in text.split("\n"))
    return "\n".join(next((state for state in reversed(states) if state.strip()), "") for states in lines)
