"""Reusing the result of set-up while its inputs stay the same."""

import hashlib
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from overnight.sandbox.types import Progress
from overnight.store import setups
from overnight.store.database import Database
from overnight.store.tables import Setup, now
from overnight.workspace.environment import Environment, SetupError, SetupResult

_NO_COMMANDS = ""


@dataclass(frozen=True)
class SetupCache:
    database: Database
    environment: Environment
    repo_url: str
    lifetime: timedelta
    """Unpinned dependencies and the machine's tools change without any input changing."""
    apart: bool = False
    """The commands need not be committed ones, so their result is shared only by others like it that run the same."""
    project: str | None = None
    """Set if its agents wrote the base. What is made from that is shared only among them."""
    accepted: str | None = None
    """The project's latest commit that people have accepted."""

    async def prepare(self, on_progress: Progress) -> str:
        """As `Environment.prepare`. If set-up fails, the last result that worked stands in."""
        environment, inputs = self.environment, await self._inputs()
        async for earlier in self._usable():
            if earlier.inputs == inputs and now() - earlier.ran_at < self.lifetime:
                await self._reuse(earlier)
                await on_progress(said := f"Set-up: reusing the result of {_day(earlier.ran_at)}")
                return said
        if self.accepted:
            environment.accepted_hosts = await self._hosts_of(self.accepted, on_progress)
        try:
            log = await environment.prepare(on_progress, lambda result: self._register(inputs, result, now()))
        except SetupError as error:
            if not await self._fall_back(error.problem):
                raise
            return error.log
        if problem := environment.setup.problem:
            await self._fall_back(problem)
        return log

    async def _hosts_of(self, commit: str, on_progress: Progress) -> frozenset[str]:
        trusted = replace(self.environment, base=commit, name=f"{self.environment.name}-accepted")
        await SetupCache(self.database, trusted, self.repo_url, self.lifetime).prepare(on_progress)
        return trusted.setup.hosts

    async def _fall_back(self, problem: str) -> bool:
        worked = (earlier async for earlier in self._usable() if earlier.inputs != _NO_COMMANDS)
        if not (self.lifetime and (earlier := await anext(worked, None))):
            return False
        await self._reuse(earlier)
        update = {"problem": problem, "stale_since": _day(earlier.ran_at)}
        self.environment.setup = self.environment.setup.model_copy(update=update)
        return True

    async def _usable(self) -> AsyncIterator[Setup]:
        """Only an ancestor's result will do: any other was made by code that the base's owners never accepted."""
        environment = self.environment
        for earlier in await self.database.read(lambda session: setups.of_repository(session, self.repo_url)):
            if (
                earlier.setting in (self._setting, self._own_setting)
                and await environment.sandboxes.has_image(earlier.image)
                and (
                    earlier.commit == environment.base
                    or await environment.mirror.merge_base(earlier.commit, environment.base) == earlier.commit
                )
            ):
                yield earlier

    async def _reuse(self, earlier: Setup) -> None:
        await self.database.write(lambda session: setups.touch(session, earlier.image))
        self.environment.setup = SetupResult(hosts=frozenset(earlier.hosts), image=earlier.image, reused=True)
        if earlier.commit != self.environment.base:
            await self.environment.advance(
                earlier.commit, lambda result: self._register(earlier.inputs, result, earlier.ran_at)
            )

    async def _register(self, inputs: str, result: SetupResult, ran_at: datetime) -> str:
        """Before the image exists, so that the reaper never meets one that it does not know."""
        image, commit = f"{setups.IMAGE_PREFIX}{uuid.uuid4().hex}", self.environment.base
        hosts = sorted(result.hosts)
        row = Setup(
            image=image,
            repo_url=self.repo_url,
            inputs=inputs,
            setting=self._own_setting,
            commit=commit,
            hosts=hosts,
            ran_at=ran_at,
        )
        await self.database.write(lambda session: session.add(row))
        return image

    @property
    def _setting(self) -> str:
        recipe = self.environment.recipe
        facts = (recipe.image, self.environment.secrets.version, *([recipe.setup] if self.apart else []))
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    @property
    def _own_setting(self) -> str:
        return f"{self._setting}/{self.project}" if self.project else self._setting

    async def _inputs(self) -> str:
        environment, recipe = self.environment, self.environment.recipe
        if not recipe.setup:
            return _NO_COMMANDS
        files = await environment.mirror.objects(environment.base)
        facts = (
            recipe.setup,
            sorted(recipe.env.items()),
            recipe.hosts,
            [(path, files[path]) for path in recipe.inputs_among(files)],
            await environment.sandboxes.fingerprint(),
        )
        return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _day(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
