"""The life of sandboxes and images under one home."""

import asyncio
import contextlib
import re
import sys
import uuid
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from overnight import programs
from overnight.errors import InputError, OvernightError
from overnight.sandbox import environment
from overnight.sandbox.bubblewrap import folders, launch, view
from overnight.sandbox.bubblewrap.folders import Folder, Record, gone
from overnight.sandbox.bubblewrap.launch import Machine, Process
from overnight.sandbox.client import RunnerSandbox, unreachable
from overnight.sandbox.hosts import parse_host
from overnight.sandbox.proxy import Proxy
from overnight.sandbox.types import WORKSPACE, Egress, FencedError, ListedHosts, Sandbox, SandboxUnreachableError
from overnight.settings import Settings
from overnight.text import from_output

_MEGABYTE = 1024 * 1024


@dataclass(frozen=True)
class _Running:
    folder: Folder
    record: Record
    process: Process
    proxy: Proxy


class Bubblewrap:
    """Holds the one connection to each of its sandboxes, which end when it does."""

    def __init__(self, settings: Settings, listed_hosts: ListedHosts, environ: Mapping[str, str]) -> None:
        self._settings = settings
        self._listed_hosts = listed_hosts
        self._environ = environ
        self._root = settings.home / "sandboxes"
        self._machine: Machine | None = None
        self._has_started_one = False
        self._running: dict[str, _Running] = {}
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def check(self) -> None:
        for pattern in self._settings.allowed_hosts:
            try:
                parse_host(pattern)
            except InputError as error:
                raise InputError("invalid_setting", f"In OVERNIGHT_ALLOWED_HOSTS, {error.message}") from None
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
        self, name: str, *, egress: Egress, env: Mapping[str, str], image: str | None = None, epoch: int = 0
    ) -> Sandbox:
        folder = self._folder(name)
        await self._survey()
        async with self._lock(name):
            if image is not None and not await self.has_image(image):
                raise gone(image)
            if folder.exists():
                _fence(await asyncio.to_thread(folder.load), epoch)
            await self._remove(name)
            folder.path.mkdir(parents=True)
            if image is None:
                folder.files.mkdir()
            else:
                await folders.copy(self._image(image), folder.files)
            record = Record(egress=egress, env=dict(env), epoch=epoch)
            await asyncio.to_thread(folder.save, record)
            return _handle(name, await self._start(folder, record), epoch, restarted=False)

    async def attach(self, name: str, *, epoch: int = 0) -> Sandbox:
        async with self._lock(name):
            running = self._running.get(name)
            restarted = running is None or not running.process.connection.is_open or not running.folder.exists()
            if running is None or restarted:
                await self._stop(name, unreachable("it stopped"))
                folder = self._folder(name)
                record = await asyncio.to_thread(folder.load)
                _fence(record, epoch)
                running = await self._start(folder, record)
            await running.process.connection.ask("attach", epoch=epoch)
            if epoch > running.record.epoch:
                running.record.epoch = epoch
                try:
                    await asyncio.to_thread(running.folder.save, running.record)
                except FileNotFoundError:
                    raise gone(name) from None
            return _handle(name, running, epoch, restarted=restarted)

    async def stop(self, name: str) -> None:
        async with self._lock(name):
            await self._stop(name, unreachable("it was stopped"))

    async def freeze(self, name: str, image: str) -> None:
        folder, target = self._folder(name), self._image(image)
        async with self._lock(name):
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

    async def close(self) -> None:
        await asyncio.gather(*(self.stop(name) for name in {*self._running, *self._locks}))

    async def _survey(self) -> Machine:
        if sys.platform != "linux":
            raise InputError(
                "sandbox_unusable",
                "Sandboxes need Linux, and Overnight runs nothing without one. Use a Linux virtual machine or WSL 2.",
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
                self._machine = Machine(bwrap, seen, user)
            return self._machine

    async def _start(self, folder: Folder, record: Record) -> _Running:
        async def remember(reached: frozenset[str]) -> None:
            record.reached = reached
            await asyncio.to_thread(folder.save, record)

        machine = await self._survey()
        proxy = Proxy(record.egress, self._listed_hosts, self._environ, record.reached, remember)
        async with contextlib.AsyncExitStack() as on_failure:
            with await folder.claim() as lock:
                on_failure.push_async_callback(proxy.close)
                await proxy.listen(launch.listen(folder.proxy_socket))
                process = await launch.launch(machine, folder, lock)
            on_failure.push_async_callback(process.end, unreachable("it did not start"))
            try:
                await self._configure(process, machine, record)
            except SandboxUnreachableError:
                if not folder.exists():
                    raise gone(folder.path.name) from None
                complaint = await asyncio.to_thread(launch.complaint, folder, machine.bwrap)
                # On a machine that can start sandboxes, this one was killed or ran short of something.
                raise unreachable(complaint) if self._has_started_one else launch.unusable(complaint) from None
            on_failure.pop_all()
        self._has_started_one = True
        running = self._running[folder.path.name] = _Running(folder, record, process, proxy)
        return running

    async def _configure(self, process: Process, machine: Machine, record: Record) -> None:
        await process.connection.ask(
            "configure",
            epoch=record.epoch,
            env=environment.expand(machine.view.variables, record.env),
            workspace=WORKSPACE,
            journal=view.JOURNAL,
            limits={
                "memory": self._settings.sandbox_memory_mb * _MEGABYTE,
                "processes": self._settings.sandbox_processes,
                "output": self._settings.sandbox_output_mb * _MEGABYTE,
            },
            proxy_socket=launch.PROXY_SOCKET,
            proxy_port=environment.PROXY_PORT,
            tunnels=machine.view.tunnels,
        )

    async def _stop(self, name: str, failure: OvernightError) -> None:
        if running := self._running.get(name):
            await running.process.end(failure)
            await running.proxy.close()
            del self._running[name]

    async def _remove(self, name: str) -> None:
        await self._stop(name, gone(name))
        folder = Folder(self._root / "live" / name)
        with await folder.claim() if folder.exists() else contextlib.nullcontext():
            await folders.discard(folder.path)

    def _lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    def _folder(self, name: str) -> Folder:
        return Folder(self._root / "live" / _checked(name))

    def _image(self, name: str) -> Path:
        return self._root / "images" / _checked(name)

    def _list(self, kind: str, prefix: str) -> list[Path]:
        return [path for path in (self._root / kind).glob("*") if path.name.startswith(prefix)]


def _handle(name: str, running: _Running, epoch: int, *, restarted: bool) -> Sandbox:
    return RunnerSandbox(name, running.process.connection, running.proxy, epoch=epoch, restarted=restarted)


def _fence(record: Record, epoch: int) -> None:
    if epoch < record.epoch:
        raise FencedError("fenced", f"Attempt {record.epoch} has taken the sandbox over from attempt {epoch}.")


def _checked(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9-]{1,63}", name):
        raise ValueError(f"{name!r} is not the name of a sandbox or image")
    return name
