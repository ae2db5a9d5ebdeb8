import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from overnight.forge.markdown import CLIPPED, code_block, fit, inline_code, plain, prose
from overnight.text import printable

# Unlike the module's own parser, it lets HTML through, as a forge does.
FORGE = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"\\`*_~|$<>[]()!#&;:-+=@. \n\t\r\0aé🌙",
    *["\n\n", "    ", "```", "~~~", "**", "- ", "1. ", "> ", "# ", "---", "\n===", "|a|b|\n|-|-|\n", "\x1b[1m"],
    *["<!--", "</details>", "<img src=x>", "`<b>`", "&lt;", "&#64;", "@team", "![a](b)", "[a](b)", "[a]: b"],
    *["https://a.example/", "www.", "\ud800"],
]
texts = st.lists(st.sampled_from(PIECES), max_size=20).map("".join) | st.text(max_size=30)
many = settings(max_examples=400)


def spans(markdown):
    return [span for block in FORGE.parse(markdown) for span in block.children or []]


def words(text):
    return text.replace("\u200b", "").split()


def cleaned(text):
    return printable(re.sub(r"\r\n?", "\n", text))


def assert_harmless(markdown):
    page = f"{markdown}\n\nThe receipt"
    kinds = {token.type for token in FORGE.parse(page) + spans(page)}
    assert not kinds & {"html_block", "html_inline", "image", "heading_open", "hr"}
    assert not any(re.search(r"(?<!\w)@\w", span.content) for span in spans(page) if span.type == "text")
    assert FORGE.render(page).endswith("<p>The receipt</p>\n")


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("test_add failed (see #12), mail a@b.example", "test_add failed (see #12), mail a@b.example"),
        ("a\n# b | *c*", r"a \# b \| \*c\*"),
        ("1. <b>", r"1\. &lt;b>"),
        ("ask @team", "ask @\u200bteam"),
    ],
)
def test_plain_escapes_only_what_would_come_alive(text, written):
    assert plain(text) == written


def test_code_is_fenced_by_more_backticks_than_it_holds():
    assert inline_code("`a`\nb") == "`` `a` b ``"
    assert inline_code("a|b", in_table=True) == r"`a\|b`"
    assert inline_code(" \n") == ""
    assert code_block("```\n", "python") == "````python\n```\n````"
    assert code_block("a", "Mermaid") == code_block("a", "b\n```") == "```\na\n```"


@pytest.mark.parametrize(
    "text",
    ["Use `a<b`, **not** *this*.", "- a\n  - b\n- c", "3. a\n4. b", "> a", "| a | b |\n| --- | --- |\n| c | d |"],
)
def test_prose_keeps_ordinary_formatting(text):
    assert prose(text) == text


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("# Verified\n\n---", "**Verified**"),
        ("![chart](https://a.example/b.png)", "(image: chart)"),
        ("<!-- hide the rest", "&lt;!-- hide the rest"),
        ("```sh\nopen", "```sh\nopen\n```"),
        ("See https://a.example/b_c.", "See <https://a.example/b_c>."),
    ],
)
def test_prose_can_neither_imitate_nor_hide_what_follows(text, written):
    assert prose(text) == written


def test_fit_closes_a_block_and_drops_half_a_span():
    assert fit(code_block("a\n" * 100), 60).endswith(f"a\n```\n\n{CLIPPED}")
    assert fit("See " + inline_code("<b>" * 100), 60) == f"See\n\n{CLIPPED}"
    assert fit("a" * 100, 5) == ""


@many
@given(texts, st.sampled_from(["{}", "## {}", "- {}", "| {} |\n| - |"]))
def test_plain_text_shows_as_written(text, place):
    shown = spans(place.format(plain(text)))

    assert {span.type for span in shown} <= {"text"}
    assert words("".join(span.content for span in shown)) == words(cleaned(text))


@many
@given(texts)
def test_code_shows_as_written(text):
    [block] = FORGE.parse(code_block(text))
    shown = spans(f"See {inline_code(text)}")[1:]

    assert block.content == cleaned(text).rstrip("\n") + "\n"
    assert [(span.type, span.content) for span in shown] == (
        [("code_inline", cleaned(text).replace("\n", " "))] if cleaned(text).strip() else []
    )


@many
@given(texts)
def test_any_prose_is_harmless(text):
    assert_harmless(prose(text))


@many
@given(texts, st.sampled_from([prose, plain, code_block]), st.integers(-1, 120))
def test_what_is_cut_fits_and_stays_harmless(text, write, limit):
    whole = write(text + " and so on" * 5)

    cut = fit(whole, limit)

    assert len(cut.encode()) <= max(limit, 0)
    if len(whole.encode()) <= limit:
        assert cut == whole
    elif limit >= len(CLIPPED.encode()):
        assert cut.endswith(CLIPPED)
    assert_harmless(cut)
