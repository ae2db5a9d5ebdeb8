"""The life of sandboxes and images under one home."""

import asyncio
import contextlib
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path

from overnight import programs
from overnight.errors import InputError
from overnight.sandbox import environment
from overnight.sandbox.bubblewrap import folders, launch, view
from overnight.sandbox.bubblewrap.folders import Folder
from overnight.sandbox.bubblewrap.launch import Machine
from overnight.sandbox.client import unreachable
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
from overnight.text import from_output


class Bubblewrap(OwnedSandboxes):
    def __init__(self, settings: Settings, listed_hosts: ListedHosts, environ: Mapping[str, str]) -> None:
        super().__init__(listed_hosts, environ)
        self._settings = settings
        self._root = settings.home / "sandboxes"
        self._machine: Machine | None = None
        self._has_started_one = False

    async def check(self) -> None:
        check_listed(self._settings.allowed_hosts)
        name = f"probe-{uuid.uuid4().hex}"
        try:
            sandbox = await self.create(name, egress=Egress(), env={})
            result = await sandbox.run("git --version && rg --version", timeout=60)
        finally:
            await self.destroy(name)
        if not result.ok:
            raise InputError(
                "sandbox_unusable",
                f"A sandbox starts, but cannot run bash, git and rg: {from_output(result.head).strip()}. "
                "Install what is missing, or name its folder in OVERNIGHT_SANDBOX_PATHS.",
            )

    async def fingerprint(self) -> str:
        seen = (await self._survey()).view
        return ascii((seen.variables.get("PATH"), sorted(map(str, seen.shown))))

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
        folder = self._folder(name)
        await self._survey()
        async with self._lock(name):
            if image is not None and not await self.has_image(image):
                raise gone(image)
            await self._fenced_record(name, epoch)
            await self._remove(name)
            folder.path.mkdir(parents=True)
            if image is None:
                folder.files.mkdir()
            else:
                await folders.copy(self._image(image), folder.files)
            return await self._begin(name, Record(egress=egress, env=dict(env), epoch=epoch))

    async def freeze(self, name: str, image: str, *, epoch: int = 0) -> None:
        folder, target = self._folder(name), self._image(image)
        async with self._lock(name):
            await self._fenced_record(name, epoch)
            await self._stop(name, gone(name))
            if folder.exists():
                with await folder.claim():
                    await folders.make_readable(folder.files)
                    target.parent.mkdir(exist_ok=True)
                    async with self._lock(f"image {image}"):
                        await folders.discard(target)
                        folder.files.rename(target)
            elif not target.exists():
                raise gone(name)
            await folders.discard(folder.path)

    async def has_image(self, image: str) -> bool:
        return self._image(image).is_dir()

    async def names(self) -> set[str]:
        return {path.name for kind in ("live", "images") for path in await asyncio.to_thread(self._list, kind, "")}

    async def destroy(self, prefix: str) -> None:
        names = {path.name for path in await asyncio.to_thread(self._list, "live", prefix)}
        for name in names | {name for name in self._running if name.startswith(prefix)}:
            async with self._lock(name):
                await self._remove(name)
        for path in await asyncio.to_thread(self._list, "images", prefix):
            await folders.discard(path)

    async def _survey(self) -> Machine:
        if sys.platform != "linux":
            raise InputError(
                "sandbox_unusable",
                "bubblewrap needs Linux. Install Docker or Podman, and set OVERNIGHT_SANDBOX to its name.",
            )
        async with self._lock("the machine"):
            if self._machine is None:
                try:
                    bwrap = await programs.provide(programs.BWRAP, self._settings.cache)
                    ripgrep = await programs.provide(programs.RIPGREP, self._settings.cache)
                except InputError as error:
                    raise InputError("sandbox_unusable", error.message) from error
                # Sandboxes hold private code, and set-uid files of a command's making.
                self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
                user = launch.choose_user()
                seen = await asyncio.to_thread(view.survey, self._settings, self._environ, ripgrep, user.id)
                runner = await asyncio.to_thread(launch.compile_runner, self._settings.home / "runner")
                self._machine = Machine(bwrap, seen, user, runner)
            return self._machine

    async def _launch(self, name: str, record: Record, proxy: Proxy) -> Running:
        folder, machine = self._folder(name), await self._survey()
        with await folder.claim() as lock:
            try:
                await proxy.listen(launch.listen(folder.proxy_socket))
                process = await launch.launch(machine, folder, lock)
            except FileNotFoundError:
                if folder.exists():
                    raise
                raise gone(name) from None
        async with contextlib.AsyncExitStack() as on_failure:
            on_failure.push_async_callback(process.end, unreachable("it did not start"))
            try:
                await process.connection.ask(
                    "configure",
                    **environment.configuration(self._settings, record.epoch, own_user=True),
                    env=environment.expand(machine.view.variables, record.env),
                    proxy_socket=launch.PROXY_SOCKET,
                    tunnels=machine.view.tunnels,
                )
            except SandboxUnreachableError:
                if not folder.exists():
                    raise gone(name) from None
                complaint = await asyncio.to_thread(launch.complaint, folder, machine.bwrap)
                # On a machine that can start sandboxes, this one was killed or ran short of something.
                raise unreachable(complaint) if self._has_started_one else launch.unusable(complaint) from None
            on_failure.pop_all()
        self._has_started_one = True
        return Running(record, process.connection, proxy, process.end)

    def _record_file(self, name: str) -> Path:
        return self._folder(name).record

    def _exists(self, name: str) -> bool:
        return self._folder(name).exists()

    async def _remove(self, name: str) -> None:
        await self._stop(name, gone(name))
        folder = Folder(self._root / "live" / name)
        with await folder.claim() if folder.exists() else contextlib.nullcontext():
            await folders.discard(folder.path)

    def _folder(self, name: str) -> Folder:
        return Folder(self._root / "live" / checked(name))

    def _image(self, name: str) -> Path:
        return self._root / "images" / checked(name)

    def _list(self, kind: str, prefix: str) -> list[Path]:
        return [path for path in (self._root / kind).glob("*") if path.name.startswith(prefix)]
