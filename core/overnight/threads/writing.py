"""Writes to a forge that are safe to repeat."""

import hashlib
from collections.abc import Awaitable

import structlog

from overnight.errors import InputError
from overnight.forge.base import Forge
from overnight.forge.rest import RefusedError

log = structlog.get_logger(__name__)


async def show(forge: Forge, number: int, known: int | None, text: str, own_mark: str) -> int:
    """Edit our one comment with that mark, or write it. Returns its id."""
    if known and await forge.edit_comment(known, text):
        return known
    for comment in await forge.comments(number):
        # Anyone can copy the mark.
        is_ours = comment.text.rstrip().endswith(own_mark) and comment.author.login == await forge.login()
        if is_ours and await forge.edit_comment(comment.id, text):
            return comment.id
    return await forge.comment(number, text)


async def unless_refused(write: Awaitable[object]) -> bool:
    """Returns whether it was made. It would be refused every time, and hold up all that comes after it."""
    try:
        await write
    except (RefusedError, InputError) as error:
        if error.code == "forge_unauthorized":
            raise
        log.warning("the forge refused a write", reason=error.message)
        return False
    return True


def digest(text: str) -> str:
    """Stored after a write, so that the same text is not sent again."""
    return hashlib.sha256(text.encode()).hexdigest()
