"""Running analysers on a commit, in sandboxes."""

import asyncio
import hashlib
import re
import shlex
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from overnight import globs
from overnight.closing import closing
from overnight.review.identity import surroundings
from overnight.sandbox.types import Egress, FileError, Progress, Sandbox
from overnight.sweeps.analysers import REPORT, TOOLS, Analyser, Kit
from overnight.sweeps.types import Spot, UnreadableError
from overnight.text import from_document, from_output, headline, storable
from overnight.workspace import checkout
from overnight.workspace.environment import Environment, SetupError
from overnight.workspace.mirror import Mirror

MAX_REPORT_BYTES = 32 * 1024 * 1024
MAX_FINDINGS = 5000
_FOREIGN = ("node_modules/", "vendor/", "_vendor/", "third_party/", "dist/", "build/", "*.min.js", "*_pb2.py")
_PATH = f"export PATH={TOOLS}/bin:{TOOLS}/node_modules/.bin:$PATH\n"
_BROKEN_CONNECTION = re.compile(rb"after connection broken by (.{1,500})")


@dataclass(frozen=True)
class Reading:
    """One analyser on one commit."""

    spots: list[Spot] = field(default_factory=list)
    problem: str | None = None
    seconds: float = 0


class _KitError(Exception):
    pass


@dataclass
class Laboratory:
    environment: Environment
    timeout: float
    on_progress: Progress
    exclusive: Callable[[str], asyncio.Lock]

    async def read(self, commit: str, analysers: Sequence[Analyser]) -> dict[str, Reading]:
        """By name. One that fails does not stop the others."""
        paths = set(await self.environment.mirror.paths(commit))
        wanted = [each for each in analysers if any(map(re.compile(each.files).search, paths))]
        readings = {each.name: Reading() for each in analysers}
        for kit, online in dict.fromkeys((each.kit, each.online) for each in wanted):
            group = [each for each in wanted if (each.kit, each.online) == (kit, online)]
            try:
                async with self._bench(kit, commit, online) if kit else self.environment.fresh(commit) as sandbox:
                    for analyser in group:
                        readings[analyser.name] = await self._run(sandbox, analyser, paths)
            except (_KitError, SetupError) as error:
                readings |= {each.name: Reading(problem=f"{each.name} could not be set up. {error}") for each in group}
        return readings

    async def _run(self, sandbox: Sandbox, analyser: Analyser, paths: Collection[str]) -> Reading:
        await self.on_progress(f"Analysing: {analyser.name}")
        command = shlex.quote(_PATH * bool(analyser.kit) + analyser.command)
        script = f"rm -f {REPORT}; SARIF={REPORT} bash -c {command} >{REPORT}.out; status=$?\n"
        result = await sandbox.run(
            f"{script}[ -s {REPORT} ] || mv {REPORT}.out {REPORT}; exit $status", timeout=self.timeout
        )
        said = _last_words(result.head + result.tail)
        if result.ending != "exited" or not 0 <= (result.exit_code or 0) <= analyser.worst_status:
            ending = f"exit {result.exit_code}" if result.ending == "exited" else result.ending.replace("_", " ")
            return Reading(problem=f"{analyser.name} failed ({ending}). {said}".strip())
        try:
            text = from_document(await sandbox.read_file(REPORT, limit=MAX_REPORT_BYTES))
            spots = await asyncio.to_thread(analyser.read, text)
        except (FileError, UnreadableError) as error:
            cause = error if isinstance(error, UnreadableError) else "it is missing, or over 32 MB"
            return Reading(problem=f"The report of {analyser.name} cannot be read: {cause}. {said}".strip())
        return Reading([each for each in spots if each.path in paths], seconds=result.seconds)

    @asynccontextmanager
    async def _bench(self, kit: Kit, commit: str, online: bool) -> AsyncIterator[Sandbox]:
        """It has neither the repository's set-up nor its secrets, and runs none of its code."""
        environment, name = self.environment, f"{self.environment.name}-check-kit"
        try:
            image, container = await self._installed(kit, name)
            made = await self._create(name, Egress(any_public_host=online), container, image)
            async with closing(made) as sandbox:
                await checkout.clone(sandbox, environment.mirror, commit)
                yield sandbox
        finally:
            await asyncio.shield(environment.sandboxes.destroy(name))

    async def _installed(self, kit: Kit, name: str) -> tuple[str, str | None]:
        """In the installation's container image, or else in the repository's."""
        sandboxes, said = self.environment.sandboxes, ""
        for container in dict.fromkeys((None, self.environment.recipe.image)):
            digest = hashlib.sha256(repr((await sandboxes.fingerprint(), container, kit.install)).encode()).hexdigest()
            async with self.exclusive(image := f"analysers-{kit.name}-{digest[:16]}"):
                if await sandboxes.has_image(image):
                    return image, container
                await self.on_progress(f"Installing analysers: {kit.name}")
                async with closing(await self._create(name, Egress(any_public_host=True), container)) as sandbox:
                    # Every sandbox gets a copy of the image, so the installers' caches stay out of it.
                    caches = {"PIP_NO_CACHE_DIR": "1", "npm_config_cache": "/tmp/npm"}
                    result = await sandbox.run(kit.install, timeout=self.environment.setup_timeout, env=caches)
                if result.ok:
                    await sandboxes.freeze(name, image, epoch=self.environment.epoch)
                    return image, container
                # An installer that is refused its mirror says only that the package does not exist.
                said = result.refusals[0].message if result.refusals else _why_not_installed(result.head + result.tail)
        raise _KitError(f"{said}\nThe sandbox needs the installer, and a way to its registry, for `{kit.install}`.")

    async def _create(self, name: str, egress: Egress, container: str | None, image: str | None = None) -> Sandbox:
        return await self.environment.sandboxes.create(
            name, egress=egress, env={}, image=image, epoch=self.environment.epoch, container=container
        )


def worth_mending(spots: Sequence[Spot], ignore: Sequence[str]) -> list[Spot]:
    ignored = globs.matcher((*_FOREIGN, *ignore))
    return [spot for spot in spots if not any(map(ignored.match_file, spot.paths))]


async def placed(mirror: Mirror, commit: str, spots: Sequence[Spot], hide: Callable[[str], str]) -> list[Spot]:
    """With their surroundings, and fit to be stored."""
    kept = sorted(spots, key=lambda spot: -spot.weight)[:MAX_FINDINGS]
    lines = {path: await lines_of(mirror, commit, path) for path in {spot.path for spot in kept if spot.line}}
    return [
        spot.model_copy(
            update={
                "rule": headline(spot.rule, 100),
                # Hidden before it is cut, after which a secret would no longer match.
                "message": headline(hide(spot.message), 300),
                "path": storable(spot.path),
                "others": list(map(storable, spot.others[:10])),
                "surroundings": surroundings(lines[spot.path], spot.line) if spot.line else [],
            }
        )
        for spot in sorted(kept, key=lambda spot: (spot.path, spot.line))
    ]


async def lines_of(mirror: Mirror, commit: str, path: str) -> list[str]:
    return from_document(await mirror.read(commit, path) or b"").split("\n")


def _why_not_installed(output: bytes) -> str:
    """pip names a bad certificate or a dead mirror only in its warnings, and then says that no such package exists."""
    broken = _BROKEN_CONNECTION.findall(output)
    return _last_words(output) + (f" Its connection was broken by {from_output(broken[-1])}" if broken else "")


def _last_words(output: bytes) -> str:
    return from_output(output).strip().rpartition("\n")[2][:2000]
