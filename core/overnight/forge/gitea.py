"""Pull requests on Gitea, where a draft is a title that starts with `WIP:`."""

import re
from urllib.parse import quote

from pydantic import BaseModel

from overnight.errors import InputError
from overnight.forge.base import Pull, Repository, RestForge, standing
from overnight.forge.rest import Api, RefusedError
from overnight.forge.types import Proposal

PAGE_SIZE = 50
MAX_PAGES = 1000
_DRAFT_PREFIXES = re.compile(r"\A(?:(?:WIP:|\[WIP\])\s*)+", re.IGNORECASE)


def api(web_url: str, token: str) -> Api:
    return Api(
        name="Gitea",
        url=f"{web_url}/api/v1",
        url_variable="GITEA_URL",
        token=token,
        token_variable="GITEA_TOKEN",
        permissions="the `write:repository` scope and an owner who may write to the repository",
        headers={"Accept": "application/json"},
    )


class _Branch(BaseModel):
    name: str


class Gitea(RestForge):
    async def _find(self, repository: Repository, head: str) -> Pull | None:
        # The list cannot be filtered by head. It is newest first, and a server may shorten its pages.
        found: list[Pull] = []
        for page in range(1, MAX_PAGES + 1):
            pulls = await self._list(repository, {"state": "all", "limit": PAGE_SIZE, "page": page})
            # Once the branch is deleted, only the label still names it.
            found += [pull for pull in pulls if head in (pull.head.ref, pull.head.label)]
            best = standing(found, repository)
            if not pulls or (best and best.state == "open"):
                break
        return best

    async def _create(self, repository: Repository, proposal: Proposal) -> Pull:
        body = {"head": proposal.head, "base": proposal.base, "title": _title(proposal), "body": proposal.body}
        try:
            created = await self._client.call(Pull, "POST", f"{repository.path}/pulls", body=body)
        except InputError as error:
            if error.code != "forge_not_found":
                raise
        else:
            return await self._yield_to_twin(repository, created)
        # Gitea does not say which branch it misses, and learns of a push in the background.
        if not await self._has_branch(repository, proposal.base):
            raise RefusedError(self._api.name, f"{repository.full_name} has no branch {proposal.base}")
        raise self._client.unavailable(f"it has not seen the branch {proposal.head} yet")

    async def _update(self, repository: Repository, pull: Pull, proposal: Proposal) -> bool:
        await self._edit(repository, pull, _title(proposal), proposal.body)
        return proposal.draft

    async def _yield_to_twin(self, repository: Repository, created: Pull) -> Pull:
        """Gitea accepts both of two requests that overlap, as a retry may with a slow first try."""
        newest = await self._list(repository, {"state": "open", "limit": PAGE_SIZE})
        earlier = [pull for pull in newest if pull.head.ref == created.head.ref and pull.number < created.number]
        if twin := standing(earlier, repository):
            await self._client.call(
                Pull, "PATCH", f"{repository.path}/pulls/{created.number}", body={"state": "closed"}
            )
        return twin or created

    async def _has_branch(self, repository: Repository, branch: str) -> bool:
        try:
            await self._client.call(_Branch, "GET", f"{repository.path}/branches/{quote(branch, safe='')}")
        except InputError as error:
            if error.code != "forge_not_found":
                raise
            return False
        return True


def _title(proposal: Proposal) -> str:
    title = _DRAFT_PREFIXES.sub("", proposal.title) or "Untitled"
    return f"WIP: {title}" if proposal.draft else title
