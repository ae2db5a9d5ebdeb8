"""Finding agents by a word. PostgreSQL has an index of trigrams for each of the two expressions, exactly as written."""

from typing import Any

from sqlalchemy import ColumnElement, String, literal_column
from sqlalchemy.ext.compiler import compiles

# No word has a space, so none spans two columns.
_TEXT = "(agent.name || ' ' || agent.branch || ' ' || agent.repository || ' ' || agent.id)"


class _AsciiText(ColumnElement[str]):
    """The same text, in which only ASCII letters have a case. Matching that is several times faster."""

    type = String()
    inherit_cache = True
    _traverse_internals = []


@compiles(_AsciiText)
def _render(_: _AsciiText, compiler: Any, **__: Any) -> str:
    return f'({_TEXT} COLLATE "C")' if compiler.dialect.name == "postgresql" else _TEXT


def has_word(word: str) -> ColumnElement[bool]:
    """In its name, branch, repository or id, in any case."""
    return (_AsciiText() if word.isascii() else literal_column(_TEXT, String)).icontains(word, autoescape=True)
