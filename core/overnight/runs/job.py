"""One attempt at one stage of a run, with everything that the stages share."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from overnight.errors import NotFoundError
from overnight.models.catalog import open_model
from overnight.models.types import Model
from overnight.redaction import Redactor
from overnight.runs import commits
from overnight.runs.platform import Platform
from overnight.sandbox.types import Sandbox
from overnight.settings import Settings
from overnight.store.ledger import Ledger, Transaction
from overnight.store.secrets import Secrets
from overnight.store.tables import Agent, Run, now
from overnight.text import clip, headline, storable
from overnight.workspace import checkout, confidences
from overnight.workspace.environment import Environment, SetupResult
from overnight.workspace.location import locate
from overnight.workspace.mirror import Mirror
from overnight.workspace.recipe import Recipe

_MAX_MESSAGE_CHARACTERS = 8000
_MAX_TITLE_CHARACTERS = 72


@dataclass
class Job:
    platform: Platform
    ledger: Ledger
    secrets: Secrets = field(default_factory=Secrets)

    async def equip(self) -> None:
        """Get what this process may lack: the repository's secrets, and the run's commits."""
        agent, run = self.agent, self.run
        self.secrets = await self.platform.vault.of(locate(agent.repo_url).identity)
        self.ledger.redactor = Redactor(self.settings.credentials() | self.secrets.all)
        judged = (run.verification or {}).get("commit")
        needed = (
            agent.base_commit,
            run.start_commit,
            run.head_commit,
            agent.unpublished_commit,
            agent.pushed_commit,
            judged,
        )
        await commits.gather(self.platform, self.settings, agent, *needed)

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
            secrets=self.secrets,
            redactor=self.ledger.redactor,
            epoch=self.ledger.epoch,
            on_delay=self.ledger.progress,
        )

    @property
    def sandbox_name(self) -> str:
        return f"{self.run.id}-work"

    async def open_model(self) -> Model:
        settings, until = self.settings, self.run.fallback_until
        if settings.fallback_model and until and until > now():
            # The window and prices that were set describe the main model.
            return await open_model(settings.fallback_model, settings.overridden({"model": settings.fallback_model}))
        return await open_model(self.agent.model, settings)

    async def take_work(self, sandbox: Sandbox) -> str | None:
        """Commit the agent's changes in the mirror. None when there are none."""
        summary = clip(self.run.result or "", _MAX_MESSAGE_CHARACTERS)
        # `git am` would take such a line for the start of the patch.
        summary = re.sub(r"^(?=---|diff -|Index: |From )", " ", summary, flags=re.MULTILINE)
        is_first = self.run.start_commit == self.agent.base_commit
        title = self.run.title or (self.agent.name if is_first else headline(self.run.prompt, _MAX_TITLE_CHARACTERS))
        message = f"{title}\n\n{summary if summary != title else ''}".strip() + f"\n\nOvernight-Run: {self.run.id}\n"
        head = await checkout.take_work(sandbox, self.mirror, self.run.start_commit, self.ledger.redactor.text(message))
        if head:
            await commits.store(self.platform, self.agent, head, self.run.start_commit)
        return head

    async def leaks(self, head: str) -> list[str]:
        return await confidences.leaks(self.mirror, self.run.start_commit, head, self.ledger.redactor)

    async def save_log(self, name: str, text: str) -> None:
        await self.platform.blobs.put(
            f"{logs_folder(self.run.id)}/{name}", storable(self.ledger.redactor.text(text)).encode()
        )


def keep_work(tx: Transaction, head: str | None) -> None:
    tx.run.head_commit = tx.agent.unpublished_commit = head
    tx.run.saved_snapshot = tx.run.snapshot


async def log_names(platform: Platform, run_id: str) -> list[str]:
    return await platform.blobs.names(logs_folder(run_id))


async def read_log(platform: Platform, run_id: str, name: str) -> bytes:
    names = await log_names(platform, run_id)
    if name in names and (data := await platform.blobs.get(f"{logs_folder(run_id)}/{name}")) is not None:
        return data
    raise NotFoundError("log_not_found", f"The run has no log {name!r}. It has: {', '.join(names) or 'none yet'}.")


def logs_folder(run_id: str) -> str:
    return f"logs/{run_id}"
