"""What GitHub offers only through GraphQL, where a refusal comes with status 200."""

from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from overnight.forge.rest import RATE_LIMIT_WAIT, Client, RefusedError
from overnight.schema import Schema

T = TypeVar("T")

_MOST_PAGES = 50
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
pageInfo { hasNextPage endCursor } nodes { id isResolved resolvedBy { login }
comments(first: 1) { nodes { fullDatabaseId reactions(first: 20) { nodes { content user { login } } } } } } } } } }"""


class _Error(BaseModel):
    type: str = ""
    message: str


class _Reply(BaseModel):
    data: Any = None
    errors: list[_Error] = []


class _Page(Schema):
    has_next_page: bool = False
    end_cursor: str | None = None


class _List(Schema, Generic[T]):
    nodes: list[T]
    page_info: _Page = _Page()


class _Actor(Schema):
    login: str


class _Reaction(Schema):
    content: str
    user: _Actor | None = None


class _Comment(Schema):
    full_database_id: int
    reactions: _List[_Reaction]


class ReviewThread(Schema):
    id: str
    is_resolved: bool
    resolved_by: _Actor | None = None
    comments: _List[_Comment]


class GraphQl:
    def __init__(self, client: Client, api_url: str) -> None:
        self._client, self._url = client, graphql_url(api_url)

    async def set_draft(self, node_id: str, draft: bool) -> None:
        mutation = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
        query = f"mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ pullRequest {{ isDraft }} }} }}"
        await self._ask(query, id=node_id)

    async def set_resolved(self, thread_id: str, resolved: bool) -> None:
        mutation = "resolveReviewThread" if resolved else "unresolveReviewThread"
        query = f"mutation($id: ID!) {{ {mutation}(input: {{threadId: $id}}) {{ thread {{ isResolved }} }} }}"
        await self._ask(query, id=thread_id)

    async def threads(self, repository: str, number: int) -> dict[int, ReviewThread]:
        """By the id of each one's first comment."""
        (owner, _, name), after, found = repository.partition("/"), None, list[ReviewThread]()
        for _page in range(_MOST_PAGES):
            data = await self._ask(_THREADS, owner=owner, name=name, number=number, after=after)
            try:
                page = _List[ReviewThread].model_validate(data["repository"]["pullRequest"]["reviewThreads"])
            except (ValidationError, KeyError, TypeError):
                raise self._client.unavailable("its list of review threads cannot be read") from None
            found, after = [*found, *page.nodes], page.page_info.end_cursor
            if not page.page_info.has_next_page:
                break
        return {comment.full_database_id: thread for thread in found for comment in thread.comments.nodes}

    async def _ask(self, query: str, **variables: object) -> Any:
        reply = await self._client.call(_Reply, "POST", self._url, body={"query": query, "variables": variables})
        if not reply.errors:
            return reply.data
        error = reply.errors[0]
        reason = error.message.rstrip(".")
        if error.type.startswith("RATE_LIMIT"):
            raise self._client.unavailable(reason, RATE_LIMIT_WAIT)
        if error.type in ("FORBIDDEN", "INSUFFICIENT_SCOPES"):
            raise self._client.forbidden(reason)
        # An error in the query itself, as on a server that lacks a field, has no type.
        if error.type in ("UNPROCESSABLE", "NOT_FOUND", ""):
            raise RefusedError("GitHub", reason)
        raise self._client.unavailable(reason)


def graphql_url(api_url: str) -> str:
    return api_url.removesuffix("/v3") + "/graphql"
