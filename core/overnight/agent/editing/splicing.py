"""Replacing whole lines of a document. Lines that stay keep their bytes, and new ones take the ending near them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from overnight.agent.editing.decoding import Document
from overnight.agent.editing.lines import Lines
from overnight.agent.editing.replacing import EditError, check_result
from overnight.text import storable

_WIDEST_SHOWN = 120


@dataclass(frozen=True)
class Splice:
    """`lines` take the place of the rows from `start` to before `end`."""

    start: int
    end: int
    lines: Sequence[str]


def narrowed(file: Sequence[str], splices: Sequence[Splice]) -> Iterator[Splice]:
    """The same change, without the lines that it only repeats."""
    for each in splices:
        for tag, start, end, first, last in SequenceMatcher(
            None, file[each.start : each.end], each.lines
        ).get_opcodes():
            if tag != "equal":
                yield Splice(each.start + start, each.start + end, each.lines[first:last])


def splice(document: Document, splices: Sequence[Splice]) -> Document:
    """The splices are in order and apart. The file ends in a line end if it did before."""
    file = Lines(document.text)
    is_open = bool(file.bodies[-1])
    whole = [body + file.ending_near(row) for row, body in enumerate(file.bodies if is_open else file.bodies[:-1])]
    pieces, done = [], 0
    for each in splices:
        replaced = "".join(whole[each.start : each.end])
        if storable(replaced) != replaced and any(set(line) & {"\ufffd", "\u2400"} for line in each.lines):
            raise EditError("undecodable", "A changed line has bytes that cannot be shown. Use edit for it.")
        pieces += whole[done : each.start]
        pieces += [line + file.ending_near(each.start) for line in each.lines]
        done = each.end
    text = "".join(pieces + whole[done:])
    changed = replace(document, text=text.removesuffix("\n").removesuffix("\r") if is_open else text)
    if changed.text == document.text:
        raise EditError("no_change", "The sketch says what the file already says. To only remove lines, use edit.")
    check_result(document, changed)
    return changed


def describe(file: Sequence[str], changes: Sequence[Splice]) -> str:
    """What went in full, since the agent did not write that, and what came only by its numbers."""
    report, shift = [], 0
    for each in changes:
        first, added = each.start + shift + 1, len(each.lines)
        report.append(f"At line {first}: {added} added, {each.end - each.start} removed")
        report += [f"-{line[:_WIDEST_SHOWN]}" for line in file[each.start : each.end] if line.strip()]
        shift += added - (each.end - each.start)
    return "\n".join(report)
