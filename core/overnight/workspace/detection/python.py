"""Python projects: a virtual environment outside the workspace, and pytest or unittest."""

import re
import shlex
from collections import Counter
from pathlib import PurePosixPath
from typing import Any

from overnight.sandbox.types import HOME
from overnight.workspace.detection.tree import Guess, Tree, table

_VENV = f"{HOME}/.venv"
_TEST_FILE = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_test)\.py$")
_TEST_NAMES = ("test", "tests", "testing", "dev")
_REQUIREMENTS = ("requirements.txt", "requirements/base.txt")
_TEST_REQUIREMENTS = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
_INPUTS = ("/pyproject.toml", "/setup.py", "/setup.cfg", "/*.lock", "*requirements*.txt", "/requirements/")
# An editable install follows Python sources by itself, but not what it compiled.
_COMPILED = ("*.c", "*.cc", "*.cpp", "*.h", "*.hpp", "*.pyx", "*.pxd", "*.rs")
_FILES_SAMPLED = 20


def detect(tree: Tree) -> Guess | None:
    tests = [path for path in tree.paths if _TEST_FILE.search(path)]
    pyproject = tree.data("pyproject.toml")
    is_package = tree.has("setup.py") or bool(pyproject.keys() & {"project", "build-system"})
    installs = _installs(tree, pyproject)
    wants_pytest = any("pytest" in command for command in (*tree.commands, tree.text("Makefile")))
    if not (tests or is_package or installs or wants_pytest):
        return None
    check = _check(tree, tests, is_package)
    if wants_pytest or "pytest" in check:
        installs.insert(0, ["pytest"])
    locked = _locked_versions(tree)
    installs = [list(words) for words in dict.fromkeys(tuple(locked.get(w, w) for w in each) for each in installs)]
    # What an undeclared project imports can only be where its author installed it.
    venv = f"python3 -m venv {'' if is_package else '--system-site-packages '}{_VENV}"
    env = {"PATH": f"{_VENV}/bin:$PATH", "VIRTUAL_ENV": _VENV} if installs else {}
    if not is_package and any(path.startswith("src/") and path.endswith(".py") for path in tree.paths):
        env["PYTHONPATH"] = "/workspace/src"
    return Guess(
        setup=(venv, *(shlex.join(["python3", "-m", "pip", "install", "-q", *words]) for words in installs))
        if installs
        else (),
        inputs=_INPUTS + (_COMPILED if is_package else ()),
        checks=(check,) if tests or is_package else (),
        env=env,
        has_manifest=is_package and bool(tests),
    )


def _check(tree: Tree, tests: list[str], is_package: bool) -> str:
    configuration = "".join(map(tree.text, ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt")))
    if "pytest" not in configuration and not tree.has("pytest.ini", "conftest.py", "tests/conftest.py"):
        if tree.has("manage.py"):
            return "python3 manage.py test"
        if not is_package and (command := _unittest(tree, tests)):
            return command
    # Without the flag, one file that needs an optional package keeps every test from running.
    return "python3 -m pytest --continue-on-collection-errors"


def _unittest(tree: Tree, tests: list[str]) -> str | None:
    """A command that needs nothing installed, if it would find every test."""
    files = [PurePosixPath(path) for path in tests]
    sources = [tree.text(path) for path in tests[:_FILES_SAMPLED]]
    if not all(file.name.startswith("test") for file in files) or not all(
        "unittest" in source and not re.search(r"(?m)pytest|^def test", source) for source in sources
    ):
        return None
    if all(tree.has(f"{folder}/__init__.py") for file in files for folder in file.parents[:-1]):
        return "python3 -m unittest"
    folders = {str(file.parent) for file in files}
    return f"python3 -m unittest discover -s {shlex.quote(folders.pop())}" if len(folders) == 1 else None


def _installs(tree: Tree, pyproject: dict[str, Any]) -> list[list[str]]:
    """Arguments for pip. The project comes last, so that it replaces any copy that a dependency brought."""
    for_tests = (form.format(name) for name in _TEST_NAMES for form in _TEST_REQUIREMENTS)
    files = [*filter(tree.has, _REQUIREMENTS), *list(filter(tree.has, for_tests))[:1]]
    groups, extras = table(pyproject, "dependency-groups"), table(pyproject, "project", "optional-dependencies")
    named = _group(groups, _for_tests(groups), frozenset()) + _poetry_test_packages(pyproject)
    extra = _for_tests(extras) or _legacy_extra(tree)
    project = []
    if tree.has("setup.py") or "build-system" in pyproject:
        project = ["-e", f".[{extra}]" if extra else "."]
    else:
        # Without a build system it is an application, which setuptools may well refuse to package.
        named += _requirements(table(pyproject, "project").get("dependencies")) + _requirements(extras.get(extra))
        if "project" in pyproject and any(path.startswith("src/") for path in tree.paths):
            project = ["-e", "."]
    return list(filter(None, ([word for file in files for word in ("-r", file)], named, project)))


def _locked_versions(tree: Tree) -> dict[str, str]:
    """A project's tests are known to pass with the tools that it locked, and often fail on newer ones' warnings."""
    entries = tree.data("uv.lock").get("package") or tree.data("poetry.lock").get("package")
    packages = [table(entry) for entry in entries] if isinstance(entries, list) else []
    names = Counter(str(package.get("name")) for package in packages)
    # Several versions of one package are for several versions of Python.
    return {
        name: f"{name}=={package['version']}"
        for package in packages
        if names[name := str(package.get("name"))] == 1 and "version" in package
    }


def _for_tests(choices: dict[str, Any]) -> str:
    return next((name for name in _TEST_NAMES if name in choices), "")


def _group(groups: dict[str, Any], name: str, visiting: frozenset[str]) -> list[str]:
    """Read here because only recent versions of pip know `--group`."""
    items = groups.get(name)
    if name in visiting or not isinstance(items, list):
        return []
    included = [str(item.get("include-group")) for item in items if isinstance(item, dict)]
    return _requirements(items) + [each for other in included for each in _group(groups, other, visiting | {name})]


def _poetry_test_packages(pyproject: dict[str, Any]) -> list[str]:
    groups = table(pyproject, "tool", "poetry", "group")
    return _requirements(
        list(
            table(groups, _for_tests(groups), "dependencies") or table(pyproject, "tool", "poetry", "dev-dependencies")
        )
    )


def _legacy_extra(tree: Tree) -> str:
    _, _, extras = (tree.text("setup.cfg") + tree.text("setup.py")).partition("extras_require")
    return next((name for name in _TEST_NAMES if re.search(rf"""(?m)["']{name}["']\s*:|^{name}\s*=""", extras)), "")


def _requirements(items: object) -> list[str]:
    return [item for item in items if isinstance(item, str) and item[:1].isalnum()] if isinstance(items, list) else []
