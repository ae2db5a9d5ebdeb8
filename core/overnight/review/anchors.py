"""Where a comment may go. GitHub refuses a whole review for one comment that is not on a line of its diff."""

from collections.abc import Sequence
from typing import NamedTuple

from overnight.review.diff import FileDiff
from overnight.text import storable

# Beyond these, GitHub shows no diff to comment on.
_MOST_FILES = 3000
_MOST_LINES = 20_000
_MOST_CHARACTERS = 400_000


class Anchor(NamedTuple):
    first: int
    last: int
    old_side: bool = False


def find(files: Sequence[FileDiff], path: str, first: int, last: int) -> Anchor | None:
    """The lines if one hunk has them all, else the first of them that is shown. A deleted file's are old ones."""
    file = next((each for each in files[:_MOST_FILES] if each.path == path), None)
    if not file or not file.is_regular or storable(path) != path:
        return None
    if file.changed_lines > _MOST_LINES or file.characters > _MOST_CHARACTERS:
        return None
    for hunk in file.hunks:
        numbers = (row.old if file.is_deleted else row.new for row in hunk.rows)
        if shown := [number for number in numbers if number and first <= number <= last]:
            is_whole = (shown[0], shown[-1]) == (first, last)
            return Anchor(shown[0], last if is_whole else shown[0], file.is_deleted)
    return None
