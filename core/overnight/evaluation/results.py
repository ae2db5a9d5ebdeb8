"""An exam's result, and the file in which an evaluation keeps them."""

import fcntl
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, Literal

from pydantic import Field

from overnight.errors import InputError
from overnight.json_records import RecordFormat
from overnight.schema import Schema
from overnight.settings import Connections, RunSettings, Settings
from overnight.verify.receipt import Verdict

MAX_FILE_BYTES = 256 * 1024 * 1024
MAX_RESULTS = 1_000_000
CHECK = 0
"""The repeat in which only the task is tried."""

ExamOutcome = Literal["running", "passed", "failed", "broken", "sound", "unfinished"]
SCORED = ("passed", "failed")
UNREACHABLE = "repository_unreachable"
"""The code of a refusal to start an exam that says nothing of its task."""


class ExamResult(Schema):
    outcome: ExamOutcome = Field(
        description="`broken` and `sound` are about the task. `unfinished` says nothing of the task or the model."
    )
    reason: str = ""
    agent_id: str | None = None
    run_id: str | None = None
    base_commit: str | None = None
    model: str | None = None
    verdict: Verdict | None = None
    limit: str | None = Field(default=None, description="The code of the cap that ended its work.")
    max_cost_usd: float = 0
    cost_usd: float = 0
    unpriced: bool = Field(default=False, description="A price is unknown, so the true cost is higher.")
    total_tokens: int = 0
    steps: int = 0
    seconds: float = 0
    test_command: list[str] = Field(default=[], description="Of a `sound` task.")
    fail_to_pass: list[str] = Field(default=[], description="Of a `sound` task.")


class Entry(ExamResult):
    task: str
    digest: str
    repeat: int
    short_of_budget: bool = False
    """What was left of the budget gave it a lower cap than the others have."""


class Heading(Schema):
    evaluation: str
    settings: dict[str, Any]


@dataclass
class Results:
    path: Path
    heading: Heading
    entries: list[Entry]
    """Oldest first, with those that a later try has replaced. A try has one as it starts, and one as it ends."""

    def latest(self, *, checks: bool = False) -> list[Entry]:
        """The last try of each repeat, of the last form of each task. `checks`: the trials of tasks instead."""
        entries = [each for each in self.entries if (each.repeat == CHECK) == checks]
        digests = {each.task: each.digest for each in entries}
        latest = {(each.task, each.repeat): each for each in entries if each.digest == digests[each.task]}
        return [latest[key] for key in sorted(latest)]


@dataclass
class Journal(Results):
    file: BinaryIO

    def add(self, entry: Entry) -> None:
        _append(self.file, entry)
        self.entries.append(entry)


def _convert(record: object) -> Heading | Entry:
    return (Heading if isinstance(record, dict) and "evaluation" in record else Entry).model_validate(record)


_FORMAT = RecordFormat("result", "what `overnight eval tasks --out` writes.", _convert, MAX_RESULTS, MAX_FILE_BYTES)


def conditions(settings: Settings, options: Mapping[str, object]) -> dict[str, Any]:
    """What is being scored, without keys or servers' addresses. `options` go by the names of settings."""
    names = RunSettings.model_fields.keys() - Connections.model_fields.keys() - {"models"}
    # A server uses its own.
    given = {} if settings.url else settings.model_dump(mode="json", include=set(names), exclude_defaults=True)
    return given | {name: value for name, value in options.items() if value is not None}


def new_path(home: Path) -> Path:
    return home / "evaluations" / f"{datetime.now(UTC):%Y-%m-%d-%H%M%S}-{uuid.uuid4().hex[:4]}.jsonl"


def read(path: Path) -> Results:
    return _parse(_whole_lines(_FORMAT.read(path)), path)


@contextmanager
def journal(path: Path, settings: dict[str, Any]) -> Iterator[Journal]:
    """Begins the file, or goes on with it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("ab")
    except OSError as error:
        raise InputError("usage_error", f"Cannot write {path}: {error.strerror}. Give another --out.") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError("usage_error", f"Another evaluation is writing {path}. Give another --out.") from None
        if not _FORMAT.read(path):
            _append(file, Heading(evaluation=uuid.uuid4().hex, settings=settings))
        earlier = _parse(data := _whole_lines(_FORMAT.read(path)), path)
        then = earlier.heading.settings
        for name in sorted(then.keys() | settings.keys()):
            if then.get(name) != settings.get(name):
                cause = f"{path} was made with {name} = {then.get(name, 'the default')}"
                raise InputError("usage_error", f"{cause}. Use the same settings, or another --out.")
        # An editor may have saved it in another encoding, to which nothing can be added.
        if b"\0" in data:
            raise InputError("usage_error", f"{path} is not UTF-8. Save it so, or give another --out.")
        file.truncate(len(data))
        file.write(b"" if data.endswith(b"\n") else b"\n")
        yield Journal(path, earlier.heading, earlier.entries, file)


def _parse(data: bytes, path: Path) -> Results:
    records = _FORMAT.parse(data, path)
    entries = [each for each in records if isinstance(each, Entry)]
    if len(records) != len(entries) + 1 or not isinstance(heading := records[0], Heading):
        raise InputError("usage_error", f"{path} is not one evaluation's results. `eval tasks --out` writes those.")
    return Results(path, heading, entries)


def _whole_lines(data: bytes) -> bytes:
    """A crash may have cut the last line short."""
    rest, end, last = data.rpartition(b"\n")
    try:
        json.loads(last)
    except (ValueError, RecursionError):
        return rest + end if rest and last.startswith(b"{") else data
    return data


def _append(file: BinaryIO, record: Schema) -> None:
    try:
        file.write(record.model_dump_json(exclude_defaults=True).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
    except OSError as error:
        raise InputError("usage_error", f"Cannot write {file.name}: {error.strerror}. Mend that, and go on.") from None
