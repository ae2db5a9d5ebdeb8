"""Whether a person is speaking to us, as opposed to quoting, showing or hiding our name."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from markdown_it import MarkdownIt

from overnight.forge.markdown import is_marked

MAX_CHARACTERS = 100_000
_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_TAG = re.compile(r"<!--|-->|<(/?)(?:blockquote|pre|code)\b[^<>]*>|<[^<>]*>", re.IGNORECASE)
_STOP = re.compile(r"\W*(?:please\W+)?(?:stop|cancel)(?:\W+(?:please|now|it|this))*\W*", re.IGNORECASE)
_MENTION = re.compile(r"(?<![\w@/.-])@([A-Za-z0-9](?:[\w.-]*[\w])?)(?:\[bot\])?(?![\w/-])")


@dataclass(frozen=True)
class Address:
    calls_us: bool = False
    stops: bool = False
    calls_another: bool = False
    """It begins with someone else's name."""


def read(text: str, handles: Collection[str]) -> Address:
    if "@" not in text or is_marked(text):
        return Address()
    spoken = _spoken(text[:MAX_CHARACTERS])
    found = list(_MENTION.finditer(spoken))
    ours = [mention for mention in found if mention[1].lower() in handles]
    if not ours:
        return Address(calls_another=bool(found) and not spoken[: found[0].start()].strip())
    line = spoken[ours[-1].end() :].strip().partition("\n")[0]
    return Address(calls_us=True, stops=_STOP.fullmatch(line[:200]) is not None)


def _spoken(text: str) -> str:
    words, shown = [], _Html()
    for block in _PARSER.parse(text):
        if block.type in ("blockquote_open", "blockquote_close"):
            shown.quoted += block.nesting
        elif block.type == "html_block":
            words.append(shown.text_of(block.content))
        for token in block.children or ():
            if token.type == "html_inline":
                shown.text_of(token.content)
            elif token.type in ("s_open", "s_close"):
                shown.quoted += token.nesting
            elif token.type == "text" and shown.is_plain:
                words.append(token.content)
            elif token.type.endswith("break"):
                words.append("\n")
            elif token.type == "code_inline":
                words.append(" (code) ")
        words.append("\n")
    return "".join(words)


class _Html:
    def __init__(self) -> None:
        self.quoted = 0
        self._hidden = False

    @property
    def is_plain(self) -> bool:
        return self.quoted <= 0 and not self._hidden

    def text_of(self, html: str) -> str:
        kept, start = [], 0
        for tag in _TAG.finditer(html):
            kept.append(html[start : tag.start()] if self.is_plain else "")
            start = tag.end()
            if tag[0] in ("<!--", "-->") or self._hidden:
                self._hidden = not tag[0].endswith("-->")
            elif tag[1] is not None:
                self.quoted = max(self.quoted + (-1 if tag[1] else 1), 0)
        return " ".join([*kept, html[start:] if self.is_plain else ""])
