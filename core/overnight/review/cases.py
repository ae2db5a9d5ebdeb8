"""Changes whose bugs are known, and a reviewer's score on them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field

from overnight.json_records import RecordFormat, Word
from overnight.schema import Schema
from overnight.text import storable
from overnight.workspace.location import is_remote

MAX_FILE_BYTES = 16 * 1024 * 1024
MAX_CASES = 2000
SLACK = 3
"""How many lines from a bug a finding may be."""
_EXAMPLE = '{"repo": "../app", "base": "main", "head": "change", "bugs": [{"path": "a.py", "line": 12}]}'


class Bug(Schema):
    path: Annotated[str, AfterValidator(lambda path: path.replace("\\", "/").removeprefix("./"))]
    line: int = Field(ge=1)
    end_line: int | None = None

    def is_at(self, path: str, first: int, last: int) -> bool:
        return path == self.path and first - SLACK <= max(self.end_line or 0, self.line) and self.line <= last + SLACK


class Case(Schema):
    model_config = ConfigDict(str_strip_whitespace=True)

    id: Word | None = None
    repo: Word
    base: Word
    head: Word
    bugs: list[Bug]
    """Empty: the change is clean. It must be given, or a misspelt key would make every finding a false alarm."""


class Seen(NamedTuple):
    path: str
    line: int
    end_line: int
    reproduced: bool


class Score(Schema):
    bugs: int
    found: int
    findings: int
    on_clean_changes: int
    precision: float | None
    recall: float | None


def load(path: Path) -> list[Case]:
    """JSON Lines, or one JSON list. A repository's path starts at the file's folder."""
    cases = RecordFormat("case", _EXAMPLE, _convert, MAX_CASES, MAX_FILE_BYTES).load(path)
    for number, case in enumerate(cases, 1):
        case.id = case.id or str(number)
        if not is_remote(case.repo):
            case.repo = str((path.parent / os.path.expanduser(storable(case.repo))).absolute())
    return cases


def score(results: Sequence[tuple[Case, Sequence[Seen]]]) -> Score:
    """A bug makes one finding right, so saying it three times costs precision."""
    bugs = found = findings = on_clean = 0
    for case, seen in results:
        left = list(seen)
        for bug in case.bugs:
            if match := next((each for each in left if bug.is_at(each.path, each.line, each.end_line)), None):
                left.remove(match)
        bugs, found, findings = bugs + len(case.bugs), found + len(seen) - len(left), findings + len(seen)
        on_clean += 0 if case.bugs else len(seen)
    precision, recall = found / findings if findings else None, found / bugs if bugs else None
    return Score(
        bugs=bugs, found=found, findings=findings, on_clean_changes=on_clean, precision=precision, recall=recall
    )


def _convert(record: object) -> Case:
    return Case.model_validate(_lowered(record))


def _lowered(value: object) -> object:
    if isinstance(value, dict):
        return {key.strip().lower().replace("endline", "end_line"): _lowered(each) for key, each in value.items()}
    return list(map(_lowered, value)) if isinstance(value, list) else value
