"""How a repository is set up and checked, as its base commit defines it."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from overnight import globs
from overnight.schema import Schema
from overnight.states import Deed, ReviewMode, Severity, TriageMode

MAX_COMMANDS = 50
MAX_SERVICES = 20
MAX_ITEMS = 500
MAX_VARIABLE_CHARACTERS = 30_000

CheckSource = Literal["task", "repository", "detected", "goal"]
Strategy = Literal["agent", "pipeline"]


class Check(Schema):
    command: str
    source: CheckSource
    """`task`: given with the task. `repository`: from `.overnight.toml`. `detected`: our guess.

    `goal`: a project's, which may fail until the end but never get worse.
    """


class Service(Schema):
    name: str
    command: str
    ready: str | None = None
    """A command that succeeds once it can be used."""
    timeout: float = 120
    kind: Literal["service", "start", "terminal"] = "service"
    """From other tools. `start`: a script that may end, and is waited for a little. `terminal`: not for the checks."""


class Recipe(Schema):
    image: str | None = None
    services: tuple[Service, ...] = ()
    notices: tuple[str, ...] = ()
    """What the repository asks for and does not get."""
    setup: tuple[str, ...] = ()
    setup_detected: bool = False
    """A guess, or another tool's set-up, may fail, and the run goes on. One that was written for us must succeed."""
    setup_inputs: tuple[str, ...] | None = None
    """Patterns, as in `.gitignore`, of the files that set-up depends on. None means any file."""
    checks: tuple[Check, ...] = ()
    env: dict[str, str] = {}
    hosts: tuple[str, ...] = ()
    protected: tuple[str, ...] | None = None
    """Patterns of the files that no run may publish a change to. None means a forge's workflow files."""

    def inputs_among(self, paths: Iterable[str]) -> list[str]:
        if not self.setup:
            return []
        if self.setup_inputs is None:
            return list(paths)
        return list(filter(globs.matcher(self.setup_inputs).match_file, paths))


class ReviewTerms(Schema):
    """The `[review]` table."""

    mode: ReviewMode | None = None
    """None: as the installation is set."""
    strategy: Strategy = "agent"
    paths: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    severity: Severity = Severity.LOW
    max_cost: float | None = Field(default=None, gt=0, le=1_000_000, strict=True)
    autofix: bool = False
    drafts: bool = False
    outsiders: bool = False


class TriageTerms(Schema):
    """The `[triage]` table."""

    mode: TriageMode | None = None
    """None: as the installation is set."""
    apply: tuple[Deed, ...] = ()
    labels: tuple[str, ...] = ()
    confidence: float = Field(default=0.8, ge=0, le=1, strict=True)
    max_cost: float | None = Field(default=None, gt=0, le=1_000_000, strict=True)
