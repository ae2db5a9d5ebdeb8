"""The life of a namespace's sandboxes. All that is known of one is in its pod, so any worker can take it over."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Mapping
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from overnight.closing import closing
from overnight.errors import InputError, OvernightError
from overnight.sandbox import addresses, environment
from overnight.sandbox.client import Connection, unreachable
from overnight.sandbox.containers import furnishing
from overnight.sandbox.containers.archives import Archives
from overnight.sandbox.containers.furnishing import Furnishing
from overnight.sandbox.hosts import check_listed, split
from overnight.sandbox.kubernetes import confinement, handle, pods, tickets
from overnight.sandbox.kubernetes.api import Api
from overnight.sandbox.kubernetes.handle import PodSandbox
from overnight.sandbox.kubernetes.pods import Pod
from overnight.sandbox.kubernetes.supply import Supply, explain_ending
from overnight.sandbox.runner.frames import Header
from overnight.sandbox.types import (
    Egress,
    ListedHosts,
    Progress,
    SandboxGoneError,
    SandboxUnreachableError,
    checked,
    fence,
    gone,
    quietly,
)
from overnight.settings import Settings

# The API learns of a pod's end some seconds after its connections do, and of its start before its runner listens.
_STATUS_SECONDS = 15
_ADDRESS_SECONDS = 30
_EGRESS = TypeAdapter(Egress)


class Kubernetes:
    def __init__(
        self, settings: Settings, listed_hosts: ListedHosts, environ: Mapping[str, str], archives: Archives
    ) -> None:
        settings.require(
            "Kubernetes sandboxes", "sandbox_namespace", "sandbox_kit_image", "sandbox_key", "egress_proxy"
        )
        self._settings = settings
        self._listed_hosts = listed_hosts
        self._archives = archives
        self._key = settings.sandbox_key.get_secret_value().encode() if settings.sandbox_key else b""
        self._api = Api(settings.sandbox_namespace or "", environ)
        self._supply = Supply(self._api, settings, self._key)
        self._furnishing = Furnishing(environ)
        self._handles: list[PodSandbox] = []
        self._gateway: tuple[float, tuple[str, int]] | None = None
        self._probing: asyncio.Task[None] | None = None
        self.is_confined: bool | None = None
        """Whether the cluster enforces the sandboxes' NetworkPolicy, once that has been tried."""

    async def check(self) -> None:
        check_listed(self._settings.allowed_hosts)
        await self._probe()

    async def fingerprint(self) -> str:
        return f"{self._settings.sandbox_image} {pods.node_selector(self._settings)[pods.ARCHITECTURE]}"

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
    ) -> PodSandbox:
        checked(name)
        if not (self.is_confined or self._settings.waive_network_policy):
            await self._share_probe(on_progress)
        index = await self._archives.find(image) if image else None
        if image and not index:
            raise gone(image)
        sandbox = await self._create(name, egress, env, epoch, container or self._settings.sandbox_image, on_progress)
        async with contextlib.AsyncExitStack() as on_failure:
            on_failure.push_async_callback(sandbox.close)
            if image and index:
                await self._archives.load(sandbox, image, index)
            on_failure.pop_all()
        return sandbox

    async def attach(self, name: str, *, epoch: int = 0) -> PodSandbox:
        sandbox = await self._open(name, await self._pod(name), epoch)
        try:
            await sandbox.attach()
        except BaseException:
            await sandbox.close()
            raise
        return sandbox

    async def stop(self, name: str) -> None:
        with contextlib.suppress(SandboxGoneError):
            async with closing(await self._open(name, await self._pod(name), 0)) as sandbox:
                await sandbox.stop()

    async def freeze(self, name: str, image: str, *, epoch: int = 0) -> None:
        try:
            pod = await self._pod(name)
        except SandboxGoneError:
            if await self.has_image(image):
                return
            raise
        async with closing(await self._open(name, pod, epoch)) as sandbox:
            await sandbox.attach()
            await sandbox.stop()
            await self._archives.save(sandbox, image)
        await self._remove(pod)

    async def has_image(self, image: str) -> bool:
        return await self._archives.find(image) is not None

    async def names(self) -> set[str]:
        return {pod.note(pods.NAME) for pod in await self._find(pods.NAME)} | set(await self._archives.names())

    async def destroy(self, prefix: str) -> None:
        for pod in await self._find(pods.NAME):
            if pod.note(pods.NAME).startswith(prefix):
                await self._remove(pod)
        await self._archives.destroy(prefix)

    async def tend(self) -> None:
        await self._supply.tend()
        # Left by a worker that died while it was probing.
        for pod in await self._find(pods.NAME):
            if pod.note(pods.NAME).startswith("probe-") and pod.age > 2 * self._settings.sandbox_start_timeout:
                await self._remove(pod)

    async def close(self) -> None:
        if self._probing:
            self._probing.cancel()
            await asyncio.gather(self._probing, return_exceptions=True)
        for sandbox in self._handles:
            await sandbox.close()
        await self._supply.close()
        await self._api.close()

    async def _share_probe(self, on_progress: Progress) -> None:
        """One for all who are waiting, since in a full cluster it takes as long as any pod."""
        if not self._probing or self._probing.done():
            self._probing = asyncio.create_task(self._probe())
        probing = self._probing
        await on_progress("Testing the cluster's NetworkPolicy, with a pod of its own")
        await asyncio.shield(probing)

    async def _probe(self) -> None:
        name, gateway = f"probe-{uuid.uuid4().hex}", await self._gateway_address()
        try:
            sandbox = await self._create(name, Egress(), {}, 0, self._settings.sandbox_image, quietly)
            self.is_confined = await confinement.is_confined(sandbox, gateway)
        finally:
            await asyncio.shield(self.destroy(name))
        if not (self.is_confined or self._settings.waive_network_policy):
            raise confinement.not_enforced()

    async def _create(
        self, name: str, egress: Egress, env: Mapping[str, str], epoch: int, container: str, on_progress: Progress
    ) -> PodSandbox:
        ticket = await self._ticket(name, egress)
        notes = {pods.EPOCH: str(epoch), pods.EGRESS: _EGRESS.dump_json(egress).decode()}
        waiting = await self._make_way(name, container, epoch)
        pod = await self._supply.obtain(name, container, notes, waiting, on_progress)
        try:
            connection, hello = await self._connect(name, pod, container)
            sandbox = self._handle(name, pod, connection, egress, epoch)
            if hello.get("configured"):
                await sandbox.attach()
                raise unreachable("an earlier attempt was still starting it")
            await connection.ask(
                "configure",
                **environment.configuration(self._settings, epoch, own_user=False),
                **self._furnishing.of(hello.get("environ"), env),
                **ticket,
            )
            await furnishing.require_tools(sandbox, container)
        except InputError:
            await self._remove(pod)
            raise
        return sandbox

    async def _make_way(self, name: str, container: str, epoch: int) -> Pod | None:
        """Remove the pods of that name, but for one that is still waiting to start."""
        found = await self._find(f"{pods.NAME}={name}")
        for pod in found:
            fence(pod.epoch, epoch)
            if pod.address and not pod.ending:
                # Its runner knows of later attempts than the one that made it.
                with contextlib.suppress(SandboxUnreachableError, SandboxGoneError):
                    async with closing(await self._open(name, pod, epoch)) as sandbox:
                        await sandbox.attach()
        shape = self._supply.shape(container)
        waiting = next(
            (pod for pod in found if not (pod.address or pod.ending) and pod.note(pods.SHAPE) == shape), None
        )
        for pod in found:
            if pod is not waiting:
                await self._remove(pod)
        return waiting

    async def _pod(self, name: str) -> Pod:
        found = await self._api.find(f"{pods.OURS},{pods.NAME}={checked(name)}")
        if not found:
            raise SandboxGoneError(name, "its pod was deleted")
        pod = max(found, key=lambda pod: (not pod.is_deleted, pod.epoch, -pod.age))
        if pod.ending:
            raise pod.gone(name)
        if pod.note(pods.UID) != pod.uid:
            raise SandboxGoneError(name, "its pod was replaced by another")
        if not pods.opens_with(pod, self._key):
            raise SandboxGoneError(name, "it was started with another OVERNIGHT_SANDBOX_KEY")
        return pod

    async def _open(self, name: str, pod: Pod, epoch: int) -> PodSandbox:
        connection, hello = await self._connect(name, pod)
        if not hello.get("configured"):
            connection.close(gone(name))
            raise SandboxGoneError(name, "it never finished starting")
        return self._handle(name, pod, connection, _EGRESS.validate_json(pod.note(pods.EGRESS)), epoch)

    async def _connect(self, name: str, pod: Pod, new_image: str | None = None) -> tuple[Connection, Header]:
        """Until the runner answers, or the API says why it never will."""
        deadline = time.monotonic() + _STATUS_SECONDS
        while True:
            try:
                if not pod.address:
                    raise unreachable(pod.delay)
                return await handle.connect(pod, self._key)
            except SandboxUnreachableError:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.1)
            if not (latest := await self._api.get(pod.name)) or latest.uid != pod.uid:
                raise SandboxGoneError(name, "its pod was deleted")
            pod = latest
            if pod.ending:
                raise explain_ending(name, pod, new_image) if new_image else pod.gone(name)

    def _handle(self, name: str, pod: Pod, connection: Connection, egress: Egress, epoch: int) -> PodSandbox:
        async def explain() -> OvernightError | None:
            try:
                (await self._connect(name, pod))[0].close(gone(name))
            except OvernightError as error:
                return error
            return None

        sandbox = PodSandbox(name, connection, epoch=epoch, ticket=partial(self._ticket, name, egress), explain=explain)
        # One that a failed attempt left open closes when its pod goes.
        self._handles = [*(each for each in self._handles if each.is_open), sandbox]
        return sandbox

    async def _ticket(self, name: str, egress: Egress) -> dict[str, Any]:
        ticket = tickets.issue(self._key, name, egress, await self._listed_hosts())
        return {"ticket": ticket, "gateway": await self._gateway_address()}

    async def _gateway_address(self) -> tuple[str, int]:
        """Resolved here, since sandboxes have no DNS."""
        if not self._gateway or time.monotonic() > self._gateway[0]:
            host, port = split(self._settings.egress_proxy or "")
            if found := await addresses.resolve(host):
                self._gateway = (time.monotonic() + _ADDRESS_SECONDS, (str(found[0]), port or 0))
            elif not self._gateway:
                raise unreachable(f"the name of OVERNIGHT_EGRESS_PROXY, {host}, cannot be resolved")
        return self._gateway[1]

    async def _find(self, selector: str) -> list[Pod]:
        return [pod for pod in await self._api.find(f"{pods.OURS},{selector}") if not pod.is_deleted]

    async def _remove(self, pod: Pod) -> None:
        await self._api.delete(pod)
        for sandbox in self._handles:
            if sandbox.name == pod.note(pods.NAME):
                sandbox.cut(gone(sandbox.name))
