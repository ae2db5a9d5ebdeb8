"""One attempt at one stage of a run, with everything that the stages share."""

import re
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import cached_property

from overnight.closing import closing
from overnight.errors import NotFoundError
from overnight.runs.platform import Platform
from overnight.sandbox.types import Sandbox
from overnight.settings import Settings
from overnight.store.ledger import Ledger
from overnight.store.tables import Agent, Run
from overnight.text import clip, storable
from overnight.workspace import checkout
from overnight.workspace.environment import Environment, SetupResult
from overnight.workspace.mirror import Mirror
from overnight.workspace.recipe import Recipe

_MAX_MESSAGE_CHARACTERS = 8000


@dataclass
class Job:
    platform: Platform
    ledger: Ledger

    @property
    def run(self) -> Run:
        return self.ledger.run

    @property
    def agent(self) -> Agent:
        return self.ledger.agent

    @property
    def settings(self) -> Settings:
        return self.platform.settings_for(self.run.id)

    @property
    def mirror(self) -> Mirror:
        return self.platform.mirrors.of(self.agent.repo_url)

    @cached_property
    def environment(self) -> Environment:
        return Environment(
            self.platform.sandboxes,
            self.mirror,
            self.agent.base_commit,
            Recipe.model_validate(self.agent.recipe),
            name=self.run.id,
            setup_timeout=self.settings.setup_timeout,
            setup=SetupResult.model_validate(self.run.setup or {}),
        )

    @property
    def sandbox_name(self) -> str:
        return f"{self.run.id}-work"

    async def attach(self) -> AbstractAsyncContextManager[Sandbox]:
        return closing(await self.platform.sandboxes.attach(self.sandbox_name, epoch=self.ledger.epoch))

    async def take_work(self) -> str | None:
        """Commit the agent's changes in the mirror. None when there are none."""
        summary = clip(self.run.result or "", _MAX_MESSAGE_CHARACTERS)
        # `git am` would take such a line for the start of the patch.
        summary = re.sub(r"^(?=---|diff -|Index: |From )", " ", summary, flags=re.MULTILINE)
        title = self.run.title or self.agent.name
        message = f"{title}\n\n{summary if summary != title else ''}".strip() + f"\n\nOvernight-Run: {self.run.id}\n"
        async with await self.attach() as sandbox:
            return await checkout.take_work(sandbox, self.mirror, self.agent.base_commit, message)

    async def save_log(self, name: str, text: str) -> None:
        await self.platform.blobs.put(f"{_logs(self.run.id)}/{name}", storable(text).encode())


async def log_names(platform: Platform, run_id: str) -> list[str]:
    return await platform.blobs.names(_logs(run_id))


async def read_log(platform: Platform, run_id: str, name: str) -> bytes:
    names = await log_names(platform, run_id)
    if name in names and (data := await platform.blobs.get(f"{_logs(run_id)}/{name}")) is not None:
        return data
    raise NotFoundError("log_not_found", f"The run has no log {name!r}. It has: {', '.join(names) or 'none yet'}.")


def _logs(run_id: str) -> str:
    return f"logs/{run_id}"
