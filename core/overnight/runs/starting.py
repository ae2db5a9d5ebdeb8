"""Where an agent starts and where it publishes: from a ref or a pull request, on a branch of its own or theirs."""

from dataclasses import dataclass

from overnight.closing import closing
from overnight.errors import InputError
from overnight.forge import wire
from overnight.forge.base import Forge
from overnight.forge.hosts import split_pull_url
from overnight.forge.rest import MissingError
from overnight.forge.types import PullState
from overnight.runs.platform import Platform
from overnight.settings import Settings
from overnight.workspace.location import Location, locate
from overnight.workspace.origin import Origin, Start


@dataclass(frozen=True)
class Source:
    """As it was asked for."""

    ref: str | None = None
    pr_url: str | None = None
    on_current_branch: bool = False
    auto_create_pr: bool | None = False
    """None: where there is a forge."""


@dataclass(frozen=True)
class AdoptedPull:
    site: str
    repository: wire.Repository
    state: PullState


@dataclass(frozen=True)
class Footing:
    commit: str
    base: str
    """Whose set-up, checks and rules count."""
    target: str | None
    branches: frozenset[str]
    wants_pr: bool = False
    branch: str | None = None
    """Someone else's, to be pushed to."""
    pull: AdoptedPull | None = None
    untrusted: bool = False


async def find(platform: Platform, settings: Settings, location: Location, source: Source) -> Footing:
    mirror = platform.mirrors.of(location.url)
    if not (forge := await platform.forges.open(location.url, settings)):
        if source.pr_url or (source.auto_create_pr and await platform.forges.lack(location.url, settings)):
            raise await platform.forges.not_connected(location.url, settings)
        return _on_ref(await Origin(location, mirror).fetch(source.ref), source, wants_pr=False)
    async with closing(forge):
        origin, wants_pr = Origin(location, mirror, forge.git_authorization), source.auto_create_pr is not False
        if wants_pr:
            await forge.check_access()
        await _require_present_name(forge, location)
        if source.pr_url:
            return await _on_pull(forge, origin, location, source)
        return _on_ref(await origin.fetch(source.ref), source, wants_pr=wants_pr)


async def require_present_name(platform: Platform, settings: Settings, location: Location) -> None:
    if forge := await platform.forges.open(location.url, settings):
        async with closing(forge):
            await _require_present_name(forge, location)


async def open_pull(forge: Forge, number: int) -> AdoptedPull:
    repository = await forge.repository()
    try:
        pull = await forge.pull(number)
    except MissingError:
        raise InputError("pr_resolution_failed", f"{repository.full_name} has no pull request {number}.") from None
    if pull.state != "open":
        raise InputError("pr_resolution_failed", f"The pull request is {pull.state}. Start from a branch instead.")
    return AdoptedPull(forge.site, repository, pull)


async def fetch_pull(origin: Origin, pull: PullState) -> tuple[Start, str]:
    """Returns its target, and the merge base."""
    target = await origin.fetch(pull.base_branch)
    await origin.fetch_pull(pull.number, pull.head)
    if not (base := await origin.mirror.merge_base(pull.head, target.commit)):
        raise InputError("pr_resolution_failed", f"The pull request shares no history with {pull.base_branch}.")
    return target, base


async def _require_present_name(forge: Forge, location: Location) -> None:
    """A forge answers to an old name, but grants, budgets and secrets go by the present one."""
    name = (await forge.repository()).full_name
    if not location.identity.endswith(f"/{name.lower()}"):
        raise InputError("repository_moved", f"The repository is now {forge.site}/{name}. Use that address.")


def _on_ref(start: Start, source: Source, *, wants_pr: bool) -> Footing:
    if wants_pr and not start.branch:
        problem = "The repository has no default branch for a pull request to target. Start from a branch."
        raise InputError("invalid_branch_name", problem)
    if not source.on_current_branch:
        return Footing(start.commit, start.commit, start.branch, start.branches, wants_pr)
    if not start.branch or source.ref not in (None, "HEAD", start.branch):
        raise InputError("invalid_branch_name", "To work on the current branch, start from a branch.")
    if start.is_checked_out:
        message = f"{start.branch} is checked out, and a run leaves your checkout alone. Switch to another branch."
        raise InputError("invalid_branch_name", message)
    wants_pr = wants_pr and start.default not in (None, start.branch)
    return Footing(start.commit, start.commit, start.default, start.branches, wants_pr, start.branch)


async def _on_pull(forge: Forge, origin: Origin, location: Location, source: Source) -> Footing:
    address, number = split_pull_url(source.pr_url or "")
    if locate(address).identity != location.identity:
        raise InputError("pr_resolution_failed", "The pull request is in another repository than the one named.")
    adopted = await open_pull(forge, number)
    target, base = await fetch_pull(origin, pull := adopted.state)
    wants_pr = source.auto_create_pr is not False
    if not pull.branch:
        # Nothing can be pushed to a fork, so its commits go on in a pull request of our own.
        return Footing(pull.head, base, pull.base_branch, target.branches, wants_pr, untrusted=True)
    if not source.on_current_branch:
        return Footing(pull.head, pull.head, pull.branch, target.branches, wants_pr)
    return Footing(pull.head, base, pull.base_branch, target.branches, False, pull.branch, adopted)
