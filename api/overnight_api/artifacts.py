"""Routes for the files that agents leave for people."""

from collections.abc import Sequence
from datetime import datetime

from fastapi import Request, Response

from overnight.errors import InputError, NotFoundError
from overnight.runs import artifacts
from overnight.sandbox.types import MAX_PATH_CHARACTERS
from overnight.schema import Schema
from overnight.store import queries, tables
from overnight_api import auth
from overnight_api.auth import ThePlatform
from overnight_api.routing import AgentId, new_router, public_router
from overnight_api.schemas import Items

# An agent chose the bytes, so a browser must never take them for a page.
_INERT = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox; default-src 'none'"}

router = new_router("artifacts")
public = public_router("artifacts")


class Artifact(Schema):
    path: str
    size_bytes: int
    updated_at: datetime


class Download(Schema):
    url: str
    expires_at: datetime


@router.get("/agents/{agentId}/artifacts")
async def list_artifacts(agent_id: AgentId, platform: ThePlatform) -> Items[Artifact]:
    rows = await _listed(platform, agent_id)
    return Items(items=[Artifact(path=row.path, size_bytes=row.size, updated_at=row.updated_at) for row in rows])


@router.get("/agents/{agentId}/artifacts/download")
async def download_artifact(agent_id: AgentId, path: str, request: Request, platform: ThePlatform) -> Download:
    """A link that works for 15 minutes, without a key."""
    if len(path) > MAX_PATH_CHARACTERS:
        message = f"`path` is over {MAX_PATH_CHARACTERS:,} characters. Give one from the agent's list of artifacts."
        raise InputError("validation_error", message)
    rows = await _listed(platform, agent_id)
    if not (found := next((row for row in rows if row.path == path), None)):
        raise NotFoundError("artifact_not_found", "The agent has no such artifact. Give a `path` from its list.")
    url, expires_at = await artifacts.link(platform, auth.base_url(request), found, artifacts.LINK_SECONDS)
    return Download(url=url, expires_at=expires_at)


@public.get("/artifacts/{signature}/{signed:path}", include_in_schema=False)
async def follow_link(signature: str, signed: str, platform: ThePlatform) -> Response:
    data = await artifacts.follow(platform, signature, signed)
    return Response(data, headers=_INERT, media_type=artifacts.media_type(signed) or "application/octet-stream")


async def _listed(platform: ThePlatform, agent_id: str) -> Sequence[tables.Artifact]:
    return await platform.database.read(lambda s: artifacts.of_agent(s, queries.agent(s, agent_id).id))
