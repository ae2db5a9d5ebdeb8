"""Routes for runs."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse

from overnight.models.catalog import check_model
from overnight.runs import control, diffs, logs, views
from overnight.runs.platform import Platform
from overnight.store import queries, tables
from overnight.store.ledger import Transaction
from overnight.store.paging import Page
from overnight_api.auth import TheCaller, ThePlatform
from overnight_api.routing import RUN, AgentId, Seen, TheRun, new_router
from overnight_api.schemas import Identified, Items, PageLimit, Resume, items_of

# What a sandbox wrote must never be taken for a page.
_AS_TEXT = {"X-Content-Type-Options": "nosniff"}

router = new_router("runs")


@router.get("/runs")
async def list_all_runs(
    platform: ThePlatform,
    seen: Seen,
    limit: PageLimit = 20,
    cursor: str | None = None,
    active: Annotated[bool, Query(description="Only runs that are not done, paused or waiting.")] = False,
    id_prefix: Annotated[str | None, Query(alias="idPrefix", description="Of the run's id or its agent's.")] = None,
) -> Items[views.Run]:
    """Every agent's runs, newest first."""
    return _items(
        await platform.database.read(
            lambda session: queries.runs(session, limit, cursor, active=active, id_prefix=id_prefix, repositories=seen)
        )
    )


@router.get("/agents/{agentId}/runs")
async def list_runs(
    agent_id: AgentId, platform: ThePlatform, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.Run]:
    """Newest first."""
    return _items(await platform.database.read(lambda session: queries.runs(session, limit, cursor, agent_id=agent_id)))


@router.get(RUN)
async def get_run(found: TheRun) -> views.Run:
    return views.Run.of(*found)


@router.post(f"{RUN}/cancel")
async def cancel_run(found: TheRun, platform: ThePlatform) -> Identified:
    """End the run. What it changed so far is kept as a patch."""
    return await _change(platform, found[1], control.cancel)


@router.post(f"{RUN}/pause")
async def pause_run(found: TheRun, platform: ThePlatform) -> Identified:
    """Stop the run's processes and keep its files, until it is resumed."""
    return await _change(platform, found[1], control.pause)


@router.post(f"{RUN}/resume")
async def resume_run(found: TheRun, platform: ThePlatform, caller: TheCaller, body: Resume | None = None) -> Identified:
    """Go on with a paused run, under new limits if any are given."""
    body = body or Resume()
    model = check_model(body.model.id, platform.settings.overridden(caller.overrides)) if body.model else None
    platform.lend(found[1].id, caller.overrides)
    return await _change(platform, found[1], lambda tx: control.resume(tx, body.limits.caps(), model))


@router.post(f"{RUN}/publish")
async def publish_run(found: TheRun, platform: ThePlatform, caller: TheCaller) -> Identified:
    """Publish a finished run again. It never opens a second pull request."""
    platform.lend(found[1].id, caller.overrides)
    return await _change(platform, found[1], control.publish_again)


@router.get(f"{RUN}/patch", response_class=PlainTextResponse)
async def get_patch(found: TheRun, platform: ThePlatform) -> Response:
    """The run's work, for `git am --keep-cr`."""
    return PlainTextResponse(await diffs.patch_of(platform, *found), headers=_AS_TEXT)


@router.get(f"{RUN}/logs")
async def list_logs(found: TheRun, platform: ThePlatform) -> Items[str]:
    """The names of the logs of set-up and checks."""
    return Items(items=await logs.names(platform, found[1].id))


@router.get(f"{RUN}/logs/{{name}}", response_class=PlainTextResponse)
async def get_log(found: TheRun, name: str, platform: ThePlatform) -> Response:
    return PlainTextResponse(await logs.read(platform, found[1].id, name), headers=_AS_TEXT)


async def _change(platform: Platform, run: tables.Run, change: Callable[[Transaction], None]) -> Identified:
    await platform.database.write(lambda session: change(Transaction.on(session, run.id)))
    return Identified(id=run.id)


def _items(page: Page[tuple[tables.Agent, tables.Run]]) -> Items[views.Run]:
    return items_of(page, lambda row: views.Run.of(*row))
