"""Finding a record by the start of its id."""

from collections.abc import Iterable
from typing import Any

from overnight.errors import InputError

MOST_SEARCHED = 5000


def require(given: str | None) -> None:
    """An unset shell variable is the start of every id, and must not cancel or dismiss whatever comes first."""
    if given is not None and not given.strip():
        raise InputError("usage_error", "The id is empty. Give it, or its start.")


def pick(items: Iterable[dict[str, Any]], given: str, noun: str, command: str) -> dict[str, Any]:
    """With or without the word that ids of its kind begin with. `command` lists them."""
    require(given)
    matches = [each for each in items if each["id"].startswith(given) or each["id"].partition("-")[2].startswith(given)]
    if len(matches) != 1:
        cause = f"Several {noun}s match" if matches else f"No {noun} matches"
        raise InputError(f"{noun}_not_found", f"{cause} {given!r}. `overnight {command}` lists their ids.")
    return matches[0]
