"""Whether a change broke a file's syntax.

Parsers are native code that holds the interpreter's lock, and the text is untrusted, so they run in a child process.
"""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import structlog

from overnight.index.chunks import parser_environ
from overnight.text import headline, storable

LONGEST_CHECKED = 2_000_000

_SUFFIXES = {
    "bash": ".sh .bash",
    "c": ".c",
    "cpp": ".cc .cpp .cxx .h .hh .hpp",
    "csharp": ".cs",
    "css": ".css",
    "dart": ".dart",
    "elixir": ".ex .exs",
    "go": ".go",
    "hcl": ".hcl .tf",
    "java": ".java",
    "javascript": ".js .cjs .mjs .jsx",
    "json": ".json .ipynb",
    "jsonc": ".jsonc",
    "kotlin": ".kt .kts",
    "lua": ".lua",
    "php": ".php",
    "python": ".py .pyi",
    "ruby": ".rb",
    "rust": ".rs",
    "scala": ".scala",
    "swift": ".swift",
    "toml": ".toml",
    "tsx": ".tsx",
    "typescript": ".ts .cts .mts",
    "xml": ".xml .csproj .svg",
    "yaml": ".yaml .yml",
    "zig": ".zig",
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_JSON_WITH_COMMENTS = re.compile(
    r"(^|/)([jt]sconfig[^/]*|\.vscode/[^/]*|\.?devcontainer|\.eslintrc|\.babelrc|deno|turbo|appsettings[^/]*)\.json$"
)
_TEMPLATE = re.compile(r"(?<!\$)\{\{|\{%")

log = structlog.get_logger()


@dataclass(frozen=True)
class Problem:
    line: int
    message: str


def introduced_error(path: str, before: str, after: str, *, timeout: float = 10) -> Problem | None:
    """The first syntax error that `after` has and `before` had not. It blocks, and is None when it cannot tell."""
    language = _language(path.lower(), after)
    if language is None or not after.strip() or max(len(before), len(after)) > LONGEST_CHECKED:
        return None
    texts = [storable(text).removeprefix("\ufeff") for text in (before, after)]
    try:
        answer = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("parsers.py")],
            input=json.dumps([language, *texts]).encode(),
            env=parser_environ(),
            capture_output=True,
            timeout=timeout,
            check=True,
        )
    except (subprocess.SubprocessError, OSError) as error:
        log.warning("syntax_check_failed", language=language, error=str(error))
        return None
    found = json.loads(answer.stdout)
    return Problem(found[0], headline(found[1], 200)) if found else None


def _language(path: str, text: str) -> str | None:
    if _JSON_WITH_COMMENTS.search(path):
        return "jsonc"
    language = _LANGUAGES.get(PurePosixPath(path).suffix)
    return None if language == "yaml" and _TEMPLATE.search(text) else language
