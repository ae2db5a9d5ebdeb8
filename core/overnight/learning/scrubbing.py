"""Taking secrets and personal details out of text. It knows the installation's own, and the usual forms of others."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

from overnight.redaction import Redactor
from overnight.text import storable

T = TypeVar("T")

_SHORTEST_NAME = 3
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
# Every pattern is bounded or anchored, since a tool's output can be megabytes of one character.
_FORMS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]{1,50}-----|\Z)", "[secret]"),
        (
            r"(?<![\w-])(?:gh[pousr]_|github_pat_|glpat-|sk-|[rs]k_(?:live|test)_|xox[a-z]-|npm_|hf_|pypi-|AIza)"
            r"[\w-]{20,}|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
            "[secret]",
        ),
        (r"(?<=://)[^\s/:@]{0,200}:[^\s/@]{1,500}@", "[secret]@"),
        (r"(?i)\b(bearer|basic) (?=[\w.~+/-]{0,100}\d)[\w.~+/-]{16,}=*", r"\1 [secret]"),
        (
            r"""(?i)((?:password|passwd|secret|token|(?:api|access|secret|private)[_-]?key)"""
            r"""["']?[ \t]{0,5}[:=][ \t]{0,5})"""
            r"""(?:(["'])(?!\[secret)[^\s"']{8,500}\2|(?=[\w+/-]{0,100}\d)[\w+/-]{8,500}+=*(?![.(\[]\w))""",
            r"\1\2[secret]\2",
        ),
        (r"(?<![\w.+-])(?!git@)[\w.+-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}\b", "[email]"),
        (rf"(?<![\w.=])(?!127\.|0\.){_OCTET}(?:\.{_OCTET}){{3}}(?!\.?\w)", "[address]"),
        (r"(?<![\w+])(?<!\n)\+\d{1,3}(?:[ -]\(?\d{2,5}\)?){2,5}(?!\w)", "[phone]"),
        (r"(/home/|/Users/|\\Users\\)[\w.-]{1,64}", r"\1[person]"),
        (r'(<said by="|Review comment \d{1,20}, by )[\w.-]{1,100}', r"\1[person]"),
        (r"(?m)^[\w.-]{1,100}(?= (?:wrote on|gave you) (?:issue|pull request) #)", "[person]"),
        (r"(?im)^([ \t]{0,8}(?:author|committer|[a-z-]{1,20}-by): )[^<\n]{1,100}(?=<)", r"\1[person] "),
        # At the start of a line, or before a dot, slash or bracket, it is more likely a decorator or a package.
        (r"(?<=[^\s*#|+-] )(?<!\d )@[A-Za-z0-9][\w-]{0,38}+(?![/(]|\.\w)", "@[person]"),
    )
]


class Scrubber:
    def __init__(self, redactor: Redactor | None = None, people: Iterable[str] = ()) -> None:
        self._redactor = redactor or Redactor()
        names = sorted({name.strip() for name in people if len(name.strip()) >= _SHORTEST_NAME}, key=len, reverse=True)
        self._people = re.compile(rf"(?<![\w\[])(?:{'|'.join(map(re.escape, names))})(?!\w)", re.I) if names else None

    def text(self, text: str) -> str:
        text = self._redactor.text(storable(text))
        for pattern, replacement in _FORMS:
            text = pattern.sub(replacement, text)
        return self._people.sub("[person]", text) if self._people else text

    def within(self, value: T) -> T:
        """Every string of a JSON value. A key is kept, and is read with its value, as in `"password": …`."""
        cleaned: Any = value
        if isinstance(value, str):
            cleaned = self.text(value)
        elif isinstance(value, dict):
            cleaned = {key: "[secret]" if _is_secret(key, item) else self.within(item) for key, item in value.items()}
        elif isinstance(value, list):
            cleaned = list(map(self.within, value))
        return cleaned  # type: ignore[no-any-return]


def _is_secret(key: str, value: object) -> bool:
    return isinstance(value, str) and re.search(r"(?i)(password|secret|token|api[_-]?key)$", key) is not None
