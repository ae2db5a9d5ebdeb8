"""The short form of the fuzzer, and input of each kind that has broken a parser."""

import random

import pytest
from pathspec import GitIgnoreSpec

from overnight import globs
from overnight.errors import InputError
from tests.limits import fuzz
from tests.limits.parsers import FILES, PARSERS, sample

STARS = "*a" * 30 + "*b"
HARD = {
    "overnight.toml": [
        *("a." * 30_000 + "a = 1", "a = " + "9" * 5000, "[env]\nA = 0x" + "f" * 5000),
        f'"{" " * 100_000}!" = 1',
    ],
    "package.json": ['{"scripts": {"test": "' + "echo a && " * 40 + 'jest"}}'],
    "others' words": ["<" + " " * 65_000 + "a"],
    "settings.toml": ["a = " + "[" * 5000, f'github_app_private_key = "{"-----BEGIN PRIVATE KEY-----" * 30_000}"'],
    "pyproject.toml": ["a = {" + '"a".' * 100_000 + "a = 1}"],
    "CODEOWNERS": [f"{STARS} @ada", "**/a/" * 20 + "c @ada"],
    "gitattributes": ["\n" * 100_000, f"{STARS} linguist-generated"],
    "overnightignore": ["*" * 60 + "x", "**/a/" * 20 + "c"],
    "cases.jsonl": ['{"repo": "~nobody-here/a", "base": "a", "head": "b", "bugs": []}'],
    "markdown": ["*a " * 1000 + "b" + " a*" * 1000, "https://" + "-" * 40_000],
    "test settings": ["a = " + "-" * 10_000 + "1", "\n" * 100_000, "<excludes>" * 30_000],
    "tox.ini": ["[testenv]\na" + " " * 100_000 + "b"],
    "Makefile": ["test: " + "a." * 50_000],
    "model's findings": ["\n" * 100_000],
    "vulture": [f"a.py:{'3' * 5000}: unreachable code (100% confidence)"],
    "blame": [f"path a\nabc 3 4\nauthor-time {'9' * 400}\n\tTODO", "path a\nabc 3 4\n" * 20_000],
}


@pytest.mark.parametrize("name", PARSERS)
def test_mutated_input_is_read_or_refused(name):
    for seed in PARSERS[name].seeds:
        PARSERS[name].read(seed)
    assert fuzz.faults(name, cases=25, seed=0) == {}


@pytest.mark.parametrize("name", HARD)
def test_hard_input_is_read_or_refused(name):
    assert [fuzz.fault(PARSERS[name], each.encode()) for each in HARD[name]] == [None] * len(HARD[name])


def test_patterns_with_many_stars_match_as_the_librarys_own_do():
    dice, matched = random.Random(0), 0
    for _ in range(200):
        pieces = ("*", "*", "**", "/", "/", "a", "b", "?", "[ab]", "-", " a")
        lines = [dice.choice(("", "", "!")) + "".join(dice.choices(pieces, k=6)) for _ in range(3)]
        paths = ["/".join(dice.choices(("a", "b", "ab", "a-b", "b a"), k=dice.randint(1, 4))) for _ in range(20)]
        for line in lines:
            expected = list(GitIgnoreSpec.from_lines(["a", line]).match_files(paths))
            assert list(globs.matcher(["a", line]).match_files(paths)) == expected, line
            matched += len(expected)
    assert 0 < matched < 200 * 3 * 20


def test_an_escaped_emoji_in_an_mcp_file_is_one_character():
    _, (files, _) = FILES["mcp.json"](sample("mcp.json").replace(b'"fast"', rb'"\ud83d\ude00"'))
    assert files["env"] == {"MODE": "😀"}


@pytest.mark.parametrize("name", ["tasks.jsonl", "cases.jsonl", "issues.jsonl"])
def test_records_may_have_comments_and_a_fence(name):
    assert FILES[name](b"```json\n# Ours\n" + sample(name) + b"// The end\n```\n") == FILES[name](sample(name))


@pytest.mark.parametrize("name", ["overnight.toml", "settings.toml"])
def test_a_no_break_space_in_toml_is_named(name):
    with pytest.raises(InputError, match=r"line 1, column 6\), where a no-break"):
        FILES[name](sample(name).replace(b" ", "\u00a0".encode(), 1))
