"""A repository's `.overnight.toml`, with detection for whatever it leaves out."""

import difflib
import re
import tomllib
from collections.abc import Collection, Sequence
from typing import Any

from overnight.errors import InputError
from overnight.sandbox.hosts import parse_host
from overnight.text import from_document, headline
from overnight.workspace.detection import Tree, detect
from overnight.workspace.mirror import Read
from overnight.workspace.recipe import Check, Recipe

FILE_NAME = ".overnight.toml"
MAX_FILE_BYTES = 256 * 1024
MAX_COMMANDS = 50
MAX_ITEMS = 500
MAX_VARIABLE_CHARACTERS = 30_000

_KEYS = ("setup", "setup_inputs", "checks", "hosts", "env")
# Ignoring these would let a repository believe that they are in force.
_NOT_AVAILABLE = ("services", "review", "triage", "sweeps")


class _KeyError(Exception):
    def __init__(self, key: str, problem: str) -> None:
        self.key, self.problem = key, problem


def load_recipe(paths: Collection[str], read: Read, task_checks: Sequence[str] = ()) -> Recipe:
    """`task_checks` only hint at the tools that a detected set-up should install."""
    given = _load(paths, read)
    guess = detect(Tree(paths, read, commands=(*task_checks, *given.get("checks", ()))))
    if "checks" in given:
        checks = tuple(Check(command=command, source="repository") for command in dict.fromkeys(given["checks"]))
    else:
        checks = tuple(Check(command=command, source="detected") for command in guess.checks)
    detected = "setup" not in given
    return Recipe(
        setup=given.get("setup", guess.setup),
        setup_detected=detected,
        setup_inputs=given.get("setup_inputs", guess.inputs if detected else None),
        checks=checks,
        env=(guess.env if detected else {}) | given.get("env", {}),
        hosts=given.get("hosts", ()),
    )


def _load(paths: Collection[str], read: Read) -> dict[str, Any]:
    name = FILE_NAME if FILE_NAME in paths else next((path for path in paths if path.lower() == FILE_NAME), None)
    if name is None:
        return {}
    data = read(name)
    if data is None or len(data) > MAX_FILE_BYTES:
        raise _invalid(f"{name} is over {MAX_FILE_BYTES // 1024} KB, or is a link to nothing.")
    text = from_document(data)
    try:
        return _parse(tomllib.loads(text))
    except RecursionError:
        raise _invalid(f"{name} is nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        where = str(error).replace("end of document", f"line {len(text.rstrip().splitlines())}")
        raise _invalid(f'{name} is not valid TOML: {where}. A line looks like: checks = ["make test"].') from None
    except _KeyError as error:
        found = re.search(rf"""(?m)^[ \t\["']*{re.escape(error.key)}\b""", text)
        line = f", line {text.count(chr(10), 0, found.start()) + 1}" if found else ""
        raise _invalid(f"{name}{line}: `{headline(error.key, 80)}` {error.problem}") from None


def _invalid(problem: str) -> InputError:
    return InputError("invalid_repository_config", f"{problem} Correct it and commit it: runs read the committed file.")


def _parse(table: dict[str, Any]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        if key in _NOT_AVAILABLE:
            raise _KeyError(written, "is not available in this version of Overnight, so it must go.")
        if key not in _KEYS:
            near = difflib.get_close_matches(key, _KEYS, 1)
            hint = f"Did you mean `{near[0]}`?" if near else f"The keys are: {', '.join(_KEYS)}."
            raise _KeyError(written, f"is not a known key. {hint}")
        if key in given:
            raise _KeyError(written, "is given twice.")
        if key == "env":
            given[key] = _variables(written, value)
        elif key == "hosts":
            given[key] = _hosts(written, value)
        else:
            given[key] = _strings(written, value, MAX_ITEMS if key == "setup_inputs" else MAX_COMMANDS)
    return given


def _strings(key: str, value: object, limit: int) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise _KeyError(key, f'must be a string or a list of strings, as in {key} = ["one", "two"].')
    if len(items) > limit:
        raise _KeyError(key, f"has {len(items):,} items, and the limit is {limit}.")
    if any("\0" in item for item in items):
        raise _KeyError(key, "holds a NUL character.")
    return tuple(item.strip() for item in items if item.strip())


def _hosts(key: str, value: object) -> tuple[str, ...]:
    words = re.split(r"[,;\s]+", " ".join(_strings(key, value, MAX_ITEMS)))
    try:
        return tuple(dict.fromkeys(parse_host(word) for word in words if word))
    except InputError as error:
        raise _KeyError(key, f"has a wrong entry: {error.message}") from None


def _variables(key: str, table: object) -> dict[str, str]:
    if not isinstance(table, dict) or len(table) > MAX_ITEMS:
        raise _KeyError(key, f'must be a table of at most {MAX_ITEMS} lines of NAME = "value".')
    variables = {}
    for name, value in table.items():
        # In TOML every key after [env] is inside it, and a check that became a variable would never run.
        if name in _KEYS:
            raise _KeyError(name, f"comes after [{key}], which makes it a variable. Move it above [{key}].")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise _KeyError(name, "is not a variable's name: use letters, digits and underscores.")
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if isinstance(value, list | dict) or "\0" in text or len(text) > MAX_VARIABLE_CHARACTERS:
            raise _KeyError(name, f"must be a string of at most {MAX_VARIABLE_CHARACTERS:,} characters, without NUL.")
        variables[name] = text
    return variables
