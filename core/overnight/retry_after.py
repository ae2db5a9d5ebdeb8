"""How long a server asks us to wait."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


def requested_wait(headers: Mapping[str, str], longest: float) -> float | None:
    """In seconds. The names of `headers` are in lower case."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        seconds = _seconds(headers.get(name, ""), unit)
        if math.isfinite(seconds):
            return min(max(seconds, 0), longest)
    return None


def _seconds(value: str, unit: float) -> float:
    try:
        return float(value) * unit
    except ValueError:
        try:
            moment = parsedate_to_datetime(value)
        except (ValueError, OverflowError):
            return math.nan
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
