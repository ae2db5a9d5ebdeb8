"""What all routes have in common."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path
from fastapi.routing import APIRoute

from overnight.store import queries, tables
from overnight_api.auth import ThePlatform

AgentId = Annotated[str, Path(alias="agentId")]
RunId = Annotated[str, Path(alias="runId")]
RUN = "/agents/{agentId}/runs/{runId}"


class _Route(APIRoute):
    """A field without a value is left out of a response, never null."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        options["response_model_exclude_none"] = True
        super().__init__(path, endpoint, **options)


def new_router(tag: str) -> APIRouter:
    return APIRouter(route_class=_Route, tags=[tag], generate_unique_id_function=lambda route: route.name)


async def _find_run(platform: ThePlatform, agent_id: AgentId, run_id: RunId) -> tuple[tables.Agent, tables.Run]:
    return await platform.database.read(lambda session: queries.run(session, run_id, agent_id))


TheRun = Annotated[tuple[tables.Agent, tables.Run], Depends(_find_run)]
