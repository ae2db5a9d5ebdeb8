"""The life of one home's containers. A stopped container keeps its files, and starts again when it is attached."""

import asyncio
import contextlib
import hashlib
import os
import signal
import socket
import tarfile
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from overnight.errors import InputError, OvernightError
from overnight.sandbox import environment
from overnight.sandbox.client import Connection, unreachable
from overnight.sandbox.containers import furnishing, kit, layout
from overnight.sandbox.containers.archives import Archives
from overnight.sandbox.containers.furnishing import Furnishing
from overnight.sandbox.docker.engine import Engine, EngineError, first_words, is_missing, without_warnings
from overnight.sandbox.docker.relay import relay
from overnight.sandbox.hosts import check_listed
from overnight.sandbox.owned import OwnedSandboxes, Record, Running
from overnight.sandbox.proxy import Proxy
from overnight.sandbox.types import (
    Egress,
    ListedHosts,
    Progress,
    Sandbox,
    SandboxUnreachableError,
    checked,
    gone,
    quietly,
)
from overnight.settings import Settings

_EXIT_SECONDS = 5
_SPARE_PROCESSES = 64


class Docker(OwnedSandboxes):
    def __init__(
        self, settings: Settings, listed_hosts: ListedHosts, environ: Mapping[str, str], archives: Archives
    ) -> None:
        super().__init__(listed_hosts, environ)
        self._settings = settings
        self._archives = archives
        self._limits: Settings | None = None
        self._engine = Engine("podman" if settings.sandbox == "podman" else "docker", environ)
        self._furnishing = Furnishing(environ)
        self._records = settings.home / "sandboxes" / "containers"
        self._prefix = f"overnight-{hashlib.sha256(bytes(settings.home)).hexdigest()[:8]}-"

    async def check(self) -> None:
        check_listed(self._settings.allowed_hosts)
        name = f"probe-{uuid.uuid4().hex}"
        try:
            await self.create(name, egress=Egress(), env={})
            await self.destroy(name)
        except (SandboxUnreachableError, EngineError) as error:
            fix = f"Check that this works: {self._engine.name} run --rm {self._settings.sandbox_image} true"
            raise InputError("sandbox_unusable", f"No container can start. {error.message} {fix}") from None

    async def fingerprint(self) -> str:
        return self._settings.sandbox_image

    async def create(
        self,
        name: str,
        *,
        egress: Egress,
        env: Mapping[str, str],
        image: str | None = None,
        epoch: int = 0,
        container: str | None = None,
        on_progress: Progress = quietly,
    ) -> Sandbox:
        container = container or self._settings.sandbox_image
        async with self._lock(checked(name)):
            index = await self._archives.find(image) if image else None
            if image and not index:
                raise gone(image)
            await self._fenced_record(name, epoch)
            await self._remove(name)
            self._records.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                await self._make(name, container, on_progress)
                sandbox = await self._begin(
                    name, Record(egress=egress, env=dict(env), epoch=epoch, container=container)
                )
                await furnishing.require_tools(sandbox, container)
                if image and index:
                    await self._archives.load(sandbox, image, index)
            except OvernightError:
                with contextlib.suppress(OvernightError):
                    await self._remove(name)
                raise
            return sandbox

    async def freeze(self, name: str, image: str, *, epoch: int = 0) -> None:
        if await self._fenced_record(name, epoch) or not await self.has_image(image):
            await self.stop(name)
            await self._archives.save(await self.attach(name, epoch=epoch), image)
            async with self._lock(name):
                await self._remove(name)

    async def has_image(self, image: str) -> bool:
        return await self._archives.find(image) is not None

    async def names(self) -> set[str]:
        return await self._containers() | set(await self._archives.names())

    async def destroy(self, prefix: str) -> None:
        for name in await self._containers():
            if name.startswith(prefix):
                async with self._lock(name):
                    await self._remove(name)
        await self._archives.destroy(prefix)

    async def _containers(self) -> set[str]:
        listed = await self._engine("ps", "--all", "--filter", f"name={self._prefix}", "--format", "{{.Names}}")
        recorded = {path.stem for path in self._records.glob("*.json")}
        return {name.removeprefix(self._prefix) for name in listed.split()} | recorded

    async def _make(self, name: str, image: str, on_progress: Progress) -> None:
        words = await self._creation(name, image)
        try:
            await self._engine(*words)
        except EngineError as error:
            if not any(
                sign in error.said.lower() for sign in ("no such image", "image not known", "invalid reference")
            ):
                raise
            await on_progress(f"Pulling the image {image}")
            try:
                await self._engine("pull", "--quiet", image)
            except EngineError as refusal:
                fix = f"for a private one run `{self._engine.name} login`"
                raise furnishing.cannot_pull(image, refusal.said, fix) from None
            await self._engine(*words)
        archive = await asyncio.to_thread(_packed, await kit.provide(self._settings.cache))
        await self._engine("cp", "--archive=false", "-", f"{self._prefix}{name}:/", stdin=archive)

    async def _fitted(self) -> Settings:
        """An engine refuses more processors than it has, and its virtual machine may have little memory."""
        if not self._limits:
            facts = "{{.Host.CPUs}} {{.Host.MemTotal}}" if self._engine.name == "podman" else "{{.NCPU}} {{.MemTotal}}"
            processors, memory = map(int, (await self._engine("info", "--format", facts)).split())
            if not processors:
                raise unreachable(f"`{self._engine.name} info` gets no answer from the engine")
            limits = {
                "sandbox_cpus": min(self._settings.sandbox_cpus, processors),
                "sandbox_memory_mb": min(self._settings.sandbox_memory_mb, memory * 3 // 4 // 1024**2),
            }
            self._limits = self._settings.model_copy(update=limits)
        return self._limits

    async def _creation(self, name: str, image: str) -> list[str]:
        settings = await self._fitted()
        program, *arguments = layout.runner_command("pipes")
        memory = f"{settings.sandbox_memory_mb + layout.MEMORY_FOR_THE_RUNNER_MB}m"
        options = {
            "name": f"{self._prefix}{name}",
            "hostname": "sandbox",
            "user": f"{layout.USER}:{layout.USER}",
            "network": "none",
            "add-host": "sandbox:127.0.0.1",
            "cap-drop": "ALL",
            "security-opt": "no-new-privileges",
            "memory": memory,
            "memory-swap": memory,
            "cpus": settings.sandbox_cpus,
            "pids-limit": 2 * settings.sandbox_processes + _SPARE_PROCESSES,
            "shm-size": "1g",
            # What the runner says includes files and secrets.
            "log-driver": "none",
            "init": "false",
            "pull": "never",
            "workdir": "/",
            "entrypoint": program,
        }
        options |= {"runtime": settings.sandbox_runtime_class} if settings.sandbox_runtime_class else {}
        flags = [f"--{option}={value}" for option, value in options.items()]
        return ["create", "--interactive", "--no-healthcheck", *flags, "--", image, *arguments]

    async def _launch(self, name: str, record: Record, proxy: Proxy) -> Running:
        container = f"{self._prefix}{name}"
        ours, theirs = socket.socketpair()
        with theirs:
            words = (self._engine.program, "start", "--attach", "--interactive", container)
            client = await asyncio.create_subprocess_exec(
                *words,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=asyncio.subprocess.PIPE,
                env=self._environ,
                start_new_session=True,
            )
        # This carries all that the container writes to its standard error, for as long as it lives.
        complaint = asyncio.create_task(first_words(cast(asyncio.StreamReader, client.stderr)))
        connection = Connection(*await asyncio.open_connection(sock=ours))
        relaying = asyncio.create_task(asyncio.sleep(0))

        async def end(failure: OvernightError) -> None:
            connection.close(failure)
            relaying.cancel()
            try:
                await asyncio.wait_for(client.wait(), _EXIT_SECONDS)
            except TimeoutError:
                with contextlib.suppress(OvernightError):
                    await self._engine("kill", container)
                with contextlib.suppress(ProcessLookupError):
                    # A wrapper's children would keep the pipe open, and so this waiting.
                    os.killpg(client.pid, signal.SIGKILL)
                await client.wait()

        try:
            await self._configure(connection, record)
        except BaseException as error:
            await end(unreachable("it did not start"))
            if isinstance(error, SandboxUnreachableError):
                raise _why(name, record, without_warnings(await complaint)) from None
            raise
        relaying = asyncio.create_task(relay(connection, proxy))
        return Running(record, connection, proxy, end)

    async def _configure(self, connection: Connection, record: Record) -> None:
        hello, _ = await connection.ask("hello")
        if hello.get("configured"):
            raise unreachable("it is still running for an earlier owner")
        await connection.ask(
            "configure",
            **environment.configuration(await self._fitted(), record.epoch, own_user=False),
            **self._furnishing.of(hello.get("environ"), record.env),
        )

    async def _remove(self, name: str) -> None:
        await self._stop(name, gone(name))
        self._record_file(name).unlink(missing_ok=True)
        try:
            await self._engine("rm", "--force", "--volumes", f"{self._prefix}{name}")
        except EngineError as error:
            if not is_missing(error.said):
                raise

    def _record_file(self, name: str) -> Path:
        return self._records / f"{checked(name)}.json"


def _why(name: str, record: Record, complaint: str) -> OvernightError:
    if is_missing(complaint):
        return gone(name)
    if "exec" in complaint.lower() and any(sign in complaint.lower() for sign in ("no such file", "exec format")):
        return furnishing.cannot_start(record.container or "", complaint)
    return unreachable(complaint or "its container ended without a word")


def _packed(folder: Path) -> Path:
    """The kit as the engine takes it. It is copied in, not mounted, since the engine may be on another machine."""
    archive = folder.with_name(f"{folder.name}.tar")
    if archive.exists():
        return archive

    def owned(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = layout.USER if f"/{member.name}" in layout.WRITABLE.values() else 0
        member.uname = member.gname = ""
        return member

    draft = folder.with_name(f"{uuid.uuid4().hex}.part")
    with tarfile.open(draft, "w") as packed:
        for part, place in (layout.READ_ONLY | layout.WRITABLE).items():
            packed.add(folder / part, place, filter=owned)
    return draft.replace(archive)
