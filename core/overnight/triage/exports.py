"""Reading issues as trackers export them: JSON Lines, JSON or CSV."""

import csv
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from overnight import documents
from overnight.errors import InputError
from overnight.json_records import next_value
from overnight.text import count, from_document, headline, storable
from overnight.triage import dates

MAX_BYTES = 256 * 1024 * 1024
MAX_ISSUES = 50_000
MAX_ROWS = 500_000
"""Pull requests and repeats are among them."""
MAX_DELIMITERS = 30_000_000
MAX_ID_CHARACTERS = 200
# Without case, spaces and signs. The name that people know an issue by comes before a database's.
_NAMES = {
    "id": ("number", "iid", "issuekey", "key", "id", "issueid", "issuenumber", "bugid", "ticketid", "workitemid", "#"),
    "title": ("title", "summary", "subject", "issuetitle", "shortdesc", "name"),
    "body": ("body", "description", "issuebody", "text", "details", "content", "reprosteps"),
    "created": (
        *("created", "createdat", "createdatutc", "createdon", "createddate", "datecreated", "creationtime"),
        *("creationdate", "opened", "openedat", "opendate", "date"),
    ),
}
_LISTS = ("issues", "items", "bugs", "nodes", "data")
_NO = ("", "false", "no", "0", "null", "none")
_LINES_ABOVE_HEADER = 30
_JSON_START = re.compile(r"\{|\[\s*[{\[\]]")
_SHAPE = "Each issue needs an id and a title, and should have a body and the date on which it was created."

Row = tuple[str, Mapping[str, Any]]
"""Where it is, and its fields."""


@dataclass
class Exported:
    id: str | int
    title: str
    body: str
    time: float | None = None


@dataclass
class Export:
    issues: list[Exported] = field(default_factory=list)
    """In the file's order."""
    notes: list[str] = field(default_factory=list)

    def oldest_first(self) -> list[Exported]:
        if all(each.time is None for each in self.issues) and not all(_is_numbered(each) for each in self.issues):
            return self.issues
        return sorted(self.issues, key=lambda each: (each.time or 0, _natural(str(each.id))))


def read(data: bytes, *, day_first: bool | None = None) -> Export:
    text = _text_of(data)
    found: dict[str, tuple[Exported, str, str]] = {}
    pulls, repeats, notes = 0, 0, list[str]()
    is_json = _JSON_START.match(text, next_value(text, 0))
    for where, fields in _json_rows(text) if is_json else _csv_rows(text, notes):
        if str(fields.get("pull_request") or "").lower() not in _NO:
            pulls += 1
            continue
        issue, created = _issue(where, fields)
        earlier = found.setdefault(str(issue.id), (issue, where, created))
        if earlier[0] != issue:
            raise _invalid(f"{where} has the id {issue.id!r}, as {earlier[1].lower()} has. Export one project at once.")
        repeats += earlier[0] is not issue
        if len(found) > MAX_ISSUES:
            raise _invalid(f"The file has over {MAX_ISSUES:,} issues. Export the latest ones.")
    export = Export([issue for issue, _, _ in found.values()], notes)
    if export.issues and not any(each.title for each in export.issues):
        raise _invalid(f"No issue has a title. {_SHAPE}")
    cells = [(where, created) for _, where, created in found.values()]
    if dated := [(where, created) for where, created in cells if created]:
        times = dict(zip(dated, dates.read(dated, day_first), strict=True))
        # As the latest, an issue without a date is never named as the original of an earlier one.
        latest = max(times.values()) + 1
        for issue, cell in zip(export.issues, cells, strict=True):
            issue.time = times.get(cell, latest)
        if undated := [where.lower() for where, created in cells if not created]:
            notes.append(f"Took {count(len(undated), 'issue')} without a date as the latest, from {undated[0]} on.")
    elif cells:
        export.notes.append("There is no `created`, so the ids' numbers, or else the rows, say which is earlier.")
    export.notes += ["No issue has a `body`, so only titles are compared."] * (
        bool(cells) and not any(each.body for each in export.issues)
    )
    export.notes += [f"Left out {count(pulls, 'pull request')}."] * bool(pulls)
    export.notes += [f"Left out {count(repeats, 'repeated row')}."] * bool(repeats)
    return export


def _text_of(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise _invalid(f"The file is over {MAX_BYTES // 1024**2} MB. Export fewer issues, or leave comments out.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise _invalid("The file is a workbook or an archive. Save it as CSV, or unpack it.")
    # Joined files have a mark each, and DOS ends one with \x1a.
    text = from_document(data).lstrip("\ufeff").replace("\n\ufeff", "\n").rstrip("\x1a")
    if text.startswith("```") and text.rstrip().endswith("\n```"):
        # As copied from a chat. The first line stays, so that errors name the right ones.
        text = text[text.index("\n") :].rstrip().removesuffix("```")
    if not text.strip():
        raise _invalid(f"The file is empty. {_SHAPE}")
    return text


def _issue(where: str, fields: Mapping[str, Any]) -> tuple[Exported, str]:
    named = {_plain(name): value for name, value in reversed(list(fields.items()))}
    is_ours = {"id", "title"} <= named.keys() and ("created" in named or named.keys().isdisjoint(("number", "iid")))
    if isinstance(inner := fields.get("fields"), dict):
        named |= {_plain(name): value for name, value in inner.items()}

    def pick(what: str) -> Any:
        return next((named[name] for name in (what,) * is_ours + _NAMES[what] if name in named), None)

    id = pick("id")
    id = int(id) if isinstance(id, float) and id.is_integer() else id
    id = storable(id).strip() if isinstance(id, str) else id
    if type(id) not in (str, int) or id == "" or len(str(id)) > MAX_ID_CHARACTERS:
        raise _invalid(f"{where} has no id of 1 to {MAX_ID_CHARACTERS} characters. Give it one, or remove it.")
    if named.keys().isdisjoint(_NAMES["title"] + _NAMES["body"]):
        raise _invalid(f"{where} has no title, only: {headline(', '.join(fields), 200)}. {_SHAPE}")
    return Exported(id, _words(pick("title")), _words(pick("body"))), _words(pick("created"))


def _words(value: Any, depth: int = 0) -> str:
    """Jira's cloud gives a description as a tree of paragraphs."""
    if value is None or depth > 50:
        return ""
    if isinstance(value, dict):
        return _words(value.get("text") or value.get("content"), depth + 1)
    if isinstance(value, list):
        return "\n".join(_words(each, depth + 1) for each in value)
    return storable(str(value)).strip()


def _json_rows(text: str) -> Iterator[Row]:
    """Any number of values, since a paged download is one list after another."""
    if documents.has_more_values(text, documents.MAX_JSON_VALUES):
        raise _invalid(f"The file has over {documents.MAX_JSON_VALUES:,} values. Export fewer issues or fields.")
    decoder, end, line = json.JSONDecoder(strict=False), 0, 1
    while (start := next_value(text, end)) < len(text):
        line += text.count("\n", end, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            problem = f"What starts on line {line} is not valid JSON: {error.msg.removesuffix(' at')}"
            raise _invalid(f"{problem} (line {error.lineno}, column {error.colno}). Export it again.") from None
        except (ValueError, RecursionError):
            raise _invalid(f"Line {line} is nested too deeply, or has a huge number. Export it again.") from None
        if isinstance(value, dict) and not any(_plain(name) in _NAMES["title"] for name in value):
            value = next((value[name] for name in _LISTS if isinstance(value.get(name), list)), value)
        if isinstance(value, list) and all(isinstance(page, list) for page in value):
            value = [each for page in value for each in page]
        for number, each in enumerate(value if isinstance(value, list) else [value], 1):
            where = f"Item {number} of the list on line {line}" if isinstance(value, list) else f"Line {line}"
            if not isinstance(each, dict):
                raise _invalid(f"{where} is not a JSON object. {_SHAPE}")
            yield where, each
        line += text.count("\n", start, end)


def _csv_rows(text: str, notes: list[str]) -> Iterator[Row]:
    delimiter, above = _find_header(text)
    if text.count(delimiter) > MAX_DELIMITERS:
        raise _invalid(f"The file has {delimiter!r} over {MAX_DELIMITERS:,} times. Export fewer issues or columns.")
    (_, header), *rows = _table(text, delimiter, above) or [("", [])]
    if len(rows) > MAX_ROWS:
        raise _invalid(f"The file has over {MAX_ROWS:,} rows. Export the latest {MAX_ISSUES:,} issues.")
    if len(rows) > 1 and not any((last := rows[-1][1])[1:]) and " " in last[0]:
        notes.append(f"Left out {rows.pop()[0].lower()} as a footer: {headline(last[0], 60)!r}.")
    for where, cells in rows:
        if any(cells[len(header) :]) or len(cells) == 1:
            problem = f"{where} has {count(len(cells), 'cell')}, and the header has {len(header)}"
            raise _invalid(f"{problem}. Put quotes round text with {delimiter!r} or line ends, or remove the line.")
        if cells != header:
            # Of columns with one name, the first counts.
            yield where, dict(reversed(list(zip(header, cells + [""] * len(header), strict=False))))


def _table(text: str, delimiter: str, above: int) -> list[tuple[str, list[str]]]:
    """The rows that are not blank, each with its place."""
    csv.field_size_limit(MAX_BYTES)

    def cut(text: str, *, has_quotes: bool = True) -> list[tuple[str, list[str]]]:
        # `StringIO` would copy the text, at four bytes a character.
        lines = islice((each[0] for each in re.finditer(".*\n|.+", text)), above, None)
        quote = '"' if has_quotes else None
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True, quotechar=quote)
        rows, line = [], above + 1
        try:
            for row in reader:
                if any(cells := [cell.strip() for cell in row]):
                    rows.append((f"Line {line}", cells))
                line = above + reader.line_num + 1
                if len(rows) > MAX_ROWS + 1:
                    break
        except csv.Error:
            problem = f"The row on line {line} has an unclosed or stray quote"
            raise _invalid(f"{problem}. Double each quote in a text.") from None
        return rows

    with suppress(InputError):
        return cut(text)
    # Databases write tab-separated text without quoting, and people align columns with spaces.
    if delimiter == "\t":
        return cut(text, has_quotes=False)
    return cut(re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE))


def _find_header(text: str) -> tuple[str, int]:
    """The delimiter, and how many lines are above it."""
    lines = text[:1_000_000].split("\n")[:_LINES_ABOVE_HEADER]
    for above, line in enumerate(lines):
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                names = set(map(_plain, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])))
                if names.intersection(_NAMES["id"]) and names.intersection(_NAMES["title"]):
                    return delimiter, above
    problem = f"The file is not JSON, and has no header with `id` and `title`. It begins {headline(text[:1000], 80)!r}."
    raise _invalid(f"{problem} Name the columns id, title, body and created.")


def _plain(name: str) -> str:
    return "#" if name.strip() == "#" else re.sub(r"[\W_]+", "", name.lower())


def _is_numbered(issue: Exported) -> bool:
    return re.fullmatch(r"\D*\d+", str(issue.id)) is not None


def _natural(id: str) -> list[tuple[str, int]]:
    return [(letters, int(digits or 0)) for letters, digits in re.findall(r"(\D*)(\d*)", id)]


def _invalid(message: str) -> InputError:
    return InputError("invalid_export", message)
