"""One attempt at one stage of a run, with everything that the stages share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sqlmodel import select

from overnight.agent.mcp import sealing
from overnight.agent.mcp.servers import McpServer
from overnight.agent.window import Window
from overnight.closing import closing
from overnight.errors import OvernightError
from overnight.models.catalog import is_same, open_model, settings_of
from overnight.models.jobs import Purpose, fallbacks_for, model_for
from overnight.models.types import Model
from overnight.redaction import Redactor
from overnight.runs import commit_message, commits
from overnight.runs.borrowing import Borrower
from overnight.runs.learning.weights import serving
from overnight.runs.logs import logs_folder
from overnight.runs.platform import Platform
from overnight.runs.trades import TRAITS
from overnight.sandbox.types import Sandbox
from overnight.settings import Settings
from overnight.states import Trade
from overnight.store import inbox, sweeps
from overnight.store.ledger import Ledger, Transaction
from overnight.store.secrets import Secrets
from overnight.store.tables import Agent, Exam, Input, Project, Run, Toolset, now
from overnight.sweeps import committed
from overnight.text import storable
from overnight.workspace import authorship, checkout, submodules
from overnight.workspace.environment import Environment, SetupResult
from overnight.workspace.git import GitError
from overnight.workspace.location import locate
from overnight.workspace.mirror import Mirror
from overnight.workspace.recipe import Recipe
from overnight.workspace.submodules import Submodule


@dataclass
class Job:
    platform: Platform
    ledger: Ledger
    secrets: Secrets = field(default_factory=Secrets)
    toolset: Toolset | None = None
    servers: list[McpServer] = field(default_factory=list)
    offline: bool = False
    project: Project | None = None

    async def equip(self) -> None:
        """Get what this process may lack: the repository's secrets, and the run's commits."""
        agent, run = self.agent, self.run
        await self.platform.refresh()
        secrets = await self.platform.vault.of(locate(agent.repo_url).identity)
        self.secrets = Secrets() if agent.untrusted else secrets
        if agent.project_id:
            self.project = await self.platform.database.read(lambda session: session.get(Project, agent.project_id))
        if agent.trade == Trade.APPRENTICE:
            # Nobody asked for the task again, so what its commands did with a secret must not be done again.
            self.secrets = secrets.for_setup_only()
            self.offline = True
        if agent.trade == Trade.EXAMINEE:
            # A registry that set-up used may have a later release, with the real fix in it.
            online = select(Exam.online).filter_by(agent_id=agent.id)
            self.offline = not await self.platform.database.read(lambda session: session.exec(online).one())
        self.toolset = await self.platform.database.read(lambda session: session.get(Toolset, agent.id))
        self.servers = await sealing.unseal(self.platform.keyring, self.toolset.sealed) if self.toolset else []
        theirs = {name: value for server in self.servers for name, value in server.secrets().items()}
        self.ledger.redactor = Redactor(self.settings.credentials() | secrets.all | theirs | await self._committed())
        judged = (run.verification or {}).get("commit")
        needed = (
            agent.base_commit,
            self.trusted_commit,
            run.start_commit,
            run.head_commit,
            agent.unpublished_commit,
            agent.pushed_commit,
            judged,
            *run.parents,
        )
        self.mirror = await commits.gather(self.platform, self.settings, agent, *needed)

    async def _committed(self) -> dict[str, str]:
        """The secrets that a sweep found in the repository itself."""
        if not self.agent.is_swept:
            return {}
        sweep = await self.platform.database.read(lambda session: sweeps.sweep_of(session, self.agent.id))
        if not (sweep and sweep.commit and sweep.secrets):
            return {}
        mirror = await commits.gather(self.platform, self.settings, self.agent, sweep.commit)
        return await committed.values(mirror, sweep.commit, sweep.secrets)

    @property
    def run(self) -> Run:
        return self.ledger.run

    @property
    def agent(self) -> Agent:
        return self.ledger.agent

    @property
    def trusted_commit(self) -> str:
        """Whose rules and submodules count. In a project, the base is agents' work."""
        return self.project.accepted if self.project else self.agent.base_commit

    @property
    def settings(self) -> Settings:
        return self.platform.settings_for(self.agent.project_id or self.run.id)

    @cached_property
    def mirror(self) -> Mirror:
        """The same for a whole attempt, even if the repository is renamed meanwhile."""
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
            find_submodules=self._submodules,
            offline=self.offline,
        )

    @cached_property
    def _borrower(self) -> Borrower:
        login = (self.agent.requester or {}).get("login")

        async def may_use(repository: str) -> bool:
            return repository in self.agent.borrowed

        limit = None if self.agent.may_borrow_more else may_use
        return Borrower(self.platform, self.settings, locate(self.agent.repo_url), login, limit)

    async def _submodules(self, commit: str) -> list[Submodule]:
        url, base = self.agent.repo_url, self.trusted_commit
        return await submodules.gather(self.mirror, url, base, commit, self._borrower.fetch)

    @property
    def sandbox_name(self) -> str:
        return f"{self.run.id}-work"

    @property
    def purpose(self) -> Purpose:
        usual = TRAITS[self.agent.trade].purpose
        return Purpose.PLAN if self.run.planning and usual == Purpose.CODE else usual

    @property
    def fallbacks(self) -> list[str]:
        if not TRAITS[self.agent.trade].falls_back:
            return []
        return [name for name in fallbacks_for(self.settings, self.purpose) if not is_same(name, self._first_choice)]

    @property
    def _first_choice(self) -> str:
        """A model that a person chose for this agent plans too."""
        usual = is_same(self.agent.model, model_for(self.settings, Purpose.CODE) or "")
        planner = model_for(self.settings, Purpose.PLAN) if usual and self.purpose == Purpose.PLAN else None
        return planner or self.agent.model

    async def open_model(self) -> Model:
        settings, run, names = self.settings, self.run, [self._first_choice, *self.fallbacks]
        name = names[run.fallback % len(names) if run.fallback_until and run.fallback_until > now() else 0]
        # A shell's window and prices are for the model that its command names. The server's are not, or naming a dear
        # model would get it at the price of a cheap one.
        is_chosen = name == self.agent.model and not is_same(name, model_for(settings, self.purpose) or "")
        keeps_them = is_chosen and not (settings is self.platform.settings and model_for(settings, Purpose.CODE))
        settings = settings if keeps_them else settings_of(name, settings)
        return await open_model(
            await serving.name_for(self.platform, self.ledger, name, settings), settings, self.purpose
        )

    def window(self, model: Model) -> Window:
        # The trainer cuts a conversation's end off, and that is where its summary is.
        longest = self.settings.weights_tokens if self.agent.trade == Trade.APPRENTICE else None
        return Window.of(model, self.settings, self.run, longest)

    async def open_window(self) -> Window:
        """For a stage that composes a prompt and makes no request."""
        async with closing(await self.open_model()) as model:
            return self.window(model)

    async def inputs(self) -> Sequence[Input]:
        """All that the model has been given by people."""
        return await self.platform.database.read(lambda session: inbox.read(session, self.agent.id))

    async def take_work(self, sandbox: Sandbox) -> str | None:
        """Commit the agent's changes in the mirror. None when there are none."""
        start, parents = self.run.start_commit, self.run.parents
        work = await checkout.take_work(sandbox, self.mirror, start)
        if not work and not parents:
            return None
        message = commit_message.compose(self.agent, self.run, self.ledger.redactor)
        async with authorship.author(self.settings) as author:
            try:
                head = await self.mirror.commit(f"{work or start}^{{tree}}", parents or [start], message, author)
            except GitError as error:
                fix = "OVERNIGHT_SIGNING_KEY must be an OpenSSH key without a passphrase, and git 2.34 or newer"
                raise OvernightError("signing_failed", f"{error.message} {fix}.") if author.signing else error from None
        await commits.store(self.platform, self.mirror, self.agent.id, head)
        return head

    async def save_log(self, name: str, text: str) -> None:
        await self.platform.blobs.put(
            f"{logs_folder(self.run.id)}/{name}", storable(self.ledger.redactor.text(text)).encode()
        )


def keep_work(tx: Transaction, head: str | None) -> None:
    tx.run.head_commit = tx.agent.unpublished_commit = head
    tx.run.saved_snapshot = tx.run.snapshot
