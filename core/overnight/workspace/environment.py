"""Sandboxes that hold a repository, set up and ready to run its checks."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from overnight.closing import closing
from overnight.errors import OvernightError
from overnight.redaction import Redactor
from overnight.sandbox.types import CommandResult, Egress, Progress, Sandbox, Sandboxes, quietly
from overnight.schema import Schema
from overnight.store.secrets import Secrets
from overnight.text import clip, from_output, headline
from overnight.workspace import checkout, confidences, services, submodules
from overnight.workspace.confidences import Confided
from overnight.workspace.mirror import Mirror
from overnight.workspace.recipe import Recipe
from overnight.workspace.submodules import Submodule

SETUP_ADVICE = "To mend it, commit a working `setup` in .overnight.toml. It gets no input and no terminal."
OFFLINE = "In this run the network is closed, even to the package registry. What set-up installed is in place."
_LOG_BYTES_AT_EACH_END = 512 * 1024
ENDINGS = {
    "timed_out": "ran out of time (OVERNIGHT_SETUP_TIMEOUT)",
    "out_of_memory": "ran out of memory (OVERNIGHT_SANDBOX_MEMORY_MB)",
    "too_many_processes": "started too many processes (OVERNIGHT_SANDBOX_PROCESSES)",
    "too_much_output": "printed too much (OVERNIGHT_SANDBOX_OUTPUT_MB)",
    "unknown": "was interrupted",
}


class SetupError(OvernightError):
    def __init__(self, problem: str, log: str) -> None:
        super().__init__("setup_failed", f"{problem}\n{SETUP_ADVICE}")
        self.problem = problem
        """Without the advice, which is for people: a model would take it for part of its task."""
        self.log = log


class SetupResult(Schema):
    """What set-up on the base commit taught us."""

    hosts: frozenset[str] = frozenset()
    problem: str | None = None
    """Why set-up failed, if the run goes on all the same."""
    stale_since: str | None = None
    """When the earlier result that stands in for the failed one was made."""
    image: str | None = None
    """Set if other runs share it."""
    reused: bool = False


Share = Callable[[SetupResult], Awaitable[str]]
"""Names the image for a result that worked."""


@dataclass
class Environment:
    sandboxes: Sandboxes
    mirror: Mirror
    base: str
    recipe: Recipe
    name: str
    """The start of the name of every sandbox and image made here."""
    setup_timeout: float
    setup: SetupResult = field(default_factory=SetupResult)
    never_set_up: set[str] = field(default_factory=set)
    """Commits that need a set-up of their own and got the base's, since it now fails on both."""
    secrets: Secrets = field(default_factory=Secrets)
    redactor: Redactor = field(default_factory=Redactor)
    epoch: int = 0
    on_delay: Progress = quietly
    """Told why a sandbox is slow to start."""
    find_submodules: Callable[[str], Awaitable[list[Submodule]]] | None = None
    """Those of a commit."""
    offline: bool = False
    """Only set-up has a network, and not even that after a change to its named inputs."""
    accepted_hosts: frozenset[str] | None = None
    """Set if agents wrote the base. Set-up then gets only the hosts that it used on people's code, and no secrets."""

    async def fill_submodules(self, sandbox: Sandbox, commit: str) -> None:
        if self.find_submodules:
            await submodules.check_out(sandbox, await self.find_submodules(commit))

    async def prepare(self, on_progress: Progress = quietly, share: Share | None = None) -> str:
        """Set the base commit up, with the internet open, and keep the result. Returns the log."""
        name = f"{self.name}-setup"
        is_trusted, accepted = self.accepted_hosts is None, self.accepted_hosts or frozenset()
        egress = Egress(any_public_host=is_trusted, hosts=accepted | frozenset(self.recipe.hosts))
        secrets = self.secrets.all if is_trusted else self.secrets.everywhere
        async with closing(await self._create(name, egress, secrets)) as sandbox:
            await checkout.clone(sandbox, self.mirror, self.base)
            await self.fill_submodules(sandbox, self.base)
            try:
                log, problem = await self._set_up(sandbox, on_progress), None
            except SetupError as error:
                if not self.recipe.setup_detected:
                    raise
                log, problem = error.log, error.problem
            for path in await confidences.scrub(sandbox, self.secrets.setup_only):
                log += f"[A secret that is for set-up only was blanked out of {path}.]\n"
            await checkout.settle(sandbox, self.mirror, self.base)
            result = SetupResult(hosts=accepted | await sandbox.hosts_reached(), problem=problem)
        await self._keep(name, result, None if problem else share)
        return log

    async def advance(self, prepared_on: str, share: Share) -> None:
        """Turn the image of an ancestor into the base's, without running set-up."""
        name = f"{self.name}-setup"
        async with closing(await self.start(name)) as sandbox:
            await checkout.start_from(sandbox, self.mirror, prepared_on, self.base)
            await self.fill_submodules(sandbox, self.base)
        await self._keep(name, self.setup, share)

    async def _keep(self, sandbox: str, result: SetupResult, share: Share | None) -> None:
        self.setup = result.model_copy(update={"image": await share(result) if share else None})
        await self.sandboxes.freeze(sandbox, self._image, epoch=self.epoch)

    async def is_prepared(self) -> bool:
        return await self.sandboxes.has_image(self._image)

    async def clear_checks(self) -> None:
        """Remove the sandboxes of a verification that a crash cut short."""
        await self.sandboxes.destroy(f"{self.name}-check-")

    async def start(self, name: str) -> Sandbox:
        """A sandbox as set-up left the base commit, without its services."""
        egress = Egress() if self.offline else self._egress
        return await self._create(name, egress, self.secrets.everywhere, self._image)

    async def attach(self, name: str) -> Sandbox:
        return Confided(await self.sandboxes.attach(name, epoch=self.epoch), self.secrets.everywhere, self.redactor)

    @asynccontextmanager
    async def fresh(self, commit: str) -> AsyncIterator[Sandbox]:
        """A sandbox that no agent has touched, holding the base commit or a descendant of it."""
        name = f"{self.name}-check-{uuid.uuid4().hex[:8]}"
        try:
            anew = await self._set_up_again(name, commit) if await self._changes_setup(commit) else None
            async with closing(anew or await self.start(name)) as sandbox:
                if not anew and commit != self.base:
                    await checkout.switch(sandbox, self.mirror, self.base, commit)
                    await self.fill_submodules(sandbox, commit)
                if problem := await self._start_services(sandbox):
                    # A busy machine or a broken service is not the change's fault.
                    if commit == self.base or await self._services_fail_on_base(name):
                        raise service_failed(problem)
                    raise SetupError(problem, problem)
                yield sandbox
        finally:
            await asyncio.shield(self.sandboxes.destroy(name))

    @property
    def _image(self) -> str:
        return self.setup.image or f"{self.name}-base"

    @property
    def _egress(self) -> Egress:
        return Egress(hosts=self.setup.hosts | frozenset(self.recipe.hosts))

    async def _create(self, name: str, egress: Egress, secrets: Mapping[str, str], image: str | None = None) -> Sandbox:
        sandbox = await self.sandboxes.create(
            name,
            egress=egress,
            env=self.recipe.env,
            image=image,
            epoch=self.epoch,
            container=self.recipe.image,
            on_progress=self.on_delay,
        )
        return Confided(sandbox, secrets, self.redactor)

    async def _start_services(self, sandbox: Sandbox) -> str | None:
        wanted = [service for service in self.recipe.services if service.kind != "terminal"]
        return await services.start(sandbox, wanted, quietly)

    async def _services_fail_on_base(self, name: str) -> bool:
        async with closing(await self.start(name)) as sandbox:
            return await self._start_services(sandbox) is not None

    async def _changes_setup(self, commit: str) -> bool:
        changes = [] if commit == self.base else await self.mirror.changes(self.base, commit)
        return bool(self.recipe.inputs_among(change.path for change in changes))

    async def _set_up_again(self, name: str, commit: str) -> Sandbox | None:
        """None: it fails as on the base, so the earlier result must stand in for this commit too."""
        sandbox = await self._bare(name, commit)
        try:
            await self._set_up(sandbox, quietly)
        except SetupError:
            if self.setup.problem and not self.setup.stale_since:
                return sandbox
            # The base's result may be hours old, and a change is not to blame for what has broken since.
            if not self.setup.problem and await self._works_on_base(name):
                raise
            self.never_set_up.add(commit)
            return None
        return sandbox

    async def _works_on_base(self, name: str) -> bool:
        with suppress(SetupError):
            await self._set_up(await self._bare(name, self.base), quietly)
            return True
        return False

    async def _bare(self, name: str, commit: str) -> Sandbox:
        """From nothing, because set-up need not be repeatable. It now runs the agent's code, so it is not trusted."""
        # With a network, the change could pin a later release. If any file is an input, every change needs it.
        is_closed = self.offline and self.recipe.setup_inputs is not None
        sandbox = await self._create(name, Egress() if is_closed else self._egress, self.secrets.everywhere)
        await checkout.clone(sandbox, self.mirror, commit)
        await self.fill_submodules(sandbox, commit)
        return sandbox

    async def _set_up(self, sandbox: Sandbox, on_progress: Progress) -> str:
        log = ""
        for command in self.recipe.setup:
            await on_progress(f"Set-up: {headline(command, 100)}")
            result = await sandbox.run(command, timeout=self.setup_timeout, keep=_LOG_BYTES_AT_EACH_END)
            output = from_output(result.head + (b"\n[...]\n" if result.omitted else b"") + result.tail)
            log += f"$ {command}\n{output}\n"
            if not result.ok:
                raise SetupError(_explain(command, result, output), log)
        return log


def service_failed(problem: str) -> OvernightError:
    return OvernightError("service_failed", f"{problem}\nTo mend it, commit a working service in .overnight.toml.")


def _explain(command: str, result: CommandResult, output: str) -> str:
    ending = ENDINGS.get(result.ending, f"exited with {result.exit_code}")
    lines = [
        f"The set-up command `{headline(command, 200)}` {ending}.",
        *(refusal.message for refusal in result.refusals),
        clip(output.strip(), 2000),
    ]
    return "\n".join(filter(None, lines))
