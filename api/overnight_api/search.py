"""The route for searching a repository's code."""

from typing import Annotated

from fastapi import Query

from overnight.index import hits
from overnight.runs.search import people
from overnight.sandbox.types import MAX_PATH_CHARACTERS
from overnight.schema import Schema
from overnight.states import Role
from overnight.text import storable
from overnight_api.auth import TheCaller, ThePlatform, ThePrincipal
from overnight_api.routing import new_router

MAX_QUERY_CHARACTERS = 4000
"""So that the address fits in what servers take, in any script."""

router = new_router("search")


class SearchHit(Schema):
    path: str
    start_line: int
    end_line: int
    score: float
    text: str
    matching_lines: list[int]
    """Those that have words of the query, best first."""


class SearchResults(Schema):
    commit: str
    results: list[SearchHit]
    notes: list[str]


@router.get("/search")
async def search_code(
    platform: ThePlatform,
    caller: TheCaller,
    principal: ThePrincipal,
    repository: Annotated[str, Query(max_length=4096, description="Its URL, or a path on the embedded stack.")],
    q: Annotated[str, Query(max_length=MAX_QUERY_CHARACTERS, description="A name, a question or an error.")],
    ref: Annotated[str | None, Query(max_length=255, pattern=r"^[^\x00-\x20]+$")] = None,
    path: Annotated[str, Query(max_length=MAX_PATH_CHARACTERS, description="Only in this folder or file.")] = "",
    limit: Annotated[int, Query(ge=1, le=hits.MAX_RESULTS)] = 10,
) -> SearchResults:
    """Best first, on the default branch unless `ref` names another, a tag or a commit."""
    commit, found = await people.search(
        platform, caller, repository, ref, q, path, limit, may_begin=principal.role.includes(Role.MEMBER)
    )
    return SearchResults(commit=commit, results=[_view(hit, q) for hit in found.hits], notes=found.notes)


def _view(hit: hits.Hit, query: str) -> SearchHit:
    scores = dict(enumerate(hits.relevance(hit, query), hit.start_line))
    return SearchHit(
        path=storable(hit.path),
        start_line=hit.start_line,
        end_line=hit.end_line,
        score=hit.score,
        text=hit.text,
        matching_lines=sorted((line for line in scores if scores[line]), key=lambda line: -scores[line]),
    )
