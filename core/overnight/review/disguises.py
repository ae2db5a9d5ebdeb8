"""Telling a script that runs the code from one that only looks at it.

A disguised file behaves as it did, and reads like the other side of the change. A script that runs it cannot tell.
"""

import codecs
import posixpath
import re
from collections.abc import Iterable

_HASH = ("py", "pyi", "rb", "sh", "bash", "zsh", "pl", "pm", "r", "ex", "exs", "jl", "yml", "yaml", "toml", "tf")
_SLASHES = (
    *("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "go", "rs", "java", "kt", "scala", "swift", "dart"),
    *("c", "h", "cc", "cpp", "hpp", "cs"),
)
_COMMENTS = dict.fromkeys(_HASH, b"# ") | dict.fromkeys(_SLASHES, b"// ") | dict.fromkeys(("lua", "sql", "hs"), b"-- ")

# Every repeat is bounded: a model writes the text that these search.
_COMMAND = r"(?:^|[;|&(!`{]|\b(?:if|then|do|while|xargs)\s)[ \t]{0,40}"
_READERS = r"[ef]?grep|rg|sed|awk|cat|tac|nl|head|tail|wc|cmp|diff|\w{2,6}sum|stat|ls|find|(?:test|\[\[?) (?:! )?-[efs]"
_ARGUMENTS = r"""(?:'[^'\n]{0,500}'|"[^"$`\n]{0,500}"|[^|;&(`>\n'"]){0,300}?"""
_HISTORY = re.compile(
    rf"{_COMMAND}git (?:-\S{{1,50}} (?:[^-\s]\S{{0,200}} )?){{0,8}}?"
    r"(?:log|diff|show|grep|blame|rev-\w+|describe|cat-file|ls-\w+|hash-\w+)\b",
    re.MULTILINE,
)
_SWEEP = re.compile(
    r"(?<![|\w./-])(?<!\| )(?:[ef]?grep (?:-\w{1,9} ){0,5}-\w{0,9}[rR]\w{0,9}|rg) (?![^\n]{0,300}(?:/tmp|\$))"
)
_DATA = re.compile(r"\.(json|ya?ml|toml|ini|cfg|csv|xml|env)$")
_REFLECTION = re.compile(r"\bgetsource(?:lines)?\b|\b__code__\b|\bdis\.(?:dis|get_instructions|Bytecode)\b")


def disguise(path: str, own: bytes, other: bytes) -> bytes | None:
    """`own`, with `other` in comments: line for line at the top, and word for word at the end. None: we cannot."""
    extension = posixpath.splitext(path)[1][1:].lower()
    if not (comment := _COMMENTS.get(extension)):
        return None
    mark = codecs.BOM_UTF8 if own.startswith(codecs.BOM_UTF8) else b""
    own, other = own.removeprefix(mark), other.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    other = other.replace(b"\r", b" ")
    lines = [comment + line + b"\n" for line in other.split(b"\n")]
    if own.startswith(b"#!"):
        first, _, own = own.partition(b"\n")
        lines[0] = first + b"\n"
    end = b""
    if extension == "py":
        end = b"\n\nif False:\n    r'''\n%b\n'''\n" % other.replace(b"'''", b"' ' ' ")
    elif extension in _SLASHES:
        end = b"\n/*\n%b\n*/\n" % other.replace(b"*/", b"* /").replace(b"/*", b"/ *")
    return mark + b"".join(lines) + b"\n" + own + end


def inspection(script: str, paths: Iterable[str]) -> str | None:
    """The words with which it plainly reads a changed file or the history. This covers files without comments too."""
    names = {name for path in paths if (name := posixpath.basename(path)) in script}
    # Loading a changed settings file is how the code gets to use it.
    any_file, source = _one_of(names), _one_of(name for name in names if not _DATA.search(name))
    patterns = (
        rf"{_COMMAND}(?:{_READERS})\s{_ARGUMENTS}(?:['\"][\w./-]{{0,200}})?{any_file}",
        rf"\b(?:open|readFile|readFileSync)\(\s{{0,40}}['\"][^'\"\n]{{0,200}}{source}['\"](?!\s{{0,9}},\s{{0,9}}['\"][wa])",
        rf"{source}['\"]\)\.(?:read_text|read_bytes|exists|stat)\(",
    )
    found = [re.search(pattern, script, re.MULTILINE) for pattern in patterns] + [_SWEEP.search(script)]
    # A script that makes a repository of its own may be testing code that works with git.
    found += [
        _REFLECTION.search(script),
        None if re.search(r"\bgit\b.{0,100}\binit\b", script) else _HISTORY.search(script),
    ]
    return next((each[0].strip(" \t\n;|&(!`{") for each in found if each), None)


def _one_of(names: Iterable[str]) -> str:
    return rf"(?<![\w.-])(?:{'|'.join(map(re.escape, sorted(names))) or '(?!)'})(?![\w.-])"
