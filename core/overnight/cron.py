"""When a schedule fires: five fields of cron, in a time zone."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from overnight.text import headline

MAX_CHARACTERS = 200
_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_EXAMPLE = 'Give minute, hour, day, month and weekday, as in "0 3 * * mon-fri"'
_LONGEST_CLOCK_CHANGE = timedelta(hours=3)


@dataclass(frozen=True)
class Calendar:
    """It matches the times at which every field does. Sunday is 0."""

    minutes: list[int]
    hours: list[int]
    days: list[int]
    months: list[int]
    weekdays: list[int]


def expression(text: str) -> str:
    """In its normal form. Raises `ValueError`."""
    words = " ".join(text.lower().split())
    words = _NICKNAMES.get(words, words)
    problem = "it needs five fields"
    if len(words) <= MAX_CHARACTERS and words.isascii() and words.count(" ") == 4:
        try:
            parsed = CronSim(words, datetime.now(UTC))
        except CronSimError as error:
            problem = str(error).lower()
        else:
            if all(isinstance(each, int) and each >= 0 for each in (*parsed.days, *parsed.weekdays)):
                return words
            problem = "`L`, `W` and `#` are not supported"
    raise ValueError(f"`{headline(text, 60)}` is no cron line: {problem}. {_EXAMPLE}")


def zone(text: str) -> str:
    """As the time zone database spells it. Raises `ValueError`."""
    if name := _zones().get(text.strip().lower().replace(" ", "_")):
        return name
    raise ValueError(f"`{headline(text, 60)}` is no time zone. Use a name such as UTC or Europe/Berlin")


def times(line: str, timezone: str, after: datetime) -> Iterator[datetime]:
    """A time that a change of the clocks skips is left out, as Temporal leaves it out."""
    parsed = CronSim(line, after.astimezone(ZoneInfo(timezone)))
    return (each.astimezone(UTC) for each in parsed if each.hour in parsed.hours and each.minute in parsed.minutes)


def is_due(line: str, timezone: str, at: datetime) -> bool:
    """False for the repeat of a fixed time, which Temporal fires when the clocks go back."""
    return at in takewhile(lambda each: each <= at, times(line, timezone, at - _LONGEST_CLOCK_CHANGE))


def calendars(line: str) -> list[Calendar]:
    """Cron takes a day that matches either the day or the weekday. Temporal's own reading of it wants both."""
    parsed = CronSim(line, datetime.now(UTC))
    minutes, hours, days, months, weekdays = (
        sorted(each for each in field if isinstance(each, int))
        for field in (parsed.minutes, parsed.hours, parsed.days, parsed.months, parsed.weekdays)
    )
    weekdays = sorted({each % 7 for each in weekdays})
    pairs = [(days, weekdays)] if parsed.day_and else [(days, list(range(7))), (list(range(1, 32)), weekdays)]
    return [Calendar(minutes, hours, own_days, months, own_weekdays) for own_days, own_weekdays in pairs]


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}
