"""Patterns as in `.gitignore`, matched in time that does not multiply with each star."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress

from pathspec import GitIgnoreSpec
from pathspec.pattern import RegexMatchResult
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern
from pydantic_core import SchemaError, SchemaValidator, core_schema

from overnight.text import storable

MAX_CHARACTERS = 4096
_FEW_STARS = 2
# How the library's expressions, and their matches, say that it was a folder above the file that matched.
_FOLDER = "(?P<ps_d>/)"
_MARK = re.compile(f"{_FOLDER}?")


class _Pattern(GitIgnoreSpecPattern):
    """Python's engine is the quicker for a few stars. Pydantic's never backtracks."""

    def __init__(self, pattern: str) -> None:
        if len(pattern) > MAX_CHARACTERS:
            raise ValueError("too long")
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            super().__init__(pattern)
        self._linear: dict[str, SchemaValidator] = {}
        if self.regex and len(re.findall(r"\*\*(?=/)|\*", pattern)) > _FEW_STARS:
            # `[^\s\S]` matches nothing, which leaves the matches of the file itself.
            forms = {"": self.regex.pattern.replace(_FOLDER, r"[^\s\S]"), "/": self.regex.pattern}
            self._linear = {mark: SchemaValidator(core_schema.str_schema(pattern=form)) for mark, form in forms.items()}

    def match_file(self, file: str) -> RegexMatchResult | None:
        if not self._linear:
            return RegexMatchResult(found) if self.regex and (found := self.regex.search(file)) else None
        mark = next((mark for mark, form in self._linear.items() if form.isinstance_python(storable(file))), None)
        return RegexMatchResult(found) if mark is not None and (found := _MARK.match(mark)) else None


def is_pattern(line: str) -> bool:
    return len(matcher([line])) == 1


def matcher(lines: Iterable[str]) -> GitIgnoreSpec:
    """Like git, it passes over a line that makes no sense."""
    patterns = []
    for line in lines:
        with suppress(ValueError, re.error, SchemaError):
            patterns.append(_Pattern(line))
    return GitIgnoreSpec(patterns, backend="simple")
