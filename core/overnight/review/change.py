"""The change under review, and the places in it that a model names."""

import posixpath
import uuid
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from overnight.errors import InputError
from overnight.review import diff
from overnight.review.diff import FileDiff
from overnight.review.types import Report
from overnight.sandbox.types import MAX_PATH_CHARACTERS, WORKSPACE
from overnight.states import Severity
from overnight.text import clip, headline, storable
from overnight.workspace.mirror import Mirror

MAX_TITLE_CHARACTERS = 200
MAX_BODY_CHARACTERS = 6000
MAX_SCRIPT_CHARACTERS = 12_000
MAX_SUGGESTION_CHARACTERS = 6000
_SEVERITIES = {"blocker": "critical", "major": "high", "error": "high", "minor": "low", "nit": "low", "info": "low"}


def _severity(word: object) -> str:
    """Models have words of their own, and a finding is worth more than its label."""
    word = str(word).strip().lower()
    return word if word in tuple(Severity) else _SEVERITIES.get(word, Severity.MEDIUM)


# A docstring would be shown to the model.
class Claim(BaseModel):
    path: str = Field(max_length=MAX_PATH_CHARACTERS)
    line: int = Field(ge=1, description="The line to change, as numbered on the head. For a deletion, the next.")
    title: str = Field(pattern=r"\S", description="What goes wrong, in one line.")
    body: str = Field(description="The input that triggers it, what happens, and what should. A few sentences.")
    severity: Annotated[str, BeforeValidator(_severity)] = Field(
        default=Severity.MEDIUM.value,
        description="critical: security or lost data. high: common use. medium: rare input. low: little harm.",
        json_schema_extra={"enum": [each.value for each in Severity]},
    )
    reproduction: str | None = Field(
        default=None,
        max_length=MAX_SCRIPT_CHARACTERS,
        description="A bash script that exits non-zero because of the bug.",
    )
    end_line: int | None = Field(default=None, description="The last line, if there are several.")
    suggestion: str | None = Field(
        default=None,
        max_length=MAX_SUGGESTION_CHARACTERS,
        description="Code to replace exactly those lines, indented, if that is the whole fix.",
    )


@dataclass
class Change:
    mirror: Mirror
    base: str
    head: str
    files: list[FileDiff]
    _lines: dict[str, list[str] | None] = field(default_factory=dict)

    @classmethod
    async def read(cls, mirror: Mirror, base: str, head: str) -> "Change":
        return cls(mirror, base, head, await diff.read(mirror.folder, base, head))

    async def lines(self, path: str) -> list[str] | None:
        """On the head, or on the base if the change deletes it. None if there is no such file."""
        if path not in self._lines:
            is_deleted = any(file.path == path and file.is_deleted for file in self.files)
            data = await self.mirror.read(self.base if is_deleted else self.head, path)
            self._lines[path] = None if data is None else diff.lines_of(data)
        return self._lines[path]

    async def place(self, claim: Claim) -> Report:
        """Raises `InputError`, in words for the model, unless the place exists."""
        given = posixpath.normpath(claim.path.strip()).removeprefix(f"{WORKSPACE}/")
        renamed = [file.path for file in self.files if file.old_path == given]
        for path in (given, given.replace("\\", "/"), given.removeprefix("b/").removeprefix("a/"), *renamed):
            if (lines := await self.lines(path)) is not None:
                break
        else:
            raise InputError("no_place", f"There is no file {headline(given, 200)}. Give its path from the top folder.")
        if claim.line > max(len(lines), 1):
            raise InputError("no_place", f"{storable(path)} has {len(lines):,} lines. Give the line's number.")
        last = claim.end_line or claim.line
        is_range = claim.line <= last <= len(lines)
        return Report(
            id=f"fnd-{uuid.uuid4().hex[:12]}",
            path=storable(path),
            line=claim.line,
            end_line=last if is_range else claim.line,
            title=headline(claim.title, MAX_TITLE_CHARACTERS),
            body=storable(clip(claim.body.strip(), MAX_BODY_CHARACTERS)),
            severity=Severity(claim.severity),
            suggestion=storable(claim.suggestion) if claim.suggestion and is_range else None,
            script=storable(claim.reproduction.replace("\r\n", "\n")).strip() or None if claim.reproduction else None,
        )
