"""Which credentials a repository's submodules are fetched with. The repository names them, so it is not trusted."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from overnight.closing import closing
from overnight.errors import InputError, TransientError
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
    permitted: set[str] = field(default_factory=set)

    async def fetch(self, address: str, commit: str) -> Mirror:
        location = await self._locate(address)
        if (self.login or self.may_use) and location.identity not in self.permitted:
            await self._require_readable(location)
            self.permitted.add(location.identity)
        mirror = self.platform.mirrors.of(location.url)
        if await mirror.has(commit):
            return mirror
        if forge := await self.platform.forges.open(location.url, self.settings):
            async with closing(forge):
                await Origin(location, mirror, forge.git_authorization).recover(commit)
        else:
            try:
                await Origin(location, mirror, anonymous=not await self._uses_own_credentials()).recover(commit)
            except TransientError as error:
                # Old submodules name hosts that are gone for good.
                raise InputError(error.code, error.message) from None
        await mirror.keep(commit)
        return mirror

    async def _require_readable(self, location: Location) -> None:
        """Or the right to use one repository would be the right to read all that we can."""
        if self.may_use and await self.may_use(location.identity):
            return
        if forge := await self.platform.forges.open(location.url, self.settings):
            async with closing(forge):
                repository, parent = await forge.repository(), hosted(self.parent.url, self.settings)
                # A login means nothing on another forge.
                login = self.login if parent and parent.site.address == forge.site else None
                if not repository.private or (login and await forge.access(login) != "none"):
                    return
        elif not await self._uses_own_credentials():
            return
        who = self.login or "Whoever started the agent"
        message = f"{who} may not read one of the repository's submodules. Give them access, then ask again."
        raise ForbiddenSubmoduleError("repository_access", message)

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
