"""Routes for repositories' secrets. No route gives a value back."""

from datetime import datetime
from typing import Annotated

from fastapi import Query, Request
from pydantic import Field, StrictBool

from overnight.runs.platform import Platform
from overnight.runs.submission import local_repository
from overnight.schema import Schema
from overnight.store import tables
from overnight.text import headline
from overnight.workspace.location import locate
from overnight_api import auditing
from overnight_api.auth import TheCaller, ThePlatform
from overnight_api.routing import admin_router
from overnight_api.schemas import Body, InRepository, Items

router = admin_router("secrets")

Repo = Annotated[str, Query(max_length=4096, description="The repository's URL, in any of its forms.")]


class SecretValue(Body):
    value: str = Field(repr=False)
    setup_only: StrictBool = Field(default=False, description="The agent and the checks never get it.")


class Secret(Schema):
    repository: str
    name: str
    setup_only: bool
    updated_by: str
    updated_at: datetime


@router.get("/secrets")
async def list_secrets(platform: ThePlatform, repo: InRepository = None) -> Items[Secret]:
    rows = await platform.vault.listed(await _identity(platform, repo) if repo else None)
    return Items(items=list(map(_view, rows)))


@router.put("/secrets/{name}")
async def put_secret(
    name: str, repo: Repo, body: SecretValue, request: Request, platform: ThePlatform, caller: TheCaller
) -> Secret:
    """The repository's commands get it as a variable."""
    repository = await _identity(platform, repo)
    auditing.note(request, repository=repository, setupOnly=body.setup_only)
    return _view(await platform.vault.put(repository, name, body.value, setup_only=body.setup_only, by=caller.name))


@router.delete("/secrets/{name}")
async def delete_secret(name: str, repo: Repo, request: Request, platform: ThePlatform) -> Secret:
    auditing.note(request, repository=locate(repo).identity if "://" in repo else headline(repo, 300))
    known = {row.repository for row in await platform.vault.listed(None)}
    # As it is listed, which works even if the folder is gone.
    return _view(await platform.vault.remove(repo if repo in known else await _identity(platform, repo), name))


async def _identity(platform: Platform, repo: str) -> str:
    location = locate(repo)
    return (await local_repository(platform, location) if location.is_local else location).identity


def _view(row: tables.Secret) -> Secret:
    return Secret.model_validate(row, from_attributes=True)
