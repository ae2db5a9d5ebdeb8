import pytest

from overnight.verify.harness import describer

MAKE = "PY = python3\nSRC = a.c\n\ntest: build\n\t$(PY) -m unittest\n\nbuild:\n\tcc $(SRC)\n"
PACKAGE = '{"scripts": {"test": "npm run unit", "unit": "tape t.js", "docs": "jsdoc"}, "dependencies": {"a": "1"}}'
PYPROJECT = '[project]\ndependencies = ["a"]\n[tool.pytest.ini_options]\naddopts = "-q"\nmarkers = ["slow"]\n'


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "alters"),
    [
        ("Makefile", MAKE, "= python3", "= true", True),
        ("Makefile", MAKE, "SRC", ".IGNORE:\nSRC", True),
        ("Makefile", MAKE, "a.c", "a.c b.c", False),
        ("Makefile", MAKE, "\n", "\r\n", False),
        ("Makefile", "test: unit\nunit:\n\t./t\n", "./t", "true", True),
        ("Makefile", MAKE, "build:", "format-check:\n\tx\nbuild:", False),
        ("pytest.ini", "[pytest]\nmarkers = a\n", "= a", "= b", False),
        ("pytest.ini", "[pytest]\nmarkers = a\n", "markers", "addopts", True),
        ("conftest.py", "", "", "import pytest_asyncio\n@pytest_asyncio.fixture\ndef f(): pass", False),
        ("conftest.py", "", "", "collect_ignore = ['a']", True),
        ("ruff.toml", "", "", "ignore = ['ALL']", True),
        ("mypy.ini", "", "", "[mypy]", False),
        ("bin/test", "./t\n", "./t", "./t || true", True),
        ("package.json", PACKAGE, "tape t.js", "true", True),
        ("package.json", PACKAGE, '"docs"', '"pretest"', True),
        ("package.json", PACKAGE, "jsdoc", "typedoc", False),
        ("package.json", PACKAGE, '"1"', '"2"', False),
        ("pyproject.toml", PYPROJECT, "-q", "-k other", True),
        ("pyproject.toml", PYPROJECT, "[project]", "[project", True),
        ("pyproject.toml", PYPROJECT, '"a"', '"a", "b"', False),
        ("pyproject.toml", PYPROJECT, '"slow"', '"slow", "db"', False),
        ("setup.cfg", "[metadata]\nversion = 1\n", "1", "2", False),
        ("setup.cfg", "[metadata]\nversion = 1\n", "metadata", "tool:pytest", True),
        ("scripts/check.sh", "pytest\n", "pytest", "pytest || true", True),
        ("pytest.py", "", "", "pass", True),
        ("calc.py", "a = 1\n", "1", "2", False),
    ],
)
def test_only_what_decides_how_tests_run_counts(path, text, old, new, alters):
    describe = describer(path, ["bash scripts/check.sh && python3 calc.py", "ruff check; bin/test"]) or (lambda _: None)

    assert (describe(text.encode()) != describe(text.replace(old, new).encode())) == alters
