"""The child process of `syntax`: reads `[language, before, after]` and prints `[line, message]` or `null`.

It imports nothing of Overnight's, so that it starts quickly.
"""

import ast
import contextlib
import json
import re
import resource
import sys
import tomllib

Error = tuple[int, str]

_CPU_SECONDS = 10
_MEMORY = 2 * 1024**3
# Where syntax was added after Python 3.11: type parameters, bare `except A, B`, lazy imports, f- and t-strings.
_NEWER_PYTHON = re.compile(
    r"""^\s*(type\s+\w|(async\s+def|def|class)\s+\w+\s*\[|except\b.*,|lazy\s)|\b(?i:r?[ft]r?)["']"""
)
# These grammars reject much valid code, mostly for its macros, so they judge only files that they could read before.
_STRICTER_THAN_THE_LANGUAGE = {"c", "cpp", "css"}
_JSON_STRING = r'("(?:[^"\\\n]|\\.)*")'


def introduced(language: str, before: str, after: str) -> Error | None:
    if language == "python":
        return _introduced_in_python(before, after)
    if language == "toml":
        return None if _toml_error(before) else _toml_error(after)
    if language == "json" and not _json_error(before):
        return _json_error(after)
    if language in ("json", "jsonc"):
        return None if _json_error(_strict_json(before)) else _json_error(_strict_json(after))
    return _introduced_by_grammar(language, before, after)


def _introduced_in_python(before: str, after: str) -> Error | None:
    """The compiler is exact but knows only its own version; the grammar knows later ones but is lenient."""
    error = _python_error(after)
    if error is None:
        return None
    line = error.lineno or 1
    may_be_newer = "f-string" in error.msg or _NEWER_PYTHON.search("".join(after.split("\n")[line - 1 : line]))
    if _python_error(before) or (may_be_newer and not isinstance(error, IndentationError)):
        return _introduced_by_grammar("python", before, after)
    return line, error.msg


def _python_error(text: str) -> SyntaxError | None:
    try:
        compile(text, "file", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        return error
    return None


def _toml_error(text: str) -> Error | None:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message, _, place = str(error).rpartition(" (at ")
        line = re.match(r"line (\d+)", place)
        return int(line[1]) if line else text.rstrip().count("\n") + 1, message
    return None


def _json_error(text: str) -> Error | None:
    try:
        json.loads(text if text.strip() else "null", parse_int=str)
    except json.JSONDecodeError as error:
        return error.lineno, error.msg
    return None


def _strict_json(text: str) -> str:
    """Drop comments and trailing commas, and keep every line where it is."""
    for extra in (r"//[^\n]*|/\*[\s\S]*?\*/", r",(?=\s*[\]}])"):
        text = re.sub(f"{_JSON_STRING}|{extra}", lambda found: found[1] or "\n" * found[0].count("\n"), text)
    return text


def _introduced_by_grammar(language: str, before: str, after: str) -> Error | None:
    """Grammars stumble on some valid code, so only an additional error, on a line that had none, is blamed."""
    errors = _grammar_errors(language, after)
    earlier = _grammar_errors(language, before) if errors and before.strip() else []
    if len(errors) <= len(earlier) or (language in _STRICTER_THAN_THE_LANGUAGE and (earlier or not before.strip())):
        return None
    old_lines, new_lines = before.split("\n"), after.split("\n")
    known = {old_lines[line - 1].strip() for line, _ in earlier}
    return next((error for error in errors if new_lines[error[0] - 1].strip() not in known), None)


def _grammar_errors(language: str, text: str) -> list[Error]:
    from semble_grammars import get_parser  # type: ignore[import-untyped]

    last_line = text.rstrip().count("\n") + 1
    errors = []
    pending = [get_parser(language).parse(text.encode() + b"\n").root_node]
    while pending:
        node = pending.pop()
        broken = [child for child in node.children if child.has_error]
        pending += reversed(broken)
        if node.has_error and not broken:
            message = f"`{node.type}` seems to be missing" if node.is_missing else "the code from here does not parse"
            line = min(node.start_point[0] + 1, last_line)
            errors.append((line, f"{message}. This check is approximate; the language's own tools decide."))
    return errors


if __name__ == "__main__":
    for kind, limit in ((resource.RLIMIT_CPU, _CPU_SECONDS), (resource.RLIMIT_AS, _MEMORY), (resource.RLIMIT_CORE, 0)):
        # A lower limit is already in force, or the system has no such limit.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(kind, (limit, limit))
    json.dump(introduced(*json.load(sys.stdin)), sys.stdout)
