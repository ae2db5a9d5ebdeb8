import tomllib
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from overnight.agent.editing.decoding import decode
from overnight.agent.editing.lines import shown_lines
from overnight.agent.editing.replacing import EditError, edit, overwrite

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text(encoding="utf-8"))
PIECES = ["a", "b", "ab", " ", "  ", "\t", "\n", "\n", "\r\n", "\r", "\u2019", "'", "1\t", "\f", "\0", "\ufffd"]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def apply(case):
    document = decode(case["file"].encode(case.get("encoding", "utf-8")))
    return edit(document, case["old"], case["new"], every=case.get("every", False))


def edited(data, old, new, **options):
    return edit(decode(data), old, new, **options).document.encode()


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "want" in case])
def test_an_edit_gives_exactly_these_bytes(name):
    case = CASES[name]
    result = apply(case)
    assert result.document.encode() == case["want"].encode(case.get("encoding", "utf-8"))
    assert case["ignored"] in result.ignored if "ignored" in case else result.ignored == ""


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "error" in case])
def test_an_edit_is_refused_with_the_reason(name):
    with pytest.raises(EditError) as refusal:
        apply(CASES[name])
    assert CASES[name]["error"] in refusal.value.message


def test_undecodable_bytes_survive_on_a_changed_line():
    data = "é ü = '".encode() + b"\xff-\xfe'\n"
    assert edited(data, "ü = '\ufffd-\ufffd'", "x = ('\ufffd+\ufffd')") == "é x = ('".encode() + b"\xff+\xfe')\n"


def test_an_undecodable_byte_can_be_replaced():
    assert edited("é caf".encode() + b"\xe9\n", "caf\ufffd", "café") == "é café\n".encode()


def test_keeping_only_some_undecodable_bytes_is_refused():
    with pytest.raises(EditError, match="all or none"):
        edited("é ü ".encode() + b"\xff-\xfe\n", "\ufffd-\ufffd", "\ufffd")


@given(st.binary(max_size=40), st.binary(max_size=40))
def test_bytes_outside_the_match_are_unchanged(before, after):
    data = before + b" <<needle>> " + after
    assume(decode(data).text.count("<<needle>>") == 1)
    assert edited(data, "<<needle>>", "thread") == before + b" thread " + after


@given(st.lists(st.sampled_from([*map(str.encode, PIECES), b"\xff", b"\xe9", b"\x81"])).map(b"".join), st.data())
def test_whatever_read_shows_can_be_quoted(body, data):
    original = b"<start>" + body + b"<end>"
    document = decode(original)
    assume(not document.is_binary and document.encoding != "utf-16-le" and document.encoding != "utf-16-be")
    lines = shown_lines(document.text)
    old = "\n".join(lines[: data.draw(st.integers(1, len(lines)))])
    assume("\r" not in old)
    assert edited(original, old, old.replace("<start>", "<begin>")) == b"<begin>" + body + b"<end>"


@settings(max_examples=500)
@given(texts, texts, texts, st.booleans())
def test_any_edit_is_refused_or_stays_between_the_lines_around_it(body, old, new, every):
    for head, tail in (("", ""), ("X \r\nX", "Y\t\nY")):
        try:
            result = edit(decode(f"{head}{body}{tail}".encode()), old, new, every=every)
        except EditError:
            continue
        text = result.document.text
        assert (text.count("X"), text.count("Y")) == (head.count("X"), tail.count("Y"))
        if old.strip(" \t\r\n\f1"):
            assert text.startswith(head)
            assert text.endswith(tail)


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.sampled_from(["", " ", "\t"]), st.sampled_from(["\n", "\r\n"])), min_size=1
    ),
    st.sampled_from(["\t", "  ", "    "]),
    st.sampled_from(["\t", "  ", "    "]),
    st.data(),
)
def test_a_loose_edit_of_one_line_changes_only_that_line(shape, file_step, model_step, data):
    lines = [f"{file_step * depth}line{n}(){trail}{end}" for n, (depth, trail, end) in enumerate(shape)]
    old = "".join(f"{model_step * depth}line{n}()\n" for n, (depth, _, _) in enumerate(shape))
    n = data.draw(st.integers(0, len(shape) - 1))
    result = edited("".join(lines).encode(), old, old.replace(f"line{n}()", "changed()"))
    lines[n] = f"{file_step * shape[n][0]}changed(){shape[n][2]}"
    assert result.decode() == "".join(lines)


def test_a_large_repetitive_file_is_searched_at_every_stage():
    data = b"\tx = 1\n" * 100_000 + b"\tend()\n"
    old = "  x  = 1\n" * 5_000 + "  end()\n"
    assert edited(data, old, old.replace("end", "stop")) == data.replace(b"end", b"stop")
    with pytest.raises(EditError, match="not found"):
        edited(data, old + "more", "")
    with pytest.raises(EditError, match="more than 10 places"):
        edited(data, "\tx = 1\n" * 5_000, "")
    with pytest.raises(EditError, match="over 10,000 places"):
        edited(data, "x", "y", every=True)


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (b"", "a\r\nb\n", b"a\r\nb\n"),
        (b"\xef\xbb\xbfa\r\n", "b\nc\n", b"\xef\xbb\xbfb\r\nc\r\n"),
        (b"\xef\xbb\xbfa\n", "\ufeffb\n", b"\xef\xbb\xbfb\n"),
        (b"a\r\nb\r\nc\n", "d\n", b"d\r\n"),
        (b"a\r\n", "b\r\nc\n", b"b\r\nc\n"),
        (b"a\r", "b\nc\n", b"b\rc\r"),
        (b"\xff\xfea\0\r\0\n\0", "b\n", b"\xff\xfeb\0\r\0\n\0"),
        (b"caf\xe9\n", "thé\n", b"th\xe9\n"),
        (b"caf\xe9\r\n", "✓\n", "✓\r\n".encode()),
        (b"# coding: latin-1\n\xe9\n", "# coding: utf-8\né\n", "# coding: utf-8\né\n".encode()),
    ],
)
def test_overwriting_keeps_the_conventions_that_the_content_allows(before, content, after):
    assert overwrite(decode(before), content).encode() == after
