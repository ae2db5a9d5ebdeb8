"""Other people's text, made fit for a prompt."""

import re

from markdown_it import MarkdownIt

_MAX_CHARACTERS = 200_000
# What a reader of the page cannot see, and so never agreed to.
_HIDDEN = re.compile(
    r"(?P<code>`[^`\n]{1,2000}`)|<!--(?s:.*?)(?:-->|\Z)|^ {0,3}\[[^\]\n]{1,1000}\]:\s*(?:#|<>).*", re.MULTILINE
)
_INVISIBLE = re.compile("[\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]")
_BLOCKS = MarkdownIt("commonmark").disable("inline")
_OUR_TAGS = re.compile(
    r"<(?=\s*(?:/\s*)?(?:other_peoples_text|task|message|repository_rules|review_rules|said|log)\b)", re.IGNORECASE
)


def visible(text: str) -> str:
    text = re.sub(r"\r\n?", "\n", _INVISIBLE.sub("", text[:_MAX_CHARACTERS]))
    lines, pieces, start = text.split("\n"), [], 0
    code = [token.map for token in _BLOCKS.parse(text) if token.type in ("fence", "code_block") and token.map]
    for first, end in [*code, (len(lines), len(lines))]:
        pieces += [_HIDDEN.sub(r"\g<code>", "\n".join(lines[start:first]))] * (first > start) + lines[first:end]
        start = end
    return inert("\n".join(pieces).strip())


def inert(text: str) -> str:
    """So that it cannot close the part that it is in."""
    return _OUR_TAGS.sub("&lt;", _INVISIBLE.sub("", text))
