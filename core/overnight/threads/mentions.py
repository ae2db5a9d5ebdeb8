"""Whether a person is speaking to us, as opposed to quoting, showing or hiding our name."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from markdown_it import MarkdownIt

from overnight.forge.markdown import is_marked

MAX_CHARACTERS = 65_536
# Links take seconds to parse in a text that is made for it, and only their targets matter here.
_PARSER = MarkdownIt("commonmark").enable("strikethrough").disable(["link", "image"])
_TARGET = re.compile(r"\]\([^()\n]{0,2000}\)")
_TAG = re.compile(r"<!--|-->|<(/?)(?:blockquote|pre|code)\b[^<>]*>|<[^<>]*>", re.IGNORECASE)
_ALONE = r"(?:\s+(?:please|now|it|this|that|working|on))*\s*(?:$|[,.!;:)\u2013\u2014]|- )"
_STOP = re.compile(rf"\W*(?:please\W+)?(?:stop|cancel){_ALONE}", re.IGNORECASE)
_PUBLISH = re.compile(r"\W*(?:please\W+)?publish(?:\W+(?:please|now|it|this))*\W*", re.IGNORECASE)
# A coding agent has the secrets that these two lack, so a polite wording must not fall through to one.
_ON_ISSUE = re.compile(
    r"\W*(?:(?:hi|hey|hello|ok|okay|please|pls|kindly|can|could|would|will|you|i|we|d|like|want|need|are|able|let|s"
    r"|see|check|if|whether|try|attempt|help|me|us|mind|go|ahead|to|and|just|also|first|now|maybe)\W+)*"
    r"(?:re-?)?(?P<verb>triag(?:e|ing)|repro(?:duce|ducing)?)"
    r"(?:\s*$|\W+\s|\W+$|\s+(?:please|pls|now|it|this|that|again|first|locally|thanks|on|with|for"
    r"|(?:the\s+(?:\w+\s+)?)?(?:issue|bug|crash|error|failure|problem|report))\b)",
    re.IGNORECASE,
)
_REVIEW = re.compile(r"\W*(?:please\W+)?(?:re-?)?review\b(?P<focus>.*)", re.IGNORECASE)
_FILLER = re.compile(r"(?:\W+(?:please|now|it|this|again|the|pull|request|pr|changes?)\b)*\W*", re.IGNORECASE)
# "Review the comments and fix them" is work for a coding agent.
_WORK = re.compile(
    r"(?:\b(?:and|then)|[,;.])\W+(?:please\W+)?"
    r"(?:fix|address|apply|resolve|update|implement|add|write|change|make|remove|refactor)\b|\b(?:comments|feedback)\b",
    re.IGNORECASE,
)
_FINDING = r"fnd-[0-9a-f]{4,12}"
_FIX = re.compile(
    rf"\W*(?:please\W+)?(?:auto-?)?fix\b(?:\W+(?:please|now|it|this|that|these|them|all|the|and"
    rf"|findings?|bugs?|{_FINDING})\b)*\W*(?P<more>.*)",
    re.IGNORECASE,
)
_DISMISS = re.compile(rf"\W*(?:please\W+)?dismiss(?:\s+(?:finding|{_FINDING}))*{_ALONE}", re.IGNORECASE)
_MENTION = re.compile(r"(?<![\w@/.-])@([A-Za-z0-9](?:[\w.-]*[\w])?)(?:\[bot\])?(?![\w/-])")


@dataclass(frozen=True)
class Address:
    calls_us: bool = False
    stops: bool = False
    publishes: bool = False
    triages: bool = False
    reproduces: bool = False
    reviews: str | None = None
    """What the review should attend to, which may be nothing."""
    fixes: Literal["findings", "something", None] = None
    dismisses: bool = False
    findings: tuple[str, ...] = ()
    """The starts of ids."""


def read(text: str, handles: Collection[str]) -> Address:
    text, lowered = text[:MAX_CHARACTERS], text[:MAX_CHARACTERS].lower()
    if not any(f"@{handle}" in lowered for handle in handles) or is_marked(text):
        return Address()
    spoken = _spoken(text)
    if not (ours := [mention for mention in _MENTION.finditer(spoken) if mention[1].lower() in handles]):
        return Address()
    line = spoken[ours[-1].end() :].strip().partition("\n")[0][:200]
    review = None if _WORK.search(line) else _REVIEW.match(line)
    # "Can you triage this, @overnight?"
    request = line if re.search(r"\w", line) else spoken[: ours[-1].start()].rpartition("\n")[2][-200:]
    verb = asked["verb"].lower() if (asked := _ON_ISSUE.match(request)) and not _WORK.search(request) else ""
    return Address(
        calls_us=True,
        triages=verb.startswith("triag"),
        reproduces=verb.startswith("repro"),
        stops=_STOP.match(line) is not None,
        publishes=_PUBLISH.fullmatch(line) is not None,
        reviews=("" if _FILLER.fullmatch(review["focus"]) else f"A maintainer asks: {line}") if review else None,
        fixes=("something" if fix["more"] else "findings") if (fix := _FIX.match(line)) else None,
        findings=tuple(re.findall(_FINDING, line.lower())),
        dismisses=_DISMISS.match(line) is not None,
    )


@lru_cache(maxsize=256)
def _spoken(text: str) -> str:
    words, shown = [], _Html()
    for block in _PARSER.parse(_TARGET.sub("]", text)):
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
                words.append(f" {token.content} " if re.fullmatch(_FINDING, token.content) else " (code) ")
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
