"""Which credentials a repository's submodules are fetched with. The repository names them, so it is not trusted."""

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
    _readable: set[str] = field(default_factory=set)

    async def fetch(self, address: str, commit: str) -> Mirror:
        location = await self._locate(address)
        if self.login and location.url not in self._readable:
            await self._require_readable(location, self.login)
            self._readable.add(location.url)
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

    async def _require_readable(self, location: Location, login: str) -> None:
        """Or the right to write to one repository would be the right to read all that we can."""
        if not (forge := await self.platform.forges.open(location.url, self.settings)):
            return
        async with closing(forge):
            repository, parent = await forge.repository(), hosted(self.parent.url, self.settings)
            # A login means nothing on another forge.
            same_site = parent is not None and parent.site.address == forge.site
            if repository.private and not (same_site and await forge.access(login) != "none"):
                message = f"{login} may not read one of the repository's submodules. Give them access, then ask again."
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
