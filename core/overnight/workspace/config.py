"""A repository's `.overnight.toml`, with other tools' files and then detection for whatever it leaves out."""

import difflib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from pydantic import ValidationError

from overnight import documents, globs
from overnight.errors import InputError
from overnight.sandbox.hosts import parse_host
from overnight.setting_types import container_image
from overnight.states import Deed
from overnight.text import from_document, headline
from overnight.workspace import other_tools
from overnight.workspace.detection import Tree, detect
from overnight.workspace.mirror import Read
from overnight.workspace.recipe import (
    MAX_COMMANDS,
    MAX_ITEMS,
    MAX_SERVICES,
    MAX_VARIABLE_CHARACTERS,
    Check,
    Recipe,
    ReviewTerms,
    Service,
    TriageTerms,
)
from overnight.workspace.sweep_config import SweepConfig

Terms = TypeVar("Terms", ReviewTerms, TriageTerms)

FILE_NAME = ".overnight.toml"
MAX_FILE_BYTES = 256 * 1024
MAX_SERVICE_SECONDS = 3600

_TABLES = ("env", "services", "review", "triage", "sweeps")
_KEYS = ("image", "setup", "setup_inputs", "checks", "hosts", "protected", *_TABLES)
_BEFORE_A_KEY = " \t[\"'"
_WORD_EDGE = re.compile(r"\b")


class _KeyError(Exception):
    def __init__(self, key: str, problem: str) -> None:
        self.key, self.problem = key, problem


def load_recipe(paths: Collection[str], read: Read, task_checks: Sequence[str] = ()) -> Recipe:
    """`task_checks` only hint at the tools that a detected set-up should install."""
    own, others = _load(paths, read), other_tools.load(paths, read)
    given = others.given | own
    guess = detect(Tree(paths, read, commands=(*task_checks, *given.get("checks", ()))))
    if "checks" in given:
        checks = tuple(Check(command=command, source="repository") for command in dict.fromkeys(given["checks"]))
    else:
        checks = tuple(Check(command=command, source="detected") for command in guess.checks)
    detected = "setup" not in own and not others.is_whole_setup
    setup = own.get("setup", (*(guess.setup if detected else ()), *others.given.get("setup", ())))
    inputs = None if "setup" in own else others.inputs(guess.inputs) if "setup" in given else guess.inputs
    return Recipe(
        image=given.get("image"),
        services=given.get("services", ()),
        notices=tuple(notice for key, notice in others.notices if key not in own),
        setup=setup,
        setup_detected="setup" not in own,
        setup_inputs=given.get("setup_inputs", inputs),
        checks=checks,
        env=_layered(guess.env if detected else {}, others.given.get("env", {})) | own.get("env", {}),
        hosts=given.get("hosts", ()),
        protected=own.get("protected"),
    )


def load_review_terms(paths: Collection[str], read: Read) -> ReviewTerms:
    terms: ReviewTerms = _load(paths, read).get("review", ReviewTerms())
    return terms


def load_triage_terms(paths: Collection[str], read: Read) -> TriageTerms:
    terms: TriageTerms = _load(paths, read).get("triage", TriageTerms())
    return terms


def load_sweep_config(paths: Collection[str], read: Read) -> SweepConfig:
    config: SweepConfig = _load(paths, read).get("sweeps", SweepConfig())
    return config


def _layered(guessed: dict[str, str], added: dict[str, str]) -> dict[str, str]:
    """Another tool's `PATH` must not drop the folder that a detected set-up installs into."""
    return guessed | {
        name: value.replace(f"${{{name}}}", guessed.get(name, f"${{{name}}}")) for name, value in added.items()
    }


def _load(paths: Collection[str], read: Read) -> dict[str, Any]:
    name = FILE_NAME if FILE_NAME in paths else next((path for path in paths if path.lower() == FILE_NAME), None)
    if name is None:
        return {}
    data = read(name)
    if data is None or len(data) > MAX_FILE_BYTES:
        raise _invalid(f"{name} is over {MAX_FILE_BYTES // 1024} KB, or is a link to nothing.")
    text = from_document(data)
    try:
        return _parse(documents.parse_toml(text))
    except ValueError as error:
        raise _invalid(f'{name} is not valid TOML: {error}. A line looks like: checks = ["make test"].') from None
    except _KeyError as error:
        line = f", line {number}" if (number := _line_of(error.key, text)) else ""
        raise _invalid(f"{name}{line}: `{headline(error.key, 80)}` {error.problem}") from None


def _line_of(key: str, text: str) -> int | None:
    """The first that starts with the key, which may itself start with what can come before one."""
    name = key.lstrip(_BEFORE_A_KEY)
    for number, line in enumerate(text.split("\n"), 1):
        end = len(line) - len(line.lstrip(_BEFORE_A_KEY)) + len(name)
        if end <= len(line) and line.endswith(key, 0, end) and _WORD_EDGE.match(line, end):
            return number
    return None


def _invalid(problem: str) -> InputError:
    return InputError("invalid_repository_config", f"{problem} Correct it and commit it: runs read the committed file.")


def _parse(table: dict[str, Any]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        if key not in _KEYS:
            near = difflib.get_close_matches(key, _KEYS, 1)
            hint = f"Did you mean `{near[0]}`?" if near else f"The keys are: {', '.join(_KEYS)}."
            raise _KeyError(written, f"is not a known key. {hint}")
        if key in given:
            raise _KeyError(written, "is given twice.")
        if parse := {
            "env": _variables,
            "hosts": _hosts,
            "image": _image,
            "services": _services,
            "protected": _patterns,
            "review": _review,
            "triage": _triage,
            "sweeps": _sweeps,
        }.get(key):
            given[key] = parse(written, value)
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


def _patterns(key: str, value: object) -> tuple[str, ...]:
    # People on Windows write folders with backslashes, which would protect nothing.
    patterns = tuple(
        re.sub(r"\\(?=[\w.*]|$)", "/", each).removeprefix("./") for each in _strings(key, value, MAX_ITEMS)
    )
    if not all(map(globs.is_pattern, patterns)):
        raise _KeyError(key, "has an entry that is no pattern of the kind that .gitignore takes.")
    return patterns


def _review(key: str, table: object) -> ReviewTerms:
    if not isinstance(table, dict):
        raise _KeyError(key, f'must be a table. To review only when asked, write [{key}] and then mode = "request".')
    return _terms(key, table, ReviewTerms, {"paths": _patterns, "ignore": _patterns})


def _triage(key: str, table: object) -> TriageTerms:
    if not isinstance(table, dict):
        raise _KeyError(key, f'must be a table. To triage new issues, write [{key}] and then mode = "auto".')

    def deeds(key: str, value: object) -> list[str]:
        return [word.lower().removesuffix("s") for word in _strings(key, value, MAX_ITEMS)]

    terms = _terms(key, table, TriageTerms, {"apply": deeds, "labels": partial(_strings, limit=MAX_ITEMS)})
    # A label such as `safe to test` can start other machinery, and a stranger's text sways the choice.
    if Deed.LABEL in terms.apply and not terms.labels:
        raise _KeyError("apply", 'has `label`, so name those that may be applied, as in labels = ["bug", "area/*"].')
    return terms


def _terms(
    key: str, table: dict[str, object], model: type[Terms], lists: Mapping[str, Callable[[str, object], object]]
) -> Terms:
    given: dict[str, object] = {}
    for written, value in table.items():
        field = written.lower().replace("-", "_")
        if field in _KEYS:
            raise _KeyError(written, f"comes after [{key}], which makes it part of that table. Move it above [{key}].")
        if field not in model.model_fields:
            raise _KeyError(written, f"is not a key of [{key}]. The keys are: {', '.join(model.model_fields)}.")
        if field in given:
            raise _KeyError(written, "is given twice.")
        word = value.strip().lower() if isinstance(value, str) else value
        given[field] = lists[field](written, value) if field in lists else word
        try:
            model.model_validate({field: given[field]})
        except ValidationError as error:
            raise _KeyError(written, f"{error.errors()[0]['msg'].removeprefix('Input ')}.") from None
    return model.model_validate(given)


def _sweeps(key: str, table: object) -> SweepConfig:
    if not isinstance(table, dict):
        raise _KeyError(key, f'must hold tables. Write [[{key}.schedules]], then name = "nightly" and cron = "@daily".')
    given = {name: _patterns(name, value) if name.lower() == "ignore" else value for name, value in table.items()}
    try:
        return SweepConfig.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
    *_, name = key, *(part for part in first["loc"] if isinstance(part, str))
    place = "".join(
        f" in entry {part + 1} of `{first['loc'][0]}`" for part in first["loc"][1:2] if isinstance(part, int)
    )
    if first["type"] == "extra_forbidden" and name in _KEYS:
        raise _KeyError(name, f"comes after [{key}], which makes it part of that table. Move it above [{key}].")
    known = "is not a known key. See docs/sweeps.md; budgets and caps are set with `overnight sweep budget`"
    problems = {"extra_forbidden": known, "missing": "is missing", "list_type": f"must be written as [[{key}.{name}]]"}
    problem = problems.get(first["type"], f"is wrong: {first['msg'].removeprefix('Value error, ')}")
    raise _KeyError(name, f"{place} {problem}.".strip())


def _hosts(key: str, value: object) -> tuple[str, ...]:
    words = re.split(r"[,;\s]+", " ".join(_strings(key, value, MAX_ITEMS)))
    try:
        return tuple(dict.fromkeys(parse_host(word) for word in words if word))
    except InputError as error:
        raise _KeyError(key, f"has a wrong entry: {error.message}") from None


def _image(key: str, value: object) -> str | None:
    """An empty one stands for the installation's default."""
    try:
        return None if value == "" else container_image(value.strip() if isinstance(value, str) else "")
    except ValueError as error:
        raise _KeyError(key, f"{error}.") from None


def _services(key: str, value: object) -> tuple[Service, ...]:
    if isinstance(value, list) and all(isinstance(each, dict) for each in value):
        named = [(each.pop("name", f"service-{number}"), each) for number, each in enumerate(value, 1)]
    elif isinstance(value, dict):
        named = list(value.items())
    else:
        raise _KeyError(key, f'must be tables such as [{key}.db], each with command = "...".')
    if len(named) > MAX_SERVICES or len({str(name) for name, _ in named}) < len(named):
        raise _KeyError(key, f"may have at most {MAX_SERVICES} entries, each with a name of its own.")
    return tuple(_service(key, str(name), table) for name, table in named)


def _service(key: str, name: str, table: object) -> Service:
    if name in _KEYS and not isinstance(table, dict):
        raise _KeyError(name, f"comes after [{key}], which makes it a service. Move it above [{key}].")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,50}", name):
        raise _KeyError(key, f"has the name `{headline(name, 60)}`: use up to 50 letters, digits, `-` and `_`.")
    given: dict[str, Any] = (
        {field.lower(): value for field, value in table.items()} if isinstance(table, dict) else {"command": table}
    )
    for field, value in given.items():
        if field in _KEYS:
            raise _KeyError(field, f"comes after [{key}.{name}], which makes it part of that service. Move it above.")
        if field not in ("command", "ready", "timeout"):
            raise _KeyError(field, "is not a key of a service. The keys are: command, ready, timeout.")
        if field == "timeout":
            if type(value) not in (int, float) or not 0 < value <= MAX_SERVICE_SECONDS:
                raise _KeyError(field, f"must be a number of seconds, above 0 and at most {MAX_SERVICE_SECONDS}.")
        elif not isinstance(value, str) or "\0" in value or len(value) > MAX_VARIABLE_CHARACTERS:
            raise _KeyError(
                field, f"must be one string of at most {MAX_VARIABLE_CHARACTERS:,} characters, without NUL."
            )
    if not given.get("command", "").strip():
        raise _KeyError(key, f'has no command for `{name}`. Add: command = "...".')
    return Service(name=name, **given)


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
