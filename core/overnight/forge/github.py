"""Pull requests on GitHub and GitHub Enterprise Server."""

import re

import httpx2
from pydantic import BaseModel

from overnight.forge.base import Pull, Repository, RestForge, standing
from overnight.forge.rest import RATE_LIMIT_WAIT, Api, RefusedError
from overnight.forge.types import Proposal

_NO_DRAFTS = re.compile(r"draft.*not supported", re.IGNORECASE)


def api(web_url: str, api_url: str | None, token: str) -> Api:
    return Api(
        name="GitHub",
        url=api_url or rest_url(web_url),
        url_variable="GITHUB_API_URL" if api_url else "GITHUB_URL",
        token=token,
        token_variable="GITHUB_TOKEN",
        permissions="write access to the repository's Contents and Pull requests (a classic token: the `repo` scope)",
        headers={"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"},
    )


def rest_url(web_url: str) -> str:
    host = httpx2.URL(web_url).host
    return f"https://api.{host}" if host == "github.com" or host.endswith(".ghe.com") else f"{web_url}/api/v3"


def graphql_url(api_url: str) -> str:
    return api_url.removesuffix("/v3") + "/graphql"


class _GraphError(BaseModel):
    type: str = ""
    message: str


class _GraphReply(BaseModel):
    errors: list[_GraphError] = []


class GitHub(RestForge):
    async def check_access(self) -> None:
        await super().check_access()
        # A fine-grained token sees a repository even when it has no right to its pull requests.
        await self._list(await self._repository(), {"per_page": 1})

    async def _find(self, repository: Repository, head: str) -> Pull | None:
        owner = repository.full_name.partition("/")[0]
        pulls = await self._list(repository, {"head": f"{owner}:{head}", "state": "all", "per_page": 100})
        return standing([pull for pull in pulls if pull.head.ref == head], repository)

    async def _create(self, repository: Repository, proposal: Proposal) -> Pull:
        path = f"{repository.path}/pulls"
        body = {"head": proposal.head, "base": proposal.base, "title": proposal.title, "body": proposal.body}
        try:
            return await self._client.call(Pull, "POST", path, body={**body, "draft": proposal.draft})
        except RefusedError as refusal:
            if not (proposal.draft and _NO_DRAFTS.search(refusal.reason)):
                raise
        return await self._client.call(Pull, "POST", path, body=body)

    async def _update(self, repository: Repository, pull: Pull, proposal: Proposal) -> bool:
        # Reviewers are called when it becomes ready, so the text goes first.
        await self._edit(repository, pull, proposal.title, proposal.body)
        if pull.draft == proposal.draft:
            return pull.draft
        return await self._set_draft(pull, proposal.draft)

    async def _set_draft(self, pull: Pull, draft: bool) -> bool:
        mutation = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
        query = f"mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ pullRequest {{ isDraft }} }} }}"
        body = {"query": query, "variables": {"id": pull.node_id}}
        reply = await self._client.call(_GraphReply, "POST", graphql_url(self._api.url), body=body)
        if not reply.errors:
            return draft
        error = reply.errors[0]
        reason = error.message.rstrip(".")
        if error.type.startswith("RATE_LIMIT"):
            raise self._client.unavailable(reason, RATE_LIMIT_WAIT)
        if error.type in ("FORBIDDEN", "INSUFFICIENT_SCOPES"):
            raise self._client.forbidden(reason)
        if draft and (error.type == "UNPROCESSABLE" or _NO_DRAFTS.search(reason)):
            return False
        raise self._client.unavailable(reason)
