from hypothesis import given
from hypothesis import strategies as st

from overnight.text import clip, from_document, from_output, headline, printable

anything = st.text(st.characters(exclude_categories=()) | st.sampled_from("\0\x1b\x9b\n\r [\ud800"))


@given(st.binary())
def test_any_bytes_become_storable_text(data):
    for text in (from_output(data), from_document(data)):
        assert b"\0" not in text.encode()


@given(anything)
def test_printable_text_has_no_control_characters(text):
    assert all(
        char in "\n\t" or 32 <= ord(char) < 127 or ord(char) >= 160 for char in printable(text).encode().decode()
    )


@given(anything, st.integers(2, 50))
def test_a_headline_is_one_line_within_its_limit(text, limit):
    line = headline(text, limit)

    assert len(line) <= limit
    assert len(line.splitlines()) <= 1


def test_clipping_keeps_both_ends_and_says_how_much_is_missing():
    assert clip("ab" + "-" * 1500 + "yz", 4) == "ab\n[… 1,500 characters left out …]\nyz"
