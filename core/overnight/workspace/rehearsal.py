"""Trying a repository's recipe on its latest commit, with no agent."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from overnight.errors import OvernightError
from overnight.sandbox.types import Progress, Sandboxes
from overnight.settings import Settings
from overnight.text import clip, from_output, headline
from overnight.workspace.config import FILE_NAME, load_recipe
from overnight.workspace.environment import Environment, SetupError
from overnight.workspace.location import Location
from overnight.workspace.mirror import Mirrors, Read
from overnight.workspace.origin import Origin
from overnight.workspace.recipe import Recipe

_MAX_OUTPUT_CHARACTERS = 2000


@dataclass(frozen=True)
class Attempt:
    name: str
    ok: bool
    output: str = ""
    """Only if it failed."""


@dataclass
class Rehearsal:
    recipe: Recipe
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(attempt.ok for attempt in self.attempts)


async def rehearse(
    root: Path, config: bytes | None, sandboxes: Sandboxes, settings: Settings, on_progress: Progress
) -> Rehearsal:
    """`config` stands in for the committed `.overnight.toml`. With None, the recipe is detected."""

    def read_recipe(paths: Collection[str], read: Read) -> Recipe:
        others = [path for path in paths if path.lower() != FILE_NAME]
        seen = dict.fromkeys(others if config is None else [*others, FILE_NAME])
        return load_recipe(seen, lambda path: config if path == FILE_NAME else read(path))

    mirror = Mirrors(settings.home / "mirrors").of(str(root))
    commit = (await Origin(Location(str(root)), mirror).fetch(None)).commit
    rehearsal = Rehearsal(await mirror.examine(commit, read_recipe))
    # Once it is written down, a set-up that fails ends a run.
    recipe = rehearsal.recipe.model_copy(update={"setup_detected": False})
    name = f"probe-{uuid.uuid4().hex[:12]}"
    environment = Environment(sandboxes, mirror, commit, recipe, name, settings.setup_timeout, on_delay=on_progress)
    try:
        await environment.prepare(on_progress)
        rehearsal.attempts.append(Attempt("set-up", True))
        async with environment.fresh(commit) as sandbox:
            for check in recipe.checks:
                await on_progress(f"Checking: {headline(check.command, 100)}")
                result = await sandbox.run(check.command, timeout=settings.check_timeout)
                said = [from_output(result.head + result.tail).strip(), *(each.message for each in result.refusals)]
                output = "" if result.ok else clip("\n".join(said), _MAX_OUTPUT_CHARACTERS) or result.ending
                rehearsal.attempts.append(Attempt(check.command, result.ok, output))
    except SetupError as error:
        rehearsal.attempts.append(Attempt("set-up", False, error.problem))
    except OvernightError as error:
        if error.code != "service_failed":
            raise
        rehearsal.attempts.append(Attempt("services", False, error.message))
    finally:
        await sandboxes.destroy(name)
    return rehearsal
