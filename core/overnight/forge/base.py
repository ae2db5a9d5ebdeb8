"""What GitHub and Gitea share: one branch has one pull request, however often it is proposed."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace

from pydantic import BaseModel, RootModel

from overnight.errors import InputError
from overnight.forge.markdown import BODY_LIMIT, TITLE_LIMIT, fit
from overnight.forge.rest import Api, Client, RefusedError
from overnight.forge.types import Proposal, PullRequest
from overnight.text import headline, storable


class Permissions(BaseModel):
    pull: bool = False
    push: bool = False


class Repository(BaseModel):
    full_name: str
    archived: bool = False
    has_pull_requests: bool = True
    permissions: Permissions | None = None

    @property
    def path(self) -> str:
        return f"/repos/{self.full_name}"


class Head(BaseModel):
    ref: str
    label: str = ""
    repo: Repository | None = None


class Pull(BaseModel):
    number: int
    node_id: str = ""
    html_url: str
    state: str
    merged_at: str | None = None
    draft: bool = False
    title: str
    body: str | None = None
    head: Head


class Pulls(RootModel[list[Pull]]):
    pass


class RestForge(ABC):
    def __init__(self, api: Api, repository: str, *, git_over_http: bool) -> None:
        self._api = api
        self._name = repository
        self._git_over_http = git_over_http
        self._client = Client(api, repository)

    async def git_authorization(self) -> str | None:
        if not self._git_over_http:
            return None
        return "Basic " + base64.b64encode(f"x-access-token:{self._api.token}".encode()).decode()

    async def check_access(self) -> None:
        repository = await self._repository()
        where = f"{repository.full_name} on {self._api.name}"
        if repository.archived:
            raise InputError("forge_forbidden", f"{where} is archived. Unarchive it, or work on a fork.")
        if not repository.has_pull_requests:
            raise InputError("forge_forbidden", f"{where} has pull requests turned off. Turn them on, or use --no-pr.")
        # An App's token reports no rights, or all of them as false. Over ssh, the token does not push.
        rights = repository.permissions
        if self._git_over_http and rights and rights.pull and not rights.push:
            raise self._client.forbidden("its owner may read the repository but not push to it")

    async def propose(self, proposal: Proposal) -> PullRequest:
        proposal = replace(
            proposal,
            title=headline(proposal.title, TITLE_LIMIT) or headline(proposal.head, TITLE_LIMIT),
            body=fit(storable(proposal.body), BODY_LIMIT),
        )
        # A repository that has moved is found under its old name, but its branches are not.
        repository = await self._repository()
        pull = await self._find(repository, proposal.head) or await self._create_once(repository, proposal)
        if pull.state != "open":
            return PullRequest(pull.number, pull.html_url, "merged" if pull.merged_at else "closed", pull.draft)
        return PullRequest(pull.number, pull.html_url, "open", await self._update(repository, pull, proposal))

    async def close(self) -> None:
        await self._client.close()

    @abstractmethod
    async def _find(self, repository: Repository, head: str) -> Pull | None: ...

    @abstractmethod
    async def _create(self, repository: Repository, proposal: Proposal) -> Pull: ...

    @abstractmethod
    async def _update(self, repository: Repository, pull: Pull, proposal: Proposal) -> bool:
        """Change what differs, and say whether it is now a draft."""

    async def _repository(self) -> Repository:
        return await self._client.call(Repository, "GET", f"/repos/{self._name}")

    async def _create_once(self, repository: Repository, proposal: Proposal) -> Pull:
        try:
            return await self._create(repository, proposal)
        except RefusedError as refusal:
            if "already exists" not in refusal.reason:
                raise
        if pull := await self._find(repository, proposal.head):
            return pull
        raise self._client.unavailable(f"it has a pull request for {proposal.head} but does not list it yet")

    async def _list(self, repository: Repository, query: Mapping[str, str | int]) -> list[Pull]:
        return (await self._client.call(Pulls, "GET", f"{repository.path}/pulls", query=query)).root

    async def _edit(self, repository: Repository, pull: Pull, title: str, body: str) -> None:
        if (pull.title, pull.body or "") != (title, body):
            path = f"{repository.path}/pulls/{pull.number}"
            await self._client.call(Pull, "PATCH", path, body={"title": title, "body": body})


def standing(pulls: list[Pull], repository: Repository) -> Pull | None:
    """Of the pull requests from branches of one name, the repository's own: open, else merged, else the latest."""
    own = [pull for pull in pulls if pull.head.repo and pull.head.repo.full_name == repository.full_name]
    return max(own, key=lambda pull: (pull.state == "open", bool(pull.merged_at), pull.number), default=None)
