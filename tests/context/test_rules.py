import pytest
from hypothesis import given
from hypothesis import strategies as st

from overnight.context.rules import MOST_FILES, load_rules

RULE = ".cursor/rules/style.mdc"


def rules(files, **options):
    data = {path: content.encode() if isinstance(content, str) else content for path, content in files.items()}
    return load_rules(data, data.get, **options)


def test_no_rules_give_no_text():
    assert rules({"README.md": "Hello", "AGENTS.md": " \n", "CLAUDE.md": None, "node_modules/a/AGENTS.md": "x"}) == ""


def test_every_kind_of_rule_has_its_place():
    files = {
        "web/AGENTS.md": "Use pnpm.",
        ".cursor/rules/db/schema.mdc": "---\ndescription: Writing migrations\nglobs:\nalwaysApply: false\n---\nLong.",
        RULE: "---\nglobs: *.py\n---\nUse types.",
        ".cursorrules": "Be brief.",
        "AGENTS.md": "Run the tests.",
    }
    assert rules(files).split("\n\n") == [
        '<rules file="AGENTS.md">\nRun the tests.\n</rules>',
        '<rules file=".cursorrules">\nBe brief.\n</rules>',
        '<rules file=".cursor/rules/style.mdc" applies-to="*.py">\nUse types.\n</rules>',
        '<rules file="web/AGENTS.md" applies-to="web/**">\nUse pnpm.\n</rules>',
        "More rules are in these files. Read each before work that it bears on:\n"
        "- .cursor/rules/db/schema.mdc: Writing migrations",
    ]


@pytest.mark.parametrize("path", ["agents.md", "Claude.MD", ".claude/CLAUDE.md", ".cursor/rules/a/b.md"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_root_files_are_read_however_they_are_named_and_saved(path, encoding):
    assert rules({path: "Café\r\nrule\r\n".encode(encoding)}) == f'<rules file="{path}">\nCafé\nrule\n</rules>'


def test_identical_text_is_given_once_for_the_same_files():
    text = rules({"AGENTS.md": "One.\n", "CLAUDE.md": "One.\r\n", "a/AGENTS.md": "Two.", "b/AGENTS.md": "Two."})
    assert (text.count("One."), text.count("Two.")) == (1, 2)


@pytest.mark.parametrize(
    "head",
    [
        "---\nalwaysApply: true\n---",
        "\ufeff---\r\ndescription: Note: a colon\r\nglobs: *.py\r\nalwaysApply: True\r\n---\r",
        '\n--- \nalways_apply: "true"\n--- ',
        "---\n  alwaysApply : yes  # everywhere\n---",
    ],
)
def test_always_apply_is_understood_as_people_write_it(head):
    assert rules({RULE: f"{head}\nBody."}) == f'<rules file="{RULE}">\nBody.\n</rules>'


@pytest.mark.parametrize(
    "globs",
    [
        "*.py,src/**/*.{ts,tsx}",
        '"*.py, src/**/*.{ts,tsx}"',
        "['*.py', \"src/**/*.{ts,tsx}\"]  # both",
        "\n  - *.py\n  - 'src/**/*.{ts,tsx}'",
        '[\n  "*.py",\n  "src/**/*.{ts,tsx}",\n]',
    ],
)
def test_globs_are_understood_as_people_write_them(globs):
    text = rules({RULE: f"---\nglobs: {globs}\nalwaysApply: false\n---\nBody."})
    assert text == f'<rules file="{RULE}" applies-to="*.py, src/**/*.{{ts,tsx}}">\nBody.\n</rules>'


def test_a_description_may_span_lines():
    text = rules({RULE: "---\ndescription: >\n  For releases.\n  Note: rare.\nglobs: []\n---\nBody."})
    assert text.endswith(f"- {RULE}: For releases. Note: rare.")


def test_cursor_rules_in_a_folder_apply_to_that_folder():
    assert 'applies-to="*.ts within web/**"' in rules({f"web/{RULE}": "---\nglobs: *.ts\n---\nBody."})


@pytest.mark.parametrize("text", ["---\nNever: push.\n---\nBody.", "---\nalwaysApply: true\nBody."])
def test_text_that_only_looks_like_front_matter_is_kept(text):
    assert text in rules({RULE: text})


def test_imports_are_followed_once_and_only_inside_the_repository():
    files = {
        "CLAUDE.md": "@AGENTS.md, @docs/a.md. Not `@code.md`, me@mail.md, @../up.md, @logo.png\n```\n@code.md\n```",
        "AGENTS.md": "Shared.",
        "docs/a.md": "Imported. @./b\\ c.md",
        "docs/b c.md": "Deeper. @a.md @../CLAUDE.md",
        "code.md": "Unwanted.",
        "mail.md": "Unwanted too.",
        "logo.png": b"Unwanted\0",
    }
    text = rules(files)
    assert [text.count(word) for word in ("Shared.", "Imported.", "Deeper.", "Unwanted")] == [1, 1, 1, 0]


def test_an_import_that_is_too_deep_is_listed():
    text = rules({"CLAUDE.md": "@1.md"} | {f"{n}.md": f"Level {n} @{n + 1}.md" for n in range(1, 9)})
    assert "Level 5" in text
    assert text.endswith("- 6.md")


def test_a_long_file_is_clipped_and_crowds_out_nothing_that_always_applies():
    files = {"AGENTS.md": "A long rule.\n" * 9_000, ".cursorrules": "Short.", "a/AGENTS.md": "# API\n" + "x" * 900}
    text = rules(files, limit=4_000)
    assert "A long rule.\n[Clipped here. Read AGENTS.md for the rest before you start.]" in text
    assert "\nShort.\n" in text
    assert text.endswith("- a/AGENTS.md (applies to a/**): API")


def test_reading_is_bounded_and_the_rest_is_counted():
    asked = []

    def read(path):
        asked.append(path)
        return b"Rule."

    text = load_rules(["AGENTS.md", *(f"p{n}/AGENTS.md" for n in range(5_000))], read)
    assert len(asked) == MOST_FILES
    assert asked[0] == "AGENTS.md"
    assert "more rule files not listed" in text


@given(
    st.dictionaries(
        st.sampled_from(["AGENTS.md", "CLAUDE.md", ".cursorrules", RULE, "a/AGENTS.md", "a/b/CLAUDE.md"]),
        st.builds(lambda data, times: data * times, st.binary(), st.integers(1, 500)),
    ),
    st.integers(1_000, 5_000),
)
def test_any_files_give_storable_whole_sections_within_the_limit(files, limit):
    text = rules(files, limit=limit)
    assert len(text) <= limit
    assert b"\0" not in text.encode()
    assert text.count("<rules file=") == text.count("</rules>")
