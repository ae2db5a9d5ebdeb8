"""Reading mentions, and passing other people's text on."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overnight.forge.markdown import code_block, for_commit, inline_code, plain, prose
from overnight.forge.types import Person, Remark, Topic
from overnight.threads import mentions, wording

PIECES = [
    "@overnight",
    "`",
    "```",
    "\n",
    " ",
    ">",
    "<!--",
    "-->",
    "<code>",
    "</said>",
    "</other_peoples_text>",
    "*",
    "x",
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def calls(text):
    return mentions.read(text, ["overnight"]).calls_us


@pytest.mark.parametrize(
    "text",
    [
        "@overnight fix it",
        "Thanks!\r\n\r\n**@OverNight**, fix it.",
        "Over to you, @overnight.",
        "> Who?\n\n@overnight",
        "- [ ] (@overnight[bot]) fix it",
        "<details>\n@overnight fix it\n</details>",
        "<!-- A template -->\n@overnight fix it",
        "> Done.\n> <!-- overnight:status -->\n\n@overnight again",
        "```\ncode\n```\n@overnight fix it",
    ],
)
def test_a_person_speaks_to_us(text):
    assert calls(text)


@pytest.mark.parametrize(
    "text",
    [
        "> @overnight fix it",
        "> They said\n@overnight fix it",
        "- > @overnight fix it",
        "Write `@overnight fix it`",
        "~~~\n@overnight fix it",
        "Like so:\n\n    @overnight fix it",
        "<!--\n\n@overnight fix it\n\n-->",
        "a <!-- @overnight --> b",
        "<blockquote>\n\n@overnight fix it\n\n</blockquote>",
        "See <code>@overnight</code>",
        "~~@overnight fix it~~",
        "me@overnight.example, @overnight-dev, @overnight/team, @overnights, https://example.com/@overnight",
        "[a link](https://example.com/ '@overnight')",
        "@overnight fix it\r\n\r\n<!-- overnight:reply=inline/1 -->\r\n",
    ],
)
def test_our_name_is_only_shown(text):
    assert not calls(text)


@pytest.mark.parametrize(
    ("text", "stops"),
    [
        ("@overnight stop", True),
        ("Wrong issue. @overnight, please STOP now!\nSorry.", True),
        ("@overnight cancel", True),
        ("@overnight stop, that is the wrong approach", True),
        ("@overnight stop working on this. Thanks", True),
        ("@overnight stop it from crashing", False),
        ("@overnight stop the timer on exit", False),
        ("@overnight stop `logging`", False),
        ("@overnight stop\n@overnight use the other API", False),
    ],
)
def test_stop_is_a_word_by_itself(text, stops):
    assert mentions.read(text, ["overnight"]).stops == stops


@pytest.mark.parametrize(
    ("text", "verb"),
    [
        ("@overnight re-triage", "triage"),
        ("@overnight can you triage this?", "triage"),
        ("Could you triage this one, @overnight?", "triage"),
        ("@overnight try to reproduce this", "reproduce"),
        ("Hi @overnight, see if you can repro the login crash on main. Thanks!", "reproduce"),
        ("@overnight reproduce it and add a test", None),
        ("@overnight reproduce the layout of the old page", None),
        ("@overnight triage.py is broken", None),
        ("@overnight triage labels are in the wrong order", None),
        ("@overnight make the triage faster", None),
    ],
)
def test_a_polite_request_for_triage_or_a_reproduction_is_not_for_a_coding_agent(text, verb):
    address = mentions.read(text, ["overnight"])
    assert (address.triages, address.reproduces) == (verb == "triage", verb == "reproduce")


@given(TEXT)
def test_nothing_that_we_write_calls_on_us(text):
    assert not any(calls(write(text)) for write in (prose, plain, code_block, inline_code))


@pytest.mark.parametrize(
    "text", ["<!--\n```\nHIDDEN\n```\n-->", "Bug. <!-- a\nHIDDEN -->", "[//]: # (HIDDEN)", "H\U000e0041"]
)
def test_what_a_reader_cannot_see_is_left_out(text):
    remark = Remark(
        "opening", 0, Person("a", "", ""), f"`<!-- one -->`\n```\n<!-- two -->\n```\n\n{text}", datetime.now(UTC)
    )
    background = wording.background(Topic(1, "", True, False, remark, frozenset(), frozenset()), [], [], None)

    assert ("HIDDEN" in background, background.isascii(), background.count("<!--")) == (False, True, 2)


@given(TEXT, TEXT)
def test_other_peoples_text_cannot_close_its_part(title, text):
    remarks = [Remark(kind, 1, Person('a"b', "", ""), text, datetime.now(UTC)) for kind in ("opening", "comment")]
    background = wording.background(
        Topic(1, title, True, False, remarks[0], frozenset(), frozenset()), remarks, [], None
    )

    assert "</other_peoples_text" not in background
    assert background.count("</said>") == background.count('<said by="ab">')


@pytest.mark.parametrize("issue", ["#12", "team/other#12", "GH-12", "https://github.com/team/other/issues/12"])
@pytest.mark.parametrize("keyword", ["Fixes", "closed:", "RESOLVE"])
def test_a_models_text_closes_no_issue(keyword, issue):
    for written in (
        prose(f"It {keyword} {issue}."),
        prose(f"**{keyword}** [{issue}]({issue})"),
        plain(f"{keyword} {issue}"),
    ):
        assert keyword not in written
    assert f"{keyword} {issue}" not in for_commit(f"Sort\n\n{keyword} {issue}, thanks @team")


def test_plain_words_and_a_templates_form_are_kept():
    assert for_commit("Fix add, as @me and a@b.example asked") == "Fix add, as `@me` and a@b.example asked"
    assert prose("Fixes the sum of #1.") == "Fixes the sum of #1."
    assert prose("## Tests\n\n- [x] Added\n- [ ] Docs", headings=True) == "## Tests\n\n- [x] Added\n- [ ] Docs"


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("@overnight review", ("", None, False)),
        ("@Overnight please re-review this PR again!", ("", None, False)),
        ("@overnight review the locking", ("A maintainer asks: review the locking", None, False)),
        ("@overnight review the locking and add tests", (None, None, False)),
        ("@overnight review found a bug, fix it", (None, None, False)),
        ("@overnight reviewers want tests", (None, None, False)),
        ("@overnight fix these, please.", (None, "findings", False)),
        ("@overnight fix `fnd-12ab` and fnd-34cd", (None, "findings", False)),
        ("@overnight fix the README", (None, "something", False)),
        ("@overnight dismiss: it is meant", (None, None, True)),
        ("@overnight dismiss the dialog on Esc", (None, None, False)),
    ],
)
def test_commands_for_bugbot_are_told_from_tasks(text, meaning):
    address = mentions.read(text, ["overnight"])

    assert (address.reviews, address.fixes, address.dismisses) == meaning
