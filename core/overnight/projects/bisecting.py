"""Finding how much of a batch may land."""

from collections.abc import Awaitable, Callable


async def longest_passing(size: int, passes: Callable[[int], Awaitable[bool]]) -> int:
    """How many of the first changes may land. `passes` is asked about a number of them, all of them first.

    Unless the answer is 0, just that many were seen to pass. Unless it is all, one more was seen to fail.
    """
    if not size or await passes(size):
        return size
    good, bad = 0, size
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if await passes(middle) else (good, middle)
    return good
