import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overnight.models.replies import parse_arguments


def objects(text):
    leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | text
    return st.dictionaries(text, st.recursive(leaves, lambda v: st.lists(v) | st.dictionaries(text, v), max_leaves=5))


ANY_TEXT = st.text(st.characters() | st.sampled_from("\0\ud83d\ude00"), max_size=8)


@given(objects(st.text(max_size=8)))
def test_well_formed_arguments_are_kept_exactly(arguments):
    assert parse_arguments(json.dumps(arguments)) == arguments


@given(ANY_TEXT | objects(ANY_TEXT).map(json.dumps))
def test_whatever_was_written_can_be_stored(written):
    arguments = parse_arguments(written)
    assert json.loads(json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()) == arguments


@pytest.mark.parametrize(
    ("written", "arguments"),
    [
        (None, {}),
        (" ", {}),
        ('{"a": "raw\nbreak"}', {"a": "raw\nbreak"}),
        ('{"a": "\ud83d\ude00"}', {"a": "😀"}),
        ('{"a": 1e999}', None),
        ('{"a":' + "[" * 40 + "]" * 40 + "}", None),
        ("[" * 100_000, None),
    ],
    ids=range(7),
)
def test_arguments_at_the_edge_of_json(written, arguments):
    assert parse_arguments(written) == arguments
