import pytest

from overnight.agent.editing.syntax import introduced_error

GENERIC = "def first[T](items: list[T]) -> T:\n    return items[0]\n"


@pytest.mark.parametrize(
    ("path", "before", "after", "line"),
    [
        ("a.py", "x = 1\ny = 2\n", "x = 1\ny = (2\n", 2),
        ("a.py", "", "def f():\n    a = 1\n      b = f'{a}'\n", 3),
        ("a.py", "", "x = 1\nreturn x\n", 2),
        ("a.py", "", "x = 1\nprint(f'{x}'\n", 2),
        ("A.PY", "x = 1\r\n", "x = 1\r\nif x\r\n", 2),
        ("a.py", GENERIC, GENERIC + "def g(:\n    pass\n", 3),
        ("a.json", "{}", '{\n"a": 1\n"b": 2\n}', 3),
        ("package.json", "{}", '{\n// why\n"a": 1}', 2),
        ("tsconfig.json", "{}", '{\n/* a\nb */ "a": 1\n"b": 2}', 4),
        ("a.toml", "", "a = 1\nb = \n", 2),
        ("a.toml", "", "a = 1\nb = [\n", 2),
        ("a.js", "f(1);\n", "f(1);\nf(2;\n", 2),
        ("a.ts", "", "let a: number = 1;\nlet b: = 2;\n", 2),
        ("a.go", "package a\n", "package a\n\nfunc f() {\n\tx := := 1\n}\n", 4),
        ("a.c", "int a;\n", "int a;\nint f( {}\n", 2),
        ("a.rs", "", "fn f() {\n    let x = 1\n    let y = 2;\n}\n", 2),
        ("a.js", "f(1;\n\ng();\n", "f(1;\n\ng();\nlet = = 2;\n", 4),
    ],
)
def test_an_introduced_error_is_reported_with_its_line(path, before, after, line):
    assert introduced_error(path, before, after).line == line


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "x = 1\n", "x = '\\d'\n"),
        ("a.py", "x = (\ny = 1\n", "import os\nx = (\ny = 2\n"),
        ("a.py", "", GENERIC),
        ("a.py", "", "type Pair = tuple[int, int]\n"),
        ("a.py", "", 'x = f"{names["a"]}"\n'),
        ("a.py", "", "try:\n    pass\nexcept KeyError, OSError:\n    pass\n"),
        ("a.py", "", "\ufeffx = 1\n"),
        ("tsconfig.app.json", "", '{\n  // why\n  "paths": {"@/*": ["./*/"],},\n}'),
        ("other.json", '{"a": 1} // why', '{"a": 2, /* why */ "b": "//",}'),
        ("a.json", "{", "\n{"),
        ("a.toml", "a = ", "b = 1\na = "),
        ("a.js", "f(1;\ng();\n", "h();\nf(1;\ng(2);\n"),
        ("a.jsx", "", "const a = <b>{c?.d}</b>;"),
        ("chart.yaml", "", "{{- if .Values.a }}\na: 1\n{{- end }}\n"),
        ("a.c", "", "BEGIN_DECLS\nAPI(int) f(void) NOTHROW PURE;\n}\n"),
        ("notes.txt", "", "((("),
    ],
)
def test_valid_code_and_earlier_errors_are_not_blamed(path, before, after):
    assert introduced_error(path, before, after) is None


@pytest.mark.parametrize(
    ("path", "text"),
    [("a.py", "x = " + "-" * 200_000 + "1"), ("a.json", "[" * 200_000 + "]" * 200_000)],
    ids=["python", "json"],
)
def test_nesting_that_defeats_the_parser_gives_no_answer(path, text):
    assert introduced_error(path, "", text) is None


def test_a_check_that_takes_too_long_gives_no_answer():
    assert introduced_error("a.py", "", "x = (", timeout=0) is None
