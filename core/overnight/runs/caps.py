"""A run's caps, as people give them."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from overnight.settings import Settings
from overnight.store.tables import Run


@dataclass(frozen=True)
class Caps:
    """None leaves a cap as it is."""

    max_steps: int | None = None
    max_cost_usd: float | None = None
    max_tokens: int | None = None
    max_hours: float | None = None

    @classmethod
    def of_settings(cls, settings: Settings) -> "Caps":
        return cls(settings.max_steps, settings.max_cost, settings.max_tokens, settings.max_hours)

    @classmethod
    def of_run(cls, run: Run) -> "Caps":
        return cls(**{field.name: getattr(run, field.name) for field in fields(cls)})

    def over(self, defaults: "Caps") -> "Caps":
        return Caps(**defaults.columns() | self.columns())

    def columns(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}
