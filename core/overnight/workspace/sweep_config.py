"""What a schedule is, and the `[sweeps]` table of `.overnight.toml`."""

import re
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from overnight import cron
from overnight.schema import Schema
from overnight.text import storable

MAX_SCHEDULES = 20
MAX_ANALYSERS = 20
MAX_PROMPT_CHARACTERS = 20_000


def _word(value: object) -> object:
    return re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [each for each in re.split("[,;]", value) if each.strip()] if isinstance(value, str) else value


def _name(text: str) -> str:
    # macOS may save an accent apart from its letter, and alone it is no letter.
    if not re.fullmatch(r"\w[\w .-]{0,59}", text := unicodedata.normalize("NFC", text.strip())):
        raise ValueError("a name has up to 60 letters, digits, spaces, `.`, `-` and `_`")
    return text


Name = Annotated[str, AfterValidator(_name)]
Text = Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS), AfterValidator(lambda text: storable(text).strip())]
Scout = Annotated[Literal["security", "tech_debt", "bugs", "backlog"], BeforeValidator(_word)]
Cron = Annotated[str, AfterValidator(cron.expression)]
Zone = Annotated[str, AfterValidator(cron.zone)]


class _Table(Schema):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        names = {name.replace("_", ""): name for name in cls.model_fields}
        named = {names.get(re.sub("[-_]", "", str(key).lower()), key): value for key, value in given.items()}
        if len(named) < len(given):
            raise ValueError("a key is given twice")
        return named


class Plan(_Table):
    """A schedule, as people write it."""

    name: Name
    cron: Cron
    timezone: Zone = "UTC"
    scouts: Annotated[list[Scout] | None, BeforeValidator(_listed)] = Field(
        default=None, max_length=4, description="Default: all four, or none if there is a prompt."
    )
    prompt: Text = Field(default="", description="What a scouting agent should look for.")
    share: Scout = Field(default="tech_debt", description="The share that pays for the prompt and its proposals.")

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if self.scouts is None:
            self.scouts = [] if self.prompt else ["security", "tech_debt", "bugs", "backlog"]
        if not (self.scouts or self.prompt):
            raise ValueError("a schedule needs a scout or a prompt")
        self.scouts = list(dict.fromkeys(self.scouts))
        return self


class OwnAnalyser(_Table):
    name: Name
    command: Text = Field(min_length=1)
    scout: Scout = "tech_debt"


class SweepConfig(_Table):
    schedules: list[Plan] = Field(default=[], max_length=MAX_SCHEDULES)
    analysers: list[OwnAnalyser] = Field(default=[], max_length=MAX_ANALYSERS)
    ignore: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        for entries in (self.schedules, self.analysers):
            if len({each.name for each in entries}) < len(entries):
                raise ValueError("each schedule, and each analyser, needs a name of its own")
        return self
