"""What all routes have in common."""

import hashlib
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.routing import APIRoute

from overnight.runs.submission import Idempotency
from overnight.states import Role
from overnight.store import queries, tables
from overnight.team import reach
from overnight_api import auditing
from overnight_api.auth import READS, ThePlatform, ThePrincipal, guard
from overnight_api.schemas import InRepository

AgentId = Annotated[str, Path(alias="agentId")]
RunId = Annotated[str, Path(alias="runId")]
IdempotencyKey = Annotated[str | None, Header(min_length=1, max_length=255)]
RUN = "/agents/{agentId}/runs/{runId}"


class _Route(APIRoute):
    """A field without a value is left out of a response, never null."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        options["response_model_exclude_none"] = True
        super().__init__(path, endpoint, **options)


def public_router(tag: str) -> APIRouter:
    return _router(tag, _Route)


def new_router(tag: str, *, read: Role = Role.VIEWER, write: Role = Role.MEMBER) -> APIRouter:
    """Each of its routes needs one of the roles, says which in the OpenAPI file, and is audited."""

    class Guarded(_Route):
        def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
            needed = read if set(options["methods"]) <= set(READS) else write
            options["dependencies"] = [Depends(guard(needed)), *(options.get("dependencies") or ())]
            super().__init__(path, endpoint, **options | {"openapi_extra": {"x-role": needed.value}})

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            return auditing.audited(self.name, super().get_route_handler())

    return _router(tag, Guarded)


def admin_router(tag: str) -> APIRouter:
    return new_router(tag, read=Role.ADMIN, write=Role.ADMIN)


def _router(tag: str, route_class: type[APIRoute]) -> APIRouter:
    return APIRouter(route_class=route_class, tags=[tag], generate_unique_id_function=lambda route: route.name)


def idempotency(key: str | None, request: str) -> Idempotency | None:
    return Idempotency(key, hashlib.sha256(request.encode(errors="replace")).hexdigest()) if key else None


async def _find_run(platform: ThePlatform, agent_id: AgentId, run_id: RunId) -> tuple[tables.Agent, tables.Run]:
    return await platform.database.read(lambda session: queries.run(session, run_id, agent_id))


TheRun = Annotated[tuple[tables.Agent, tables.Run], Depends(_find_run)]


async def _seen(principal: ThePrincipal, repository: InRepository = None) -> set[str] | None:
    """The repositories that a list is about. None: all."""
    if not repository:
        return await principal.reach.used()
    return await principal.reach.among([reach.identity(repository)], sparingly=True)


Seen = Annotated[set[str] | None, Depends(_seen)]


async def _filter(
    seen: Seen,
    q: Annotated[str, Query(max_length=200, description="Words in its name, branch, repository or id.")] = "",
    created_by: Annotated[str | None, Query(alias="createdBy", max_length=400)] = None,
) -> queries.AgentFilter:
    return queries.AgentFilter(seen, q, created_by)


Filter = Annotated[queries.AgentFilter, Depends(_filter)]
