from hypothesis import given
from hypothesis import strategies as st

from overnight.agent.tools.output import render, within
from overnight.sandbox.types import CommandResult


def result(data, keep):
    head, tail = data[:keep], data[keep:][-keep:]
    return CommandResult("exited", 0, head, tail, len(data) - len(head) - len(tail), "/log", 0)


@given(st.binary(), st.integers(1, 200), st.integers(1, 5_000), st.integers(300, 2_000))
def test_any_output_is_storable_and_fits(data, times, keep, limit):
    text = render(result(data * times, keep), limit)
    assert len(text) <= limit
    assert b"\0" not in text.encode()


@given(st.text("aé日😀\n", min_size=1), st.integers(16, 500), st.sampled_from(["utf-8", "utf-16"]))
def test_no_character_is_broken_at_a_cut(text, keep, encoding):
    rendered = render(result(("start" + text * 50).encode(encoding), keep), 600)
    assert {character for character in rendered if not character.isascii()} <= set("é日😀…")


@given(st.text(), st.integers(1, 200))
def test_the_last_resort_always_fits(text, limit):
    assert len(within(text * 20, limit)) <= limit
