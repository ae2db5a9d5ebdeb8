"""Which credentials a repository's submodules are fetched with. The repository names them, so it is not trusted."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from overnight.closing import closing
from overnight.errors import InputError, TransientError
from overnight.forge.base import Forge
from overnight.forge.hosts import forge_hosts, hosted
from overnight.runs.platform import Platform
from overnight.sandbox.addresses import require_reachable
from overnight.settings import Settings
from overnight.workspace.location import Location, locate
from overnight.workspace.mirror import Mirror
from overnight.workspace.origin import Origin
from overnight.workspace.submodules import ForbiddenSubmoduleError


@dataclass(frozen=True)
class Borrower:
    platform: Platform
    settings: Settings
    parent: Location
    login: str | None = None
    """Of whoever asked for the work on a forge."""
    may_use: Callable[[str], Awaitable[bool]] | None = None
    """Of a member who asked for it."""
    private: set[str] = field(default_factory=set)
    """Those that have taken credentials to fetch."""
    _fetched: dict[tuple[str, str], Mirror] = field(default_factory=dict)

    async def fetch(self, address: str, commit: str) -> Mirror:
        if (address, commit) not in self._fetched:
            self._fetched[address, commit] = await self._fetch(await self._locate(address), commit)
        return self._fetched[address, commit]

    async def _fetch(self, location: Location, commit: str) -> Mirror:
        mirrors = self.platform.mirrors
        if forge := await self.platform.forges.open(location.url, self.settings):
            async with closing(forge):
                if (await forge.repository()).private:
                    await self._require_readable(location, forge)
                return await _bring(Origin(location, mirrors.of(location.url), forge.git_authorization), commit)
        if await self._uses_own_credentials():
            await self._require_readable(location, None)
            origin = Origin(location, mirrors.of(location.url))
        else:
            # The usual mirror may have been filled with credentials.
            origin = Origin(location, mirrors.of(f"anonymous {location.url}"), anonymous=True)
        try:
            return await _bring(origin, commit)
        except TransientError as error:
            # Old submodules name hosts that are gone for good.
            raise InputError(error.code, error.message) from None

    async def _require_readable(self, location: Location, forge: Forge | None) -> None:
        """Or the right to use one repository would be the right to read all that we can."""
        if self.login:
            parent = hosted(self.parent.url, self.settings)
            # A login means nothing on another forge.
            may = bool(
                forge and parent and parent.site.address == forge.site and await forge.access(self.login) != "none"
            )
        else:
            may = not self.may_use or await self.may_use(location.identity)
        if not may:
            who = self.login or "Whoever started the agent"
            message = f"{who} may not read one of the repository's submodules. Give them access, then ask again."
            raise ForbiddenSubmoduleError("repository_access", message)
        self.private.add(location.identity)

    async def _locate(self, address: str) -> Location:
        location = locate(address)
        if location.host is None:
            if not self.parent.is_local:
                raise InputError("repository_access", "It is a folder, and the repository is not on this machine.")
            return location
        if not await self._uses_own_credentials() and (place := hosted(location.url, self.settings)):
            return locate(place.web_url)
        if not self.parent.is_local:
            listed = await self.platform.allowed_hosts() | forge_hosts(self.settings) | {self.parent.host or ""}
            await require_reachable(location.host, location.port, listed)
        return location

    async def _uses_own_credentials(self) -> bool:
        """The machine's, such as its ssh keys: only for a repository that is itself fetched with them."""
        place = hosted(self.parent.url, self.settings)
        return not (place and place.over_http and (place.site.has_token or await self.platform.forges.app(place.site)))


async def _bring(origin: Origin, commit: str) -> Mirror:
    if not await origin.mirror.has(commit):
        await origin.recover(commit)
        await origin.mirror.keep(commit)
    return origin.mirror
