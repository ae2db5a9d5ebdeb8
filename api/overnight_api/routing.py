"""What all routes have in common."""

import hashlib
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path
from fastapi.routing import APIRoute

from overnight.runs.submission import Idempotency
from overnight.store import queries, tables
from overnight_api.auth import ThePlatform

AgentId = Annotated[str, Path(alias="agentId")]
RunId = Annotated[str, Path(alias="runId")]
IdempotencyKey = Annotated[str | None, Header(min_length=1, max_length=255)]
RUN = "/agents/{agentId}/runs/{runId}"


class _Route(APIRoute):
    """A field without a value is left out of a response, never null."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        options["response_model_exclude_none"] = True
        super().__init__(path, endpoint, **options)


def new_router(tag: str) -> APIRouter:
    return APIRouter(route_class=_Route, tags=[tag], generate_unique_id_function=lambda route: route.name)


def idempotency(key: str | None, request: str) -> Idempotency | None:
    return Idempotency(key, hashlib.sha256(request.encode(errors="replace")).hexdigest()) if key else None


async def _find_run(platform: ThePlatform, agent_id: AgentId, run_id: RunId) -> tuple[tables.Agent, tables.Run]:
    return await platform.database.read(lambda session: queries.run(session, run_id, agent_id))


TheRun = Annotated[tuple[tables.Agent, tables.Run], Depends(_find_run)]
