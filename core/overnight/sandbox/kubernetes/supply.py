"""Getting a running pod for a sandbox: from the warm pool if it has one, and else a new one."""

import asyncio
import contextlib
import re
import time

import structlog

from overnight import metrics
from overnight.errors import InputError, OvernightError
from overnight.sandbox.containers import furnishing
from overnight.sandbox.kubernetes import pods
from overnight.sandbox.kubernetes.api import Api, QuotaError
from overnight.sandbox.kubernetes.pods import Pod, pointer
from overnight.sandbox.types import Progress, SandboxGoneError
from overnight.settings import Settings

Notes = dict[str, str]
"""Annotations."""

# A registry that is busy or down may answer the node's next try.
_FINAL_REFUSAL = re.compile(
    r"not found|denied|unauthorized|forbidden|manifest unknown|no match for platform|invalid|pull policy of never", re.I
)
_QUIET_SECONDS = 5
# During an upgrade, workers of two versions tend one pool, and would take turns to empty it.
_OUTDATED_SECONDS = 120

log = structlog.get_logger(__name__)


class Supply:
    def __init__(self, api: Api, settings: Settings, key: bytes) -> None:
        self._api = api
        self._settings = settings
        self._key = key
        self._tending = asyncio.Lock()
        self._refills: set[asyncio.Task[None]] = set()

    def shape(self, image: str) -> str:
        return pods.shape(self._settings, self._key, image)

    async def obtain(self, name: str, image: str, notes: Notes, waiting: Pod | None, on_progress: Progress) -> Pod:
        """`waiting` is one that an earlier attempt asked for: a new one would only queue behind it."""
        began = time.monotonic()
        warm = None if waiting else await self._take_warm(name, image, notes)
        pod = waiting or warm or await self._make(name, image, notes, on_progress)
        try:
            pod = await self._until_running(name, pod, image, on_progress)
        except InputError:
            await self._api.delete(pod)
            raise
        if not warm:
            if not (marked := await self._api.change(pod, _assignment(pod, notes))):
                raise SandboxGoneError(name, "its pod was deleted")
            pod = marked
        metrics.SANDBOX_START.labels("warm" if warm else "cold").observe(time.monotonic() - began)
        return pod

    async def tend(self) -> None:
        """Several workers may do this at once; the next round removes what they made too many of."""
        async with self._tending:
            wanted, shape = self._settings.sandbox_warm_pool, self.shape(self._settings.sandbox_image)
            kept = 0
            for pod in await self._warm():
                fits = pod.note(pods.SHAPE) == shape
                is_stuck = not pod.address and pod.age > self._settings.sandbox_start_timeout
                if pod.ending or is_stuck or (kept >= wanted if fits else pod.age > _OUTDATED_SECONDS):
                    await self._api.delete(pod, if_unchanged=True)
                else:
                    kept += fits
            with contextlib.suppress(QuotaError):
                for _ in range(wanted - kept):
                    labels = {pods.WARM: "true"}
                    await self._api.create(
                        pods.manifest(self._settings, self._key, self._settings.sandbox_image, labels, {})
                    )

    async def close(self) -> None:
        await asyncio.gather(*self._refills)

    async def _warm(self) -> list[Pod]:
        """The readiest first."""
        found = [pod for pod in await self._api.find(f"{pods.OURS},{pods.WARM}") if not pod.is_deleted]
        return sorted(found, key=lambda pod: (not pod.address, pod.note(pods.SINCE), pod.name))

    async def _take_warm(self, name: str, image: str, notes: Notes) -> Pod | None:
        if not self._settings.sandbox_warm_pool or image != self._settings.sandbox_image:
            return None
        # Removing a label that another worker has removed fails, so only one of them gets the pod.
        claim = [
            {"op": "remove", "path": pointer("labels", pods.WARM)},
            {"op": "add", "path": pointer("labels", pods.NAME), "value": name},
            {"op": "add", "path": pointer("annotations", pods.SINCE), "value": str(time.time())},
        ]
        try:
            for pod in await self._warm():
                usable = pod.note(pods.SHAPE) == self.shape(image) and not pod.ending
                if usable and (taken := await self._api.change(pod, claim + _assignment(pod, notes))):
                    return taken
            return None
        finally:
            self._refills.add(refill := asyncio.create_task(self._refill()))
            refill.add_done_callback(self._refills.discard)

    async def _refill(self) -> None:
        try:
            await self.tend()
        except OvernightError as error:
            log.warning("the warm pool was not refilled", reason=error.message)

    async def _make(self, name: str, image: str, notes: Notes, on_progress: Progress) -> Pod:
        began, told = time.monotonic(), False
        while True:
            try:
                return await self._api.create(pods.manifest(self._settings, self._key, image, {pods.NAME: name}, notes))
            except QuotaError as error:
                if time.monotonic() - began > self._settings.sandbox_start_timeout:
                    raise self._late(error.message) from None
                if not told:
                    told = True
                    await on_progress(f"Waiting for a sandbox: {error.message}")
                # A pod that is only ready must not keep out one that is needed.
                for spare in (await self._warm())[-1:]:
                    await self._api.delete(spare, if_unchanged=True)
            await asyncio.sleep(2)

    async def _until_running(self, name: str, pod: Pod, image: str, on_progress: Progress) -> Pod:
        told = ""
        while pod.ending or not pod.address:
            if pod.ending:
                raise explain_ending(name, pod, image)
            is_late = pod.age > self._settings.sandbox_start_timeout
            if (failure := pod.pull_failure) and (is_late or _FINAL_REFUSAL.search(failure[1])):
                raise furnishing.cannot_pull(*failure, "OVERNIGHT_SANDBOX_PULL_SECRETS for a private one")
            if is_late:
                raise self._late(pod.delay)
            if pod.delay != told and (pod.age > _QUIET_SECONDS or "starting" not in pod.delay):
                await on_progress(f"Waiting for a sandbox: {(told := pod.delay)}")
            await asyncio.sleep(min(max(pod.age / 20, 0.1), 2))
            if not (latest := await self._api.get(pod.name)) or latest.uid != pod.uid:
                raise SandboxGoneError(name, "its pod was deleted")
            pod = latest
        return pod

    def _late(self, reason: str) -> InputError:
        waited = f"{self._settings.sandbox_start_timeout:g} s"
        fix = "Make room in the cluster, or raise OVERNIGHT_SANDBOX_START_TIMEOUT"
        return InputError("sandbox_pending", f"No sandbox started within {waited}: {reason}. {fix}.")


def explain_ending(name: str, pod: Pod, image: str) -> OvernightError:
    """For a pod that ended before it was used. If it did so by itself, another would do the same."""
    ended = pod.termination
    if not ended or not pod.ended_by_itself:
        return pod.gone(name)
    if "terminated" not in pod.data["status"].get("containerStatuses", [{}])[0].get("state", {}):
        fix = "OVERNIGHT_SANDBOX_KIT_IMAGE must name the platform's own image"
        return InputError("sandbox_unusable", f"The pod for {name} could not be equipped: {pod.ending}. {fix}.")
    return furnishing.cannot_start(image, ended.get("message") or ended.get("reason") or "")


def _assignment(pod: Pod, notes: Notes) -> list[dict[str, str]]:
    """A pod that someone makes again from this one's manifest has another UID than its annotation."""
    notes = notes | pods.IN_USE | {pods.UID: pod.uid}
    return [{"op": "add", "path": pointer("annotations", key), "value": value} for key, value in notes.items()]
