import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overnight.index import chunks
from overnight.index.outline import MAX_LINES, outline
from overnight.index.terms import parts_of


def cut(text, grammar=None):
    found = chunks.cut(text.encode().split(b"\n"), outline(grammar, text.encode()) if grammar else None)
    return [(chunk.start + 1, chunk.end, [each[1] for each in chunk.definitions]) for chunk in found]


def function(name, lines, indent=""):
    return f"{indent}def {name}():\n" + f"{indent}    step()\n" * (lines - 1)


def test_functions_stay_whole_with_their_comments_and_a_long_class_is_cut_between_methods():
    methods = "".join(function(name, 35, "    ") for name in ("one", "two"))
    text = function("short", 8) + "# Why.\n@cached\n" + function("long", 55) + f"class Big:\n{methods}" + "LAST = 1\n"

    assert cut(text, "python") == [
        (1, 8, ["short"]),
        (9, 65, ["long"]),
        (66, 101, ["Big", "one"]),
        (102, 136, ["two"]),
        (137, 137, ["LAST"]),
    ]


def test_other_text_is_cut_at_headings_before_paragraphs():
    section = "\n".join(["words\n" * 12] * 3)

    assert cut(f"# One\n\n{section}\n# Two\n\n{section}") == [(1, 40, []), (42, 81, [])]


@pytest.mark.parametrize(
    ("grammar", "text", "defined"),
    [
        ("python", "class A:\n    x = 1\n    async def b(self):\n        y = 2\n", "A A.x A.b"),
        (
            "javascript",
            "export const a = () => 1\nfunction b() {}\napp.c = function () {}\nclass D { e() {} }",
            "a b c D D.e",
        ),
        (
            "typescript",
            "export interface A { b(): void }\ntype C = 1\nexport abstract class D {}\nenum E {}",
            "A A.b C D E",
        ),
        ("go", "package p\ntype A struct{}\nfunc (a *A) B() {}\nfunc C() {}\nconst D = 1", "A B C D"),
        ("rust", "struct A;\nimpl<T> B<T> { fn c() {} }\ntrait D {}\nconst E: u8 = 1;", "A B B.c D E"),
        ("java", "class A { int b; A() {} void c() {} interface D {} }", "A A.b A.A A.c A.D"),
        ("c", "#define A 1\nstruct b { int x; };\nstatic struct b *c(void) { return 0; }", "A b c"),
        ("cpp", "namespace a { class B { void c() {} }; void B::d() {} }", "a a.B B.c a.d"),
        ("csharp", "namespace A { class B { void C() {} } }", "A A.B B.C"),
        ("ruby", "module A\n  class B\n    def c?; end\n    def self.d; end\n  end\nend", "A A.B B.c B.d"),
        ("php", "<?php class A { function b() {} } function c() {}", "A A.b c"),
        ("kotlin", "class A {\n fun b() {}\n}\nfun c() {}", "A A.b c"),
    ],
)
def test_definitions_are_found_without_rules_for_each_language(grammar, text, defined):
    _, found = outline(grammar, text.encode())

    assert [f"{holder}.{name}".lstrip(".") for _, name, holder, _ in found] == defined.split()


PIECES = [
    "def f():",
    "class C:",
    "    x = (",
    "        1,",
    "    )",
    "",
    "  ",
    "# é",
    '"""',
    "# Title",
    "\tif x:",
    "\r",
]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([1, 1, 2, 30, 70])), max_size=20), st.booleans())
def test_every_line_with_text_is_in_exactly_one_chunk_of_bounded_length(runs, is_parsed):
    lines = [line for line, times in runs for _ in range(times)]
    found = cut("\n".join(lines), "python" if is_parsed else None)
    covered = [number for start, end, _ in found for number in range(start, end + 1)]

    assert covered == sorted(set(covered))
    assert {number for number, line in enumerate(lines, 1) if line.strip()} <= set(covered)
    assert all(end - start < MAX_LINES + 5 for start, end, _ in found)


def test_a_parser_that_dies_costs_one_file_its_outline():
    parser, text = chunks.Parser(), b"def f(): pass"
    before = set(psutil.Process().children())
    first = parser.outline("python", text)
    (child,) = set(psutil.Process().children()) - before
    child.kill()

    assert [parser.outline("python", text), parser.outline("python", text)] == [None, first]
    assert first[1] == [[0, "f", "", False]]
    parser.close()
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("word", "parts"),
    [
        ("parseHTTPHeader2", "parse http header 2"),
        ("__max_URLs", "max urls"),
        ("Größe_prüfen", "grösse prüfen"),
        ("用户登录。getUser", "用户 户登 登录 get user"),
    ],
)
def test_words_are_split_in_any_script(word, parts):
    assert parts_of(word) == parts.split()
