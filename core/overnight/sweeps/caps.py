"""Whether another pull request may be opened now."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from overnight.text import count

RECENT = 10
_FEWEST = 4


@dataclass(frozen=True)
class Pace:
    pulls: int
    days: int

    def __str__(self) -> str:
        return f"{count(self.pulls, 'pull request')} {'a day' if self.days == 1 else f'in {self.days} days'}"


def pace(max_per_day: int, merged: Sequence[bool]) -> Pace:
    """`merged`: what became of earlier pull requests, oldest first."""
    recent = merged[-RECENT:]
    if len(recent) < _FEWEST or 2 * sum(recent) >= len(recent):
        return Pace(max_per_day, 1)
    if 4 * sum(recent) < len(recent):
        return Pace(1, 7)
    return Pace(max_per_day // 2, 1) if max_per_day > 1 else Pace(1, 2)


def refusal(max_open: int, open_now: int, allowed: Pace, opened: Sequence[datetime], now: datetime) -> str | None:
    if open_now >= max_open:
        return f"The cap of {count(max_open, 'open pull request')} is reached."
    if sum(now - each < timedelta(days=allowed.days) for each in opened) >= allowed.pulls:
        return f"The cap of {allowed} is reached."
    return None
