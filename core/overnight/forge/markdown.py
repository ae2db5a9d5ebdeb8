"""Markdown for pull requests, in which other people's text stays text."""

import re
import string

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from overnight.text import printable

BODY_LIMIT = 58_000
"""In UTF-8 bytes. GitHub states 65,536 characters, and has been seen to refuse fewer."""
TITLE_LIMIT = 240
"""In characters. Gitea cuts a title a little before 255, its draft prefix included."""
CLIPPED = "*… the rest is left out for length.*"

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_ZERO_WIDTH_SPACE = "\u200b"
# Forges look for @mentions and Gitea's [[embeds]] after rendering, when escapes are gone.
_FOUND_AFTER_RENDERING = re.compile(r"(?<![A-Za-z0-9])@|\[(?=\[)")
_SPECIAL = re.compile(
    r"""[\\`*~|$<\[\]] | (?<![^\W_])_ | _(?![^\W_]) | &(?=\#?\w*(?:;|$)) | \#(?!\w) | !$
    | ^[-+=>:] | :(?=//) | (?<=www)\.  # a forge's automatic link would swallow the escapes after it
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# Gitea reads a backslash before a bracket as the start of a formula.
_ENTITIES = {"<": "&lt;", "[": "&#91;", "]": "&#93;"}
_BARE_LINK = re.compile(r"(https?://[\w.-][\w./:%?#=&+~-]*[\w/=])", re.ASCII)
_DRAWN_LANGUAGES = {"mermaid", "math", "geojson", "topojson", "stl"}
# No possessive quantifiers: Python 3.11.2, which Debian 12 ships, gets them wrong here.
_WHOLE_SPANS = re.compile(r"(?:[^\\`]|\\.|(`+)(?!`).*?(?<!`)\1(?!`))*")
_OWN_MARK = re.compile(r"(?:\A|\n)<!-- overnight:[^\n]* -->\s*\Z")
_CLOSING_WORD = re.compile(
    r"""\b(?P<word>close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)
    (?=[\s:*_~\\(\[<]{0,20} (?: (?:[\w.\\-]{1,100}/[\w.\\-]{1,100})? [\#!]\d | gh-\d
        | (?:[^\]\n]{0,200}\]\(<)? https?\\?://\S{1,300}/(?:issues|pulls?)/\d ))""",
    re.VERBOSE | re.IGNORECASE,
)
_CHECKBOX = re.compile(r"\A&#91;( |x|X)&#93; ")
_MARKS = {"em": "*", "strong": "**", "s": "~~"}


def plain(text: str) -> str:
    """One line that shows as written, in a paragraph, heading, list item or table cell."""
    return _disarmed(_escape(_one_line(text)).strip())


def for_commit(text: str) -> str:
    """A forge reads a commit's message too: a word can close an issue there, and a name notifies its owner."""
    unclosing = _CLOSING_WORD.sub(lambda found: found[0] + " issue" * _is_next(found), text)
    return re.sub(r"(?<![\w`])@[A-Za-z0-9][\w/-]*", r"`\g<0>`", unclosing)


def mark(what: str) -> str:
    """The last line of all that we write. With a personal token, nothing else tells it from its owner's words."""
    return f"<!-- overnight:{what} -->"


def after_mark(description: str, owner: str) -> str | None:
    """What others have added below a description of ours. None if it is not ours."""
    found = re.search(rf"(?m)^<!-- overnight:{owner}=[\w-]+ -->", description)
    return description[found.end() :].rstrip() if found else None


def is_marked(text: str) -> bool:
    return _OWN_MARK.search(text[-1000:]) is not None


def inline_code(text: str, *, in_table: bool = False) -> str:
    """A code span of one line, or nothing for blank text."""
    code = _one_line(text, keep_spaces=True)
    if not code.strip():
        return ""
    ticks = _backticks(code, at_least=1)
    padding = " " if code[0] in "` " or code[-1] in "` " else ""
    return ticks + padding + (code.replace("|", r"\|") if in_table else code) + padding + ticks


def code_block(text: str, language: str = "") -> str:
    code = _with_newlines(text).rstrip("\n")
    if not re.fullmatch(r"[\w+#.-]+", language) or language.lower() in _DRAWN_LANGUAGES:
        language = ""
    fence = _backticks(code, at_least=3)
    return f"{fence}{language}\n{code}\n{fence}"


def prose(text: str, *, headings: bool = False) -> str:
    """A model's Markdown without HTML, rules, images, mentions or closing keywords.

    It is parsed and written anew, so the result holds only what this module knows how to write.
    Headings become bold lines, unless a template calls for `headings`.
    """
    try:
        return _blocks(SyntaxTreeNode(_PARSER.parse(_with_newlines(text))), headings)
    except RecursionError:
        # The parser bounds the depth of blocks, but not of emphasis.
        return plain(text)


def fit(text: str, limit: int) -> str:
    """The start of what the other functions wrote, in at most `limit` UTF-8 bytes, saying so if it is cut."""
    data = text.encode()
    if len(data) <= limit:
        return text
    room = limit - len(CLIPPED.encode())
    while room > 0:
        clipped = _close(data[:room].decode(errors="ignore"))
        excess = len(clipped.encode()) - limit
        if excess <= 0:
            return clipped
        room -= excess
    return CLIPPED if len(CLIPPED.encode()) <= limit else ""


def _close(start: str) -> str:
    lines, newline, last = start.rpartition("\n")
    blocks = [token for token in _PARSER.parse(start) if token.nesting == 0]
    if not (blocks and blocks[-1].type == "fence"):
        # Half a code span is not code any more, and its content would come alive.
        last = spans[0] if (spans := _WHOLE_SPANS.match(last)) else ""
    if not last.strip(string.punctuation + " "):
        last = ""  # What is left of "- item" would underline the line above as a heading.
    kept = (lines + newline + last).rstrip()
    end = _PARSER.parse(f"{kept}\n\n{CLIPPED}")[-1]
    closing = f"\n{end.markup}" if end.type == "fence" else ""
    return f"{kept}{closing}\n\n{CLIPPED}".lstrip("\n")


def _blocks(parent: SyntaxTreeNode, headings: bool = False) -> str:
    tight = any(child.hidden for child in parent.children)
    text = ""
    for child in parent.children:
        if block := _block(child, headings):
            follows_closely = tight and re.match(r"(-|1\.) \S", block)
            text += ("\n" if follows_closely else "\n\n") + block
    return text.lstrip("\n")


def _block(node: SyntaxTreeNode, headings: bool) -> str:
    match node.type:
        case "paragraph":
            return _disarmed(_lines(_inline(node)))
        case "heading" if headings:
            words = _disarmed(_lines(_inline(node))).replace("\n", " ")
            return words and f"{'#' * int(node.tag[1])} {words}"
        case "heading":
            words = _disarmed(_lines(_inline(node)))
            return words if not words or words.startswith("*") else f"**{words}**"
        case "fence" | "code_block":
            return code_block(node.content, node.info.strip().partition(" ")[0])
        case "blockquote":
            return _nest(_blocks(node), "> ", "> ")
        case "bullet_list" | "ordered_list":
            return _list(node)
        case "table":
            return _disarmed(_table(node))
        case _:
            return ""


def _list(node: SyntaxTreeNode) -> str:
    items = []
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        marker = "- " if node.type == "bullet_list" else f"{min(number, 999_999_999)}. "
        items.append(_nest(_CHECKBOX.sub(r"[\1] ", _blocks(item)), marker, " " * len(marker)))
    return "\n".join(filter(None, items))


def _table(node: SyntaxTreeNode) -> str:
    rows = [[_inline(cell, in_table=True) for cell in row.children] for part in node.children for row in part.children]
    rows.insert(1, ["---"] * len(rows[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _nest(text: str, first: str, rest: str) -> str:
    return first + text.replace("\n", "\n" + rest) if text else ""


def _lines(text: str) -> str:
    return "\n".join(line.strip() for line in text.split("\n") if line.strip("* "))


def _inline(node: SyntaxTreeNode, *, in_table: bool = False, in_link: bool = False) -> str:
    inner = "".join(
        _inline(child, in_table=in_table, in_link=in_link or node.type == "link") for child in node.children
    )
    match node.type:
        case "text":
            parts = [node.content] if in_link else _BARE_LINK.split(node.content)
            return "".join(f"<{part}>" if n % 2 else _escape(_one_line(part)) for n, part in enumerate(parts))
        case "code_inline":
            return inline_code(node.content, in_table=in_table) or " "
        case "softbreak" | "hardbreak":
            return "\n"
        case "link":
            return f"[{inner}](<{node.attrs['href']}>)"
        case "image":
            return f"(image: {plain(node.content)})"
        case _:
            mark = _MARKS.get(node.type, "")
            return mark + inner + mark if inner.strip() else inner


def _disarmed(markdown: str) -> str:
    return _CLOSING_WORD.sub(lambda found: found[0][0] + _ZERO_WIDTH_SPACE + found[0][1:], markdown)


def _is_next(word: re.Match[str]) -> bool:
    """In plain text, a keyword counts only right before the issue."""
    return re.match(r"[\s:]*\S*(?:[#!/-]\d)", word.string[word.end() : word.end() + 400]) is not None


def _escape(text: str) -> str:
    words = _FOUND_AFTER_RENDERING.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text.lstrip())
    escaped = _SPECIAL.sub(lambda found: _ENTITIES.get(found[0], "\\" + found[0]), words)
    return (" " if text[:1].isspace() else "") + _LIST_NUMBER.sub(r"\1\\\2", escaped)


def _with_newlines(text: str) -> str:
    return printable(re.sub(r"\r\n?", "\n", text))


def _one_line(text: str, *, keep_spaces: bool = False) -> str:
    return re.sub(r"\n" if keep_spaces else r"\s+", " ", _with_newlines(text))


def _backticks(text: str, *, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
