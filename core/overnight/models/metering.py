"""Paying for a model that is asked outside a conversation."""

from overnight.models.jobs import Line
from overnight.models.types import Usage


class Meter:
    """This one allows everything and records nothing, as for a person who searches a folder with their own key."""

    async def allow(self, ceiling: float | None) -> None:
        """Raise `OvernightError` unless a request may cost this much. None is an unknown price."""

    async def pay(self, line: Line, usage: Usage) -> None:
        pass
