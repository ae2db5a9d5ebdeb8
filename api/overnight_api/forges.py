"""Routes for the forges that the installation is connected to: its repositories, and its GitHub App."""

import html
import json
from typing import Annotated

import structlog
from fastapi import Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import Field, StrictBool
from sqlmodel import Session

from overnight.errors import OvernightError
from overnight.schema import Schema
from overnight.states import Role
from overnight.store import queries, tables
from overnight.threads import registration, repositories
from overnight.workspace.location import locate
from overnight_api import auditing
from overnight_api.auth import TheCaller, ThePlatform, ThePrincipal
from overnight_api.routing import new_router, public_router
from overnight_api.schemas import Body, Items

_PAGE = """\
<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Overnight</title>
<body style="font: 1.1rem system-ui; max-width: 34rem; margin: 15vh auto; padding: 1rem; color-scheme: light dark">
<h1>Connect Overnight to GitHub</h1>
<p>GitHub will show the App's name, and then let you choose its repositories. It can read and write their code,
issues, pull requests and checks, but not their workflow files.</p>
<form method="post" action="{action}"><input type="hidden" name="manifest" value="{manifest}">
<button style="font: inherit; padding: .5rem 1rem" autofocus>Create the GitHub App</button></form>
"""
# The address holds the state, which no other site may learn.
_PRIVATE = {
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
}

router = new_router("forges", write=Role.ADMIN)
public = public_router("forges")

log = structlog.get_logger(__name__)

State = Annotated[str, Query(max_length=20_000)]


class Repository(Schema):
    url: str
    listening: list[str] = Field(default=[], description="How requests in it are heard: `webhook`, `polling`.")
    problem: str | None = None


class Watch(Body):
    url: str = Field(max_length=4096)


class NewApp(Body):
    organization: str | None = Field(default=None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,38}$")
    replace: StrictBool = False


class AppLink(Schema):
    url: str = Field(description="To be opened in a browser, within an hour.")
    webhook_url: str | None = Field(description="Absent without OVERNIGHT_PUBLIC_URL: the App then polls.")


@router.get("/repositories")
async def list_repositories(platform: ThePlatform, principal: ThePrincipal) -> Items[Repository]:
    """Those of the App and of the tokens, and those that agents have worked on."""

    def read(session: Session) -> tuple[list[tables.Repository], list[str]]:
        return repositories.known(session), list(queries.repository_urls(session, queries.visible(None)))

    known, used = await platform.database.read(read)
    sites = await platform.forges.connected()
    for site in (site for site in sites if site.has_token):
        try:
            used += [f"{site.address}/{name}" for name in await platform.forges.repositories(site)]
        except OvernightError as error:
            # The rest of the list is still worth having.
            log.info("repositories not listed", site=site.address, code=error.code)
    items = {locate(url).identity: Repository(url=url.removesuffix(".git") if "://" in url else url) for url in used}
    items |= {locate(row.url).identity: await _view(platform, row) for row in known}
    return Items(items=[items[identity] for identity in sorted(await principal.reach.among(items, sparingly=True))])


@router.post("/repositories")
async def watch_repository(body: Watch, request: Request, platform: ThePlatform) -> Repository:
    """Poll it for requests, every OVERNIGHT_POLL_SECONDS."""
    auditing.note(request, locate(body.url).identity)
    return await _view(platform, await repositories.watch(platform, body.url))


@router.delete("/repositories")
async def unwatch_repository(
    url: Annotated[str, Query(max_length=4096)], request: Request, platform: ThePlatform
) -> Repository:
    auditing.note(request, locate(url).identity)
    return await _view(platform, await platform.database.write(lambda session: repositories.unwatch(session, url)))


@router.post("/github/app")
async def begin_github_app(body: NewApp, request: Request, platform: ThePlatform, caller: TheCaller) -> AppLink:
    """A link with which a person makes the installation's GitHub App."""
    state, wish = await registration.begin(
        platform, caller.name, body.organization, str(request.base_url), may_replace=body.replace
    )
    return AppLink(url=f"{wish.base_url}/github/app/new?state={state}", webhook_url=wish.hook_url)


@public.get("/github/app/new", include_in_schema=False)
async def show_app_form(state: State, platform: ThePlatform) -> HTMLResponse:
    form = await registration.form(platform, state)
    page = _PAGE.format(action=html.escape(form.action), manifest=html.escape(json.dumps(form.manifest)))
    return HTMLResponse(page, headers=_PRIVATE)


@public.get("/github/app/created", include_in_schema=False)
async def complete_github_app(state: State, code: str, platform: ThePlatform) -> RedirectResponse:
    return RedirectResponse(await registration.complete(platform, state, code), 303, _PRIVATE)


async def _view(platform: ThePlatform, row: tables.Repository) -> Repository:
    site = repositories.site_of(platform, row)
    polls = site is not None and await platform.forges.poll_seconds(site) > 0
    app = await platform.forges.app(site) if site and row.installed else None
    ways = {
        "webhook": app.has_hook if app else row.hooked,
        "polling": polls and (row.watched or row.installed or row.hooked),
    }
    listening = [way for way, works in ways.items() if works]
    return Repository(url=row.url.removesuffix(".git"), listening=listening, problem=row.problem)
