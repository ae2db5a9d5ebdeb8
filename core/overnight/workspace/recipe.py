"""How a repository is set up and checked, as its base commit defines it."""

from collections.abc import Iterable
from typing import Literal

from pathspec import GitIgnoreSpec

from overnight.schema import Schema

CheckSource = Literal["task", "repository", "detected"]


class Check(Schema):
    command: str
    source: CheckSource
    """`task`: given with the task. `repository`: from `.overnight.toml`. `detected`: our guess."""


class Recipe(Schema):
    setup: tuple[str, ...] = ()
    setup_detected: bool = False
    """A guess that fails is reported and the run goes on; set-up that a person wrote must succeed."""
    setup_inputs: tuple[str, ...] | None = None
    """Patterns, as in `.gitignore`, of the files that set-up depends on. None means any file."""
    checks: tuple[Check, ...] = ()
    env: dict[str, str] = {}
    hosts: tuple[str, ...] = ()

    def inputs_among(self, paths: Iterable[str]) -> list[str]:
        if not self.setup:
            return []
        if self.setup_inputs is None:
            return list(paths)
        return list(filter(GitIgnoreSpec.from_lines(self.setup_inputs).match_file, paths))
