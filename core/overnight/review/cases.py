"""Changes whose bugs are known, and a reviewer's score on them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from overnight.errors import InputError
from overnight.schema import Schema
from overnight.text import from_document
from overnight.workspace.location import is_remote

MAX_FILE_BYTES = 16 * 1024 * 1024
MAX_CASES = 2000
SLACK = 3
"""How many lines from a bug a finding may be."""
_EXAMPLE = '{"repo": "../app", "base": "main", "head": "change", "bugs": [{"path": "a.py", "line": 12}]}'

_Word = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value), Field(min_length=1)]


class Bug(Schema):
    path: Annotated[str, AfterValidator(lambda path: path.replace("\\", "/").removeprefix("./"))]
    line: int = Field(ge=1)
    end_line: int | None = None

    def is_at(self, path: str, first: int, last: int) -> bool:
        return path == self.path and first - SLACK <= max(self.end_line or 0, self.line) and self.line <= last + SLACK


class Case(Schema):
    model_config = ConfigDict(str_strip_whitespace=True)

    id: _Word | None = None
    repo: _Word
    base: _Word
    head: _Word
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
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError("usage_error", f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError("usage_error", f"{path} is over {MAX_FILE_BYTES // 1024**2} MB. Split it.")
    text, decoder, position, cases = from_document(data), json.JSONDecoder(), 0, list[Case]()
    while (position := len(text) - len(text[position:].lstrip())) < len(text):
        where = f"{path}, line {text.count(chr(10), 0, position) + 1}"
        try:
            value, position = decoder.raw_decode(text, position)
            cases += [Case.model_validate(_lowered(each)) for each in (value if isinstance(value, list) else [value])]
        except ValidationError as error:
            problem = error.errors()[0]
            cause = f"`{'.'.join(map(str, problem['loc']))}`: {problem['msg']}" if problem["loc"] else "not an object"
            raise InputError("usage_error", f"{where}: {cause}. A case looks like {_EXAMPLE}") from None
        except (ValueError, RecursionError):
            raise InputError("usage_error", f"{where} is not JSON. A case looks like {_EXAMPLE}") from None
        if len(cases) > MAX_CASES:
            raise InputError("usage_error", f"{path} has over {MAX_CASES:,} cases. Split it.")
    if not cases:
        raise InputError("usage_error", f"{path} has no case. Each line looks like {_EXAMPLE}")
    for number, case in enumerate(cases, 1):
        case.id = case.id or str(number)
        if not is_remote(case.repo):
            case.repo = str((path.parent / Path(case.repo).expanduser()).absolute())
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


def _lowered(value: object) -> object:
    if isinstance(value, dict):
        return {key.strip().lower().replace("endline", "end_line"): _lowered(each) for key, each in value.items()}
    return list(map(_lowered, value)) if isinstance(value, list) else value
