"""Text that a simpler pattern would read again from each of its characters. It is long enough for that to hang."""

import random
import re

import pytest

from overnight import documents
from overnight.agent import history
from overnight.agent.editing import vetting
from overnight.context import rules
from overnight.errors import InputError
from overnight.index import paths, query
from overnight.sandbox import hosts
from overnight.sweeps import committed
from overnight.text import enclosed
from overnight.verify import harness
from overnight.verify.runners import go
from overnight.workspace.detection import node
from tests.limits import fuzz
from tests.limits.parsers import FILES, parser

REPEATS = {
    "receivers": (lambda: vetting._DEFINED.findall("func (" * 30_000 + " func (a A) b"), ["b"]),
    "comments": (lambda: len(query._without_comments("<!--" * 250_000 + "-->")), 997_997),
    "keys": (lambda: committed._key("-----BEGIN" * 50_000 + "-----END-----", 0), (479_990, 500_013)),
    "recall": (lambda: history._excerpt("a" * 500_000 + "B", {"a" * 1999 + "b": 1})[0], 1),
    "go events": (lambda: go._JSON.findall('{"Time":' + '"Action":"output"' * 40_000), []),
    "runner's name": (lambda: harness._RUNNER_NAME.search("-ci" * 30_000 + "/a"), None),
    "rule's path": (lambda: rules._recognize(".cursor/rules/" * 30_000), None),
    "node's tests": (lambda: node._TEST_FILE.search("test/" * 60_000), None),
    "path's kind": (lambda: paths.kind_of("_" * 40_000 + ".py"), paths.FileKind.SOURCE),
}


@pytest.mark.parametrize("name", REPEATS)
def test_repeats_are_read_once(name):
    (read, expected), results = REPEATS[name], []
    assert fuzz.fault(parser(lambda _: results.append(read())), b"") is None
    assert results == [expected]


def test_many_long_hosts_are_refused():
    def refuse(_):
        for _ in range(300):
            with pytest.raises(InputError):
                hosts.parse_host(f"https://{'a' * 1980}/ b")

    assert fuzz.fault(parser(refuse), b"") is None


def test_enclosed_spans_are_those_that_one_pattern_finds():
    dice = random.Random(0)
    texts = ["".join(dice.choices(("<!--", "-->", "-", ">", "a", "\n"), k=12)) for _ in range(500)]
    expected = [[found.span() for found in re.finditer("(?s)<!--.{0,5}?-->", text)] for text in texts]
    assert [list(enclosed(text, "<!--", re.compile("-->"), 5)) for text in texts] == expected
    assert any(expected)


def test_recall_shows_the_place_of_a_term_in_any_case():
    _, excerpt = history._excerpt("İß" * 1000 + " ΟΔΟΣ " + "x" * 1000, {"οδος": 1})
    assert excerpt.index("ΟΔΟΣ") == len("…") + history.EXCERPT_CHARACTERS // 3


def test_a_dot_in_a_string_neither_hides_a_long_key_nor_lengthens_one():
    key = ".".join(['"a.b"'] * documents.MAX_KEY_PARTS)
    assert documents.parse_toml(f"{key} = 1").keys() == {"a.b"}
    with pytest.raises(ValueError, match="a key has over"):
        documents.parse_toml(f"a = {{b = '.', c.{key} = ''}}")


def test_a_wrong_key_that_starts_with_a_space_is_given_its_line():
    with pytest.raises(InputError, match="line 2: `setup` is not a known key"):
        FILES["overnight.toml"](b'setup = "a"\n" setup" = "b"\n')
