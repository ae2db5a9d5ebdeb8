"""The part of a file that decides how tests run, so that a new dependency or fixture is not taken for tampering."""

import ast
import configparser
import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePosixPath

from overnight import documents
from overnight.text import from_document
from overnight.workspace.detection.toolchains import MAKEFILES
from overnight.workspace.detection.tree import table

Describe = Callable[[bytes | None], object]

_DEDICATED = re.compile(
    r"""(?:^|/)(?:\.overnight\.toml | \.?pytest\.toml | \.coveragerc | noxfile\.py | \.mocharc\.\w+
    | (?:jest|vitest|ava|karma)\.(?:config|conf|setup|workspace)\.\w+ | \.(?:nyc|c8|tap)rc(?:\.\w+)? | mocha\.opts
    | (?:site|user)customize\.py | \.mvn/maven\.config)$
    | ^(?:pytest|unittest)(?:\.py$|/__(?:init|main)__\.py$)  # `python -m` would run these instead
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SCRIPT = re.compile(r"(?m)(?:^|[;&|(]\s*|\b(?:bash|sh|source|python[\d.]*|node)\s+)(?:\./)?(?=([\w./-]+))")
_RUNNER_NAME = re.compile(
    r"(?:^|/)(?![^/]*/)(?:[^/]*[._-])?(?:run[_-]?tests?|checks?|ci|lint|verify)(?:[._-]|$)"
    r"|(?:^|/)tests?$|(?:scripts?|bin|ci)/tests?\.",
    re.IGNORECASE,
)
# These matter only where a check names the tool.
_TOOL_SETTINGS = {
    "ruff": r"\.?ruff\.toml",
    "mypy": r"\.?mypy\.ini",
    "flake8": r"\.flake8",
    "eslint": r"\.eslint(?:rc.*|ignore)|eslint\.config\.\w+",
    "tsc": r"tsconfig.*\.json",
    "vitest": r"vite\.config\.\w+",
}
_BUILD_TARGET = re.compile(r"[^./$]*[./$].*|all|build|compile|install|deps|clean")
_RULE = re.compile(r"(?m)^([^\s#:=][^#:=\n]*)::?(?![:=])(.*(?:\n(?:\t.*|#.*|(?=\n)))*)")
_MAKE_SETTING = re.compile(r"(?m)^(?:export |override )?([.\w]+)\s*[:?+!]*=.*")
_POM_SETTING = r"(?s)<(?:skipTests|maven\.test\.[\w.]+|testFailureIgnore|excludes)>.*?(?:</|\Z)"
_MAX_PARSED_CHARACTERS = 1_000_000
_MAKE_DEPTH = 5
_MAKE_GLOBALS = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".IGNORE", ".DEFAULT", "%")


def is_dedicated(path: str, commands: Sequence[str]) -> bool:
    """Whether running tests is all that a file is for."""
    if _DEDICATED.search(path):
        return True
    words = _words(commands)
    if any(tool in words and re.fullmatch(name, PurePosixPath(path).name) for tool, name in _TOOL_SETTINGS.items()):
        return True
    return any(path in _SCRIPT.findall(command) for command in commands) and bool(_RUNNER_NAME.search(path))


def describer(path: str, commands: Sequence[str]) -> Describe | None:
    """A function whose result differs between two versions of the file only if they run tests differently."""
    name = PurePosixPath(path).name
    words = _words(commands)
    parsers: dict[str, Callable[[str], object]] = {
        "conftest.py": _hooks,
        "pyproject.toml": partial(_pyproject, words=words),
        "setup.cfg": _ini,
        "tox.ini": _ini,
        "pytest.ini": _ini,
        "package.json": partial(_package, words=words),
        ".npmrc": partial(re.findall, r"(?m)^[ \t]*(?:script-shell|node-options|ignore-scripts).*"),
        "Cargo.toml": partial(re.findall, r"(?m)^[ \t]*(?:test|doctest|autotests|harness)\s*=\s*false"),
        "pom.xml": partial(re.findall, _POM_SETTING),
        **dict.fromkeys(MAKEFILES, partial(_makefile, words=words)),
    }
    parse = str.split if is_dedicated(path, commands) else parsers.get(name)
    return partial(_describe, parse) if parse else None


def _words(commands: Sequence[str]) -> set[str]:
    return set(re.findall(r"[\w:.-]+", " ".join(commands)))


def _describe(parse: Callable[[str], object], data: bytes | None) -> object:
    text = from_document(data or b"")
    try:
        return (parse(text) or None) if len(text) <= _MAX_PARSED_CHARACTERS else text
    # Python's parser says `MemoryError` of an expression that is nested too deeply.
    except (ValueError, SyntaxError, RecursionError, MemoryError, configparser.Error):
        return text


def _hooks(source: str) -> list[str]:
    """Hooks and collection rules. What fixtures and imports do shows when the base's tests are run."""
    names = re.compile(r"pytest_(?!plugins$)\w+|collect_ignore\w*")
    return [
        ast.dump(statement)
        for statement in ast.parse(source).body
        if any(names.fullmatch(_name_defined(node)) for node in ast.walk(statement))
    ]


def _name_defined(node: ast.AST) -> str:
    if isinstance(node, ast.FunctionDef):
        return node.name
    is_list = isinstance(node, ast.Name) and node.id.startswith("collect_ignore")
    return node.id if isinstance(node, ast.Name) and (is_list or isinstance(node.ctx, ast.Store)) else ""


def _pyproject(text: str, words: set[str]) -> dict[str, object]:
    data = documents.parse_toml(text)
    # Declaring a marker changes nothing about which tests run.
    pytest = table(data, "tool", "pytest", "ini_options") or table(data, "tool", "pytest")
    parts = {
        "pytest": {key: value for key, value in pytest.items() if key != "markers"},
        "coverage": table(data, "tool", "coverage"),
        "tox": table(data, "tool", "tox"),
        **{tool: table(data, "tool", tool) for tool in words & _TOOL_SETTINGS.keys()},
        "plugins": table(data, "project", "entry-points", "pytest11"),
    }
    return {name: part for name, part in parts.items() if part}


def _ini(text: str) -> dict[tuple[str, str], str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    # The library takes time by the square of a run of spaces.
    parser.read_string(re.sub(r"(?<=\S)[^\S\n]{50,}", " ", text))
    sections = filter(re.compile(r"(?:tool:)?pytest|testenv|coverage:.*").fullmatch, parser.sections())
    return {
        (name, key): value for name in sections for key, value in parser[name].items() if key not in ("deps", "markers")
    }


def _package(text: str, words: set[str]) -> dict[str, object]:
    package = table(json.loads(text or "{}"))
    scripts = table(package, "scripts")
    reached: dict[str, object] = {}
    waiting = ["test", *words]
    while waiting:
        if (name := waiting.pop()) in scripts and name not in reached:
            reached[name] = scripts[name]
            waiting += [*re.findall(r"[\w:.-]+", str(scripts[name])), f"pre{name}", f"post{name}"]
    return reached | {f"/{key}": package[key] for key in ("jest", "mocha", "ava", "nyc", "tap") if key in package}


def _makefile(text: str, words: set[str]) -> list[str]:
    text = text.replace("\\\n", " ")
    found = [(rule[1].split(), re.sub(r"(?m)^#.*", "", rule[0])) for rule in _RULE.finditer(text)]
    reached = {"test", "tests", "check", *words, *_MAKE_GLOBALS}
    for _ in range(_MAKE_DEPTH):
        # Building belongs to the source: a new file in a build's recipe is no tampering.
        named = {word for targets, rule in found if reached & set(targets) for word in rule.split()}
        reached |= {word for word in named if not _BUILD_TARGET.fullmatch(word)}
    rules = [" ".join(rule.split()) for targets, rule in found if reached & set(targets)]
    used = {*_MAKE_GLOBALS, *re.findall(r"\$[({]([.\w]+)", " ".join(rules))}
    return rules + [setting[0] for setting in _MAKE_SETTING.finditer(text) if setting[1] in used]
