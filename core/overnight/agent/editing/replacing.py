"""Putting a model's text into a document in the document's own conventions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property

from overnight.agent.editing.decoding import Document, declared_encoding
from overnight.agent.editing.indenting import Reindenter, Style
from overnight.agent.editing.lines import Lines, excerpt, indent_of, line_number, shown_lines, usual_ending
from overnight.agent.editing.matching import MOST_LISTED, MOST_MATCHES, Matches, closest, find, squashed
from overnight.errors import InputError
from overnight.text import storable

LARGEST_FILE = 16 * 1024 * 1024

_NUMBER = re.compile(r" *(\d{1,9})(?:\t|$)")
_PLACEHOLDER = re.compile("[\u2400\ufffd]")


class EditError(InputError):
    """The change was not made. The message is for the model, and says what to try next."""


@dataclass(frozen=True)
class Edited:
    document: Document
    places: int
    lines: range
    """The numbers of the new lines at the first place."""
    ignored: str


def edit(document: Document, old: str, new: str, *, every: bool = False) -> Edited:
    if document.marked:
        old, new = old.removeprefix("\ufeff"), new.removeprefix("\ufeff")
    if not old:
        raise EditError("empty_old", "`old` is empty. Quote the text to replace, or use write for a whole file.")
    if old == new:
        raise EditError("no_change", "`old` and `new` are the same. Put the changed text in `new`.")
    # `storable` is what the model was shown, and keeps every offset.
    file = Lines(storable(document.text))
    matches, old, new = _locate(file, storable(old), new, every)
    if len(matches.spans) * len(new) > LARGEST_FILE:
        raise EditError("too_large", f"That would add over {LARGEST_FILE >> 20} MiB. Use a script in bash.")

    change = _Change(file, Lines(old), Lines(new))
    pieces, done = [], 0
    for span in matches.spans:
        start = max(span.start, done)
        pieces += [document.text[done:start], change.render(document.text[start : span.end], start)]
        done = span.end
    changed = replace(document, text="".join(pieces) + document.text[done:])
    check_result(document, changed)
    first = line_number(document.text, matches.spans[0].start)
    lines = range(first, first + pieces[1].removesuffix("\n").count("\n") + 1)
    return Edited(changed, len(matches.spans), lines, matches.ignored)


def overwrite(document: Document, content: str) -> Document:
    """`content` in the encoding and line ends of `document`, unless it has its own or does not fit."""
    if "\r" not in content:
        content = content.replace("\n", usual_ending(document.text))
    if document.marked:
        return replace(document, text=content.removeprefix("\ufeff"))
    kept = replace(document, text=content)
    return Document(content) if _misfit(kept) or declared_encoding(content.encode()) == "utf-8" else kept


def _locate(file: Lines, old: str, new: str, every: bool) -> tuple[Matches, str, str]:
    """Where to edit, and `old` and `new` as they were understood."""
    matches = find(file, old, every=every)
    if not matches.spans and _is_numbered(old):
        starts_line = bool(_NUMBER.match(old))
        old, new = _unnumbered(old), _unnumbered(new)
        matches = Matches(find(file, old, every=every, from_line_start=starts_line).spans, "the line numbers")
    if not matches.spans:
        raise EditError("no_match", _describe_miss(file.text, old, new))
    if len(matches.spans) > MOST_MATCHES:
        raise EditError("too_many", f"`old` matches over {MOST_MATCHES:,} places. Use sed or a script in bash.")
    if len(matches.spans) > 1 and not every:
        raise EditError("ambiguous", _describe_ambiguity(file.text, matches))
    return matches, old, new


def _is_numbered(text: str) -> bool:
    """Whether it was pasted from a listing, perhaps from the middle of its first line."""
    first, *rest = text.removesuffix("\n").split("\n")
    prefixes = [_NUMBER.match(line) for line in (rest if rest and not _NUMBER.match(first) else [first, *rest])]
    offsets = {int(prefix[1]) - row if prefix else None for row, prefix in enumerate(prefixes)}
    return len(offsets) == 1 and None not in offsets and bool(_unnumbered(text).strip())


def _unnumbered(text: str) -> str:
    return "\n".join(line[found.end() :] if (found := _NUMBER.match(line)) else line for line in text.split("\n"))


@dataclass(frozen=True)
class _Change:
    file: Lines
    old: Lines
    new: Lines

    def render(self, found: str, start: int) -> str:
        """What takes the place of `found`, the file's own text from offset `start`."""
        first_row = self.file.row_at(start)
        starts_line = start == self.file.starts[first_row]
        own, new = Lines(found).bodies, self.new.bodies
        lacks_final_newline = len(own) < len(self.old.bodies)
        own += [""] * lacks_final_newline
        reindenter = self._reindenter(own, starts_line)
        kept = {row for row, unchanged in self._origins if unchanged}
        hidden = _Hidden("".join(body for row, body in enumerate(own) if row not in kept), self._new_placeholders)

        pieces = []
        for index, (line, (row, unchanged)) in enumerate(zip(new, self._origins, strict=True)):
            if unchanged:
                line = own[row]
            elif reindenter and (index or starts_line):
                line = reindenter.fit(hidden.restore(line), row)
            else:
                line = hidden.restore(line)
            pieces += [line, self._ending(index, first_row + row)]
        return "".join(pieces[: -3 if lacks_final_newline and not new[-1] else -1])

    def _ending(self, index: int, row: int) -> str:
        is_deliberate = self.new.endings[index : index + 1] == ["\r"] and "\r" not in self.old.text
        return "\r" if is_deliberate else self.file.ending_near(row)

    def _reindenter(self, own: list[str], starts_line: bool) -> Reindenter | None:
        pairs = {
            row: (indent_of(quoted), indent_of(actual))
            for row, (quoted, actual) in enumerate(zip(self.old.bodies, own, strict=True))
            if quoted.strip() and (row or starts_line)
        }
        if all(quoted == actual for quoted, actual in pairs.values()):
            return None
        return Reindenter(pairs, Style.of(self.old.bodies + self.new.bodies), self._file_style)

    @cached_property
    def _file_style(self) -> Style:
        return Style.of(self.file.bodies)

    @cached_property
    def _origins(self) -> list[tuple[int, bool]]:
        """For each new line, the old row that it stands at or after, and whether it is that line unchanged."""
        origins = []
        for tag, first, end, new_first, new_end in SequenceMatcher(
            None, self.old.bodies, self.new.bodies
        ).get_opcodes():
            origins += [(max(0, min(first + n, end - 1)), tag == "equal") for n in range(new_end - new_first)]
        return origins

    @cached_property
    def _new_placeholders(self) -> int:
        changed = (line for line, (_, unchanged) in zip(self.new.bodies, self._origins, strict=True) if not unchanged)
        return len(_PLACEHOLDER.findall("".join(changed)))


class _Hidden:
    """Gives back, in order, the NULs and undecodable bytes that the model saw and repeated as placeholders."""

    def __init__(self, replaced: str, wanted: int) -> None:
        originals = [replaced[found.start()] for found in _PLACEHOLDER.finditer(storable(replaced))]
        if wanted not in (0, len(originals)) and storable(replaced) != replaced:
            raise EditError(
                "undecodable",
                "Here \ufffd or \u2400 stands for a byte that cannot be shown, and it is unclear which of them `new` "
                "keeps. Quote a shorter `old`, and keep either all or none of those in it.",
            )
        self._originals: Iterator[str] = iter(originals if wanted == len(originals) else ())

    def restore(self, line: str) -> str:
        return _PLACEHOLDER.sub(lambda found: next(self._originals, found[0]), line)


def check_result(before: Document, after: Document) -> None:
    if after.text == before.text:
        raise EditError(
            "no_change",
            "The file would stay the same: edit keeps its line ends and fits `new` to its indentation. "
            "To change whitespace, quote `old` exactly; to convert line ends, use sed in bash.",
        )
    if character := _misfit(after):
        raise EditError(
            "unencodable",
            f"The file is {before.encoding_name}, which cannot hold {character!r} (U+{ord(character):04X}). Write it "
            f"as an escape sequence or use another character, or convert the file first with "
            f"`iconv -f {before.encoding} -t utf-8` in bash.",
        )


def _misfit(document: Document) -> str | None:
    try:
        document.encode()
    except UnicodeEncodeError as error:
        return error.object[error.start]
    return None


def _describe_ambiguity(text: str, matches: Matches) -> str:
    spans = matches.spans[:MOST_LISTED]
    places = f"more than {MOST_LISTED}" if len(matches.spans) > MOST_LISTED else len(spans)
    numbers = list(dict.fromkeys(str(line_number(text, span.start)) for span in spans))
    return (
        f"`old` matches {places} places{f' (ignoring {matches.ignored})' if matches.ignored else ''}, "
        f"at line{'s' * (len(numbers) > 1)} {', '.join(numbers)}. "
        "Quote more of the text around the one you mean, or set `all` to true to replace every one."
    )


def _describe_miss(text: str, old: str, new: str) -> str:
    message = "`old` was not found in the file."
    if len(new.strip()) >= 20 and (at := text.find(new)) >= 0:
        message += f" `new` is already at line {line_number(text, at)}, so the edit may have been made."
    lines = shown_lines(text)
    near = closest(lines, old)
    if near is None:
        return f"{message} Nothing there is like it: check the path, and read the file."
    first, last = max(near[0] - 2, 1), near[-1] + 2
    passage = squashed("".join(lines[first - 1 : last]))
    if stray := next((line for line in old.split("\n") if squashed(line) not in passage), None):
        message += f" The first line of `old` that differs is `{stray.strip()[:200]}`."
    return f"{message} Quote from the closest passage, or read the file again:\n{excerpt(lines, first, last, most=60)}"
