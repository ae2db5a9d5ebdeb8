"""A column of dates, as trackers and spreadsheets write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser, tz

from overnight.errors import InputError
from overnight.text import headline

_DAY_AND_MONTH = re.compile(r"(?<![\d./:-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(?:\d{4}|\d{2})(?![\d./-])")
_YEAR_FIRST = re.compile(r"\d\d-(?:0\d|1[0-2])-(?:[0-2]\d|3[01])")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_NO_YEAR = datetime(1, 1, 1, tzinfo=UTC)
_MAX_CHARACTERS = 100


def read(cells: Sequence[tuple[str, str]], day_first: bool | None) -> list[float]:
    """Seconds, for each place and text. A time without a zone is in UTC."""
    if day_first is None:
        day_first = _is_day_first(cells)
    times = []
    for where, text in cells:
        try:
            times.append(_parse(text.removeprefix("'"), day_first).timestamp())
        except (ValueError, ArithmeticError, OSError):
            problem = f"{where} has {headline(text, 60)!r}, which is no date"
            raise InputError("invalid_export", f"{problem}. Write it as 2024-03-31T14:05.") from None
    return times


def _is_day_first(cells: Sequence[tuple[str, str]]) -> bool:
    found = [(where, each) for where, text in cells if (each := _DAY_AND_MONTH.search(text[:_MAX_CHARACTERS]))]
    if found and all(_YEAR_FIRST.fullmatch(each[0]) for _, each in found):
        problem = f"{found[0][0]} has {found[0][1][0]}, which may begin with the year"
        raise InputError("invalid_export", f"{problem}. Write years in full, or give --day-first or --month-first.")
    if any(int(each[1]) > 12 for _, each in found):
        return True
    if any(int(each[3]) > 12 for _, each in found):
        return False
    for where, each in found:
        # Nobody who writes dots puts the month first.
        if int(each[1]) != int(each[3]) and each[2] != ".":
            problem = f"{where} has {each[0]}, and no date in the file shows whether the day or the month comes first"
            raise InputError("invalid_export", f"{problem}. Give --day-first or --month-first.")
    return True


def _parse(text: str, day_first: bool) -> datetime:
    if len(text) > _MAX_CHARACTERS:
        raise ValueError
    if (_NUMBER.fullmatch(text) and len(text) not in (8, 14)) or re.fullmatch(r"\d{5}[.,]\d+", text):
        return _from_number(float(text.replace(",", ".")))
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if (pair := _DAY_AND_MONTH.search(text)) and int(pair[3 if day_first else 1]) > 12:
        # The library would swap them for this one date.
        raise ValueError
    # JavaScript's `GMT+0100` is east of Greenwich, and the library would take it for west.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)|\([^()]*\)$", "", text)
    moment = parser.parse(text, default=_NO_YEAR, dayfirst=day_first and bool(pair), tzinfos=_zone)
    if moment.year == _NO_YEAR.year:
        raise ValueError
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _from_number(number: float) -> datetime:
    """A spreadsheet's days, or Unix time in seconds or milliseconds."""
    if 20_000 < number < 100_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    if number < 10**8:
        raise ValueError
    return datetime.fromtimestamp(number / 1000 if number > 10**11 else number, UTC)


def _zone(name: str | None, offset: int | None) -> tz.tzoffset:
    """A name such as CST stands for several zones. Taking all as UTC keeps the order, which is what counts."""
    return tz.tzoffset(name, offset or 0)
