"""A task with hidden tests, and the files that hold such tasks."""

import difflib
import hashlib
import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from overnight.errors import InputError
from overnight.json_records import RecordFormat, Word
from overnight.schema import Schema
from overnight.text import headline
from overnight.workspace.location import is_remote
from overnight.workspace.recipe import MAX_COMMANDS

MAX_TASKS = 5000
MAX_FILE_BYTES = 256 * 1024 * 1024
MAX_NAMES = 50_000
MAX_STATEMENT_CHARACTERS = 1_000_000
MAX_PATCH_CHARACTERS = 4_000_000

_EXAMPLE = '{"repo": "../app", "base": "v1.2", "fix": "9f3c2ab", "statement": "last() fails on an empty list"}'
_OTHER_NAMES = {
    "instanceid": "id",
    "basecommit": "base",
    "parentcommit": "base",
    "fixcommit": "fix",
    "problemstatement": "statement",
    "testdeps": "test_deps",
    "registry": "registry",
}
_INSTALLERS = {"pypi": "python3 -m pip install -q", "npm": "npm install --no-save --no-audit --no-fund"}
_OWNER_AND_NAME = re.compile(r"\w[\w-]*/\w[\w.-]*")


def _one_line(text: str) -> str:
    if not text.strip() or not text.strip().isprintable():
        raise ValueError("must be one line without control characters")
    return text.strip()


def _words(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("must not be blank, or hold NUL")
    return text.strip()


def _several(value: object) -> object:
    """One stands for a list of one. SWE-bench keeps its lists as JSON in a string."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value) if value.startswith("[") else [value]
    except ValueError:
        return [value]


_Line = Annotated[Word, Field(max_length=4096), AfterValidator(_one_line)]
_Path = Annotated[_Line, AfterValidator(lambda path: path.replace("\\", "/").removeprefix("./").rstrip("/"))]
_Text = Annotated[str, Field(max_length=20_000), AfterValidator(_words)]
_Commands = Annotated[list[_Text], Field(max_length=MAX_COMMANDS), BeforeValidator(_several)]
_Names = Annotated[list[_Text], Field(max_length=MAX_NAMES), BeforeValidator(_several)]
_Patch = Annotated[str, Field(max_length=MAX_PATCH_CHARACTERS)]


class HiddenTask(Schema):
    model_config = ConfigDict(frozen=True, extra="forbid", loc_by_alias=False)

    id: Annotated[_Line, Field(max_length=200)] | None = None
    repo: _Line
    base: _Line
    statement: Annotated[str, Field(max_length=MAX_STATEMENT_CHARACTERS), AfterValidator(_words)]
    fix: _Line | None = Field(
        default=None, description="A commit that has the hidden tests, and may have the real fix."
    )
    patch: _Patch | None = Field(default=None, description="The real fix, as a diff.")
    test_patch: _Patch | None = Field(default=None, description="The hidden tests, as a diff.")
    test_files: Annotated[list[_Path], Field(max_length=MAX_NAMES), BeforeValidator(_several)] = []
    test_command: _Commands = Field(default=[], description="Default: the repository's checks.")
    setup: _Commands = Field(default=[], description="Run after the repository's set-up.")
    fail_to_pass: _Names = []
    pass_to_pass: _Names = []
    ignore_tests: _Names = []

    @model_validator(mode="after")
    def _has_tests(self) -> Self:
        if not (self.fix or self.patch or self.test_patch):
            raise ValueError("it has no hidden tests: give `fix`, a commit that has them, or `test_patch`")
        return self

    @cached_property
    def digest(self) -> str:
        """The same on another machine, and different after any edit."""
        return hashlib.sha256(self.model_dump_json(exclude={"repo"}).encode()).hexdigest()[:16]

    def changed(self, **fields: object) -> "HiddenTask":
        """`model_copy` would keep the old digest."""
        return HiddenTask.model_validate(self.model_dump(by_alias=False) | fields)


_KEYS = {name.replace("_", ""): name for name in HiddenTask.model_fields} | _OTHER_NAMES


def load(path: Path, github_url: str) -> list[HiddenTask]:
    listed = RecordFormat("task", _EXAMPLE, _convert, MAX_TASKS, MAX_FILE_BYTES).load(path)
    tasks = [
        task.changed(id=task.id or str(number), repo=_address(task.repo, path.parent, github_url))
        for number, task in enumerate(listed, 1)
    ]
    name, times = Counter(task.id for task in tasks).most_common(1)[0]
    if times > 1:
        raise InputError("usage_error", f"{path} has {times} tasks with the id `{name}`. Give each its own.")
    return tasks


def save(tasks: Sequence[HiddenTask], path: Path) -> None:
    """Never over other content, which may be a person's edits."""
    records = (task.model_dump(by_alias=False, exclude_defaults=True) for task in tasks)
    data = "".join(f"{json.dumps(each, ensure_ascii=False)}\n" for each in records).encode()
    try:
        if path.exists() and (path.stat().st_size != len(data) or path.read_bytes() != data):
            raise InputError("usage_error", f"{path} exists, and has other content. Save to a new file.")
        path.write_bytes(data)
    except OSError as error:
        raise InputError("usage_error", f"Cannot write {path}: {error.strerror}. Check the path.") from None


def _convert(record: object) -> HiddenTask:
    if not isinstance(record, dict):
        raise ValueError("not an object")
    given: dict[str, Any] = {}
    for written, value in record.items():
        key = re.sub(r"[\s_-]", "", written.lower())
        if key not in _KEYS:
            # Exports have many keys of their own, but a slip in one of ours would change the score unseen.
            if near := difflib.get_close_matches(key, _KEYS, 1, cutoff=0.85):
                raise ValueError(f"`{headline(written, 60)}` is not a key; `{_KEYS[near[0]]}` is")
        elif value not in (None, "") and given.setdefault(_KEYS[key], value) != value:
            raise ValueError(f"`{_KEYS[key]}` is given twice, once as `{written}`")
    packages, registry = _several(given.pop("test_deps", [])), str(given.pop("registry", "pypi")).strip().lower()
    task = HiddenTask.model_validate(given)
    if packages:
        task = task.changed(setup=[*task.setup, _install(packages, registry)])
    # SWE-bench names no command, and its projects' whole suites take hours.
    if "instance_id" in record and not task.test_command and (files := _pytest_files(task)):
        task = task.changed(test_command=shlex.join(["python3", "-m", "pytest", "--", *files]))
    return task


def _install(packages: object, registry: str) -> str:
    if registry not in _INSTALLERS or not isinstance(packages, list):
        raise ValueError("`test_deps` must be a list of packages, and `registry` pypi or npm; else use `setup`")
    return f"{_INSTALLERS[registry]} -- {shlex.join(str(each).strip() for each in packages)}"


def _pytest_files(task: HiddenTask) -> list[str]:
    names = (*task.fail_to_pass, *task.pass_to_pass)
    return sorted({name.partition("::")[0] for name in names if ".py::" in name})


def _address(repo: str, folder: Path, github_url: str) -> str:
    local = os.path.abspath(folder / os.path.expanduser(repo))
    if os.path.isdir(local):
        return local
    return repo if is_remote(repo) else f"{github_url}/{repo}" if _OWNER_AND_NAME.fullmatch(repo) else local
