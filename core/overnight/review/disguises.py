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

_COMMAND = r"(?:^|[;|&(!`{]|\b(?:if|then|do|while|xargs)\s)\s*"
_READERS = r"[ef]?grep|rg|sed|awk|cat|tac|nl|head|tail|wc|cmp|diff|\w+sum|stat|ls|find|(?:test|\[\[?)\s+(?:!\s+)?-[efs]"
_HISTORY = re.compile(
    rf"{_COMMAND}git\s+(?:-\S+\s+(?:\S+\s+)?)*?(?:log|diff|show|grep|blame|rev-\w+|describe|cat-file|ls-\w+|hash-\w+)\b",
    re.MULTILINE,
)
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
    names = "|".join(sorted({re.escape(posixpath.basename(path)) for path in paths})) or r"(?!)"
    name = rf"(?<![\w.-])(?:{names})(?![\w.-])"
    patterns = (
        rf"{_COMMAND}(?:{_READERS})\s(?:'[^'\n]*'|\"[^\"$`\n]*\"|[^|;&(`>\n'\"])*?['\"]?[\w./-]*{name}",
        rf"\b(?:open|readFile|readFileSync)\(\s*['\"][^'\"\n]*{name}['\"](?!\s*,\s*['\"][wa])",
        rf"{name}['\"]\)\.(?:read_text|read_bytes|exists|stat)\(",
    )
    found = [re.search(pattern, script, re.MULTILINE) for pattern in patterns]
    # A script that makes a repository of its own may be testing code that works with git.
    found += [_REFLECTION.search(script), None if re.search(r"\bgit\b.*\binit\b", script) else _HISTORY.search(script)]
    return next((each[0].strip(" \t\n;|&(!`{") for each in found if each), None)
