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
from overnight.index.grammars import FOR_CHECKING
from overnight.text import headline, storable

LONGEST_CHECKED = 2_000_000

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
    language = FOR_CHECKING.get(PurePosixPath(path).suffix.removeprefix("."))
    return None if language == "yaml" and _TEMPLATE.search(text) else language
