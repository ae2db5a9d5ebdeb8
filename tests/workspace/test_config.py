import json

import pytest

from overnight.errors import InputError
from overnight.verify.runners import run_check
from overnight.workspace.config import load_recipe

UNITTEST = "import unittest\n\n\nclass T(unittest.TestCase):\n    def test_a(self):\n        pass\n"
PYTEST = "python3 -m pytest --continue-on-collection-errors"
PYPROJECT = """\
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
[project]
name = "sample"
version = "1"
description = "A sample"
[dependency-groups]
test = [{include-group = "small"}]
small = ["six"]
"""


def recipe_of(files, *task_checks):
    return load_recipe(
        files.keys(), lambda path: files[path].encode() if isinstance(files[path], str) else files[path], task_checks
    )


def package(**fields):
    return {"package.json": json.dumps(fields)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_file_is_read_however_it_was_saved(encoding):
    text = 'Setup = "make é"\r\nCHECKS = ["a", "b", "a"]\r\nhosts = "A.example; *.b.example"\r\n[env]\r\nN = 1\r\n'

    recipe = recipe_of({".Overnight.toml": text.encode(encoding)})

    assert (recipe.setup, recipe.setup_detected, recipe.env) == (("make é",), False, {"N": "1"})
    assert [(check.command, check.source) for check in recipe.checks] == [("a", "repository"), ("b", "repository")]
    assert recipe.hosts == ("a.example", "*.b.example")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('setup = []\nchecks = ["a"', "line 2"),
        ('\n\ncheck = "a"', "line 3: `check` is not a known key. Did you mean `checks`?"),
        ("checks = 5", "a list of strings"),
        ('[env]\nA = "1"\nchecks = "a"', "Move it above [env]"),
        ('hosts = ["a/b"]', "is not a host"),
        ('[env]\n"A B" = "1"', "not a variable's name"),
        (f"checks = {['a'] * 51}", "the limit is 50"),
        ("#" * 300_000, "over 256 KB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_fix(text, expected):
    with pytest.raises(InputError) as raised:
        recipe_of({".overnight.toml": text})

    assert expected in raised.value.message


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({"README": ""}, []),
        ({"test_a.py": UNITTEST}, ["python3 -m unittest"]),
        ({"tests/test_a.py": UNITTEST}, ["python3 -m unittest discover -s tests"]),
        ({"tests/test_a.py": "def test_a(): pass"}, [PYTEST]),
        ({"manage.py": "", "app/tests.py": ""}, ["python3 manage.py test"]),
        ({"test_a.py": UNITTEST, "Makefile": "test:\n\ttrue"}, ["make test"]),
        ({"test_a.py": UNITTEST, "Makefile": "test:\n\ttrue", "setup.py": ""}, [PYTEST]),
        ({"Makefile": "test := 1\nall check: a\n"}, ["make check"]),
        (package(scripts={"test": "jest"}), ["npm test"]),
        (package(scripts={"test": "jest"}) | {"yarn.lock": ""}, ["yarn test"]),
        (package(scripts={"test": "tape", "pretest": "eslint ."}), ["npm test --ignore-scripts"]),
        (package(scripts={"test": "tape", "pretest": "tsc && eslint ."}), ["npm test"]),
        (package(scripts={"test": 'echo "Error: no test specified" && exit 1'}), []),
        ({"package.json": "{", "a.test.js": "require('node:test')"}, ["node --test"]),
        ({"go.mod": "", "Cargo.toml": ""}, ["go test ./...", "cargo test --workspace --no-fail-fast"]),
        ({"pom.xml": ""}, ["mvn -B --fail-at-end test"]),
    ],
)
def test_checks_are_detected(files, checks):
    assert [check.command for check in recipe_of(files).checks] == checks


def test_test_tools_are_installed_at_their_locked_versions():
    lock = '[[package]]\nname = "pytest"\nversion = "8.3.5"\n'

    assert recipe_of({"pyproject.toml": PYPROJECT, "uv.lock": lock}).setup[1].endswith(" pytest==8.3.5")


def test_a_check_that_names_pytest_gets_it_installed():
    assert recipe_of({"test_a.py": UNITTEST}).setup == ()
    assert recipe_of({"test_a.py": UNITTEST}, "pytest -q").setup[-1].endswith(" pytest")


@pytest.mark.parametrize(
    "files",
    [
        {
            "pyproject.toml": PYPROJECT,
            "src/sample/__init__.py": "",
            "tests/test_a.py": "import sample, six\n\n\ndef test_a():\n    assert '/workspace/' in sample.__file__\n",
        },
        package(
            scripts={"test": "node --test", "docs": "gone"},
            devDependencies={"is-number": "7.0.0", "gone": "file:gone.tgz"},
        )
        | {"a.test.js": "require('is-number'); require('node:test')('a', () => {});"},
    ],
    ids=["python", "node"],
)
async def test_a_detected_project_installs_and_passes(make_repo, make_environment, files):
    environment = await make_environment(make_repo(files), setup_timeout=200)

    async with environment.fresh(environment.base) as sandbox:
        run = await run_check(sandbox, environment.recipe.checks[0].command, timeout=60)
        status = await sandbox.run("git status --porcelain", timeout=60)

    assert environment.setup.problem is None
    assert (run.result.ok, run.counts.passed, status.head) == (True, 1, b"")
