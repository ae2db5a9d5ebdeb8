"""Routes for what the dashboard draws: counts, timelines, diffs, charts and insights."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Query

from overnight.insights import environments, outcomes, overview
from overnight.runs import diffs
from overnight.schema import Schema
from overnight.store import queries
from overnight_api.auth import ThePlatform
from overnight_api.routing import AgentId, Filter, Seen, new_router
from overnight_api.schemas import Items, PageLimit, items_of

router = new_router("insights")


class Event(Schema):
    id: str
    run_id: str
    type: str
    data: dict[str, Any]
    created_at: datetime


@router.get("/overview")
async def get_overview(platform: ThePlatform, wanted: Filter) -> overview.Overview:
    """How many agents are in each group, and what they have cost."""
    return await platform.database.read(lambda session: overview.of_agents(session, wanted))


@router.get("/insights")
async def get_insights(
    platform: ThePlatform, seen: Seen, days: Annotated[int, Query(ge=1, le=366)] = 30
) -> outcomes.Insights:
    return await platform.database.read(lambda session: outcomes.of_period(session, days, seen))


@router.get("/environments")
async def list_environments(
    platform: ThePlatform, seen: Seen, limit: PageLimit = 20, cursor: str = ""
) -> Items[environments.Environment]:
    """Each repository's set-up, by name. A build's log is its run's `setup.log`."""
    page = await platform.database.read(lambda session: environments.page(session, seen, limit, cursor))
    return Items(items=list(page.items), next_cursor=page.next_cursor)


@router.get("/agents/{agentId}/events")
async def list_events(
    agent_id: AgentId,
    platform: ThePlatform,
    before: Annotated[int | None, Query(ge=1, le=10**9, description="An event's id, or the last `nextCursor`.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
) -> Items[Event]:
    """The latest events of all its runs, oldest first. A run's stream goes on from the last."""
    page = await platform.database.read(lambda session: queries.latest_events(session, agent_id, before, limit))
    return items_of(page, lambda row: Event(**row.model_dump(), id=str(row.number)))


@router.get("/agents/{agentId}/diff")
async def get_diff(agent_id: AgentId, platform: ThePlatform) -> diffs.Diff:
    """Its work against the base, as it was last saved."""
    return await diffs.of_agent(
        platform, await platform.database.read(lambda session: queries.agent(session, agent_id))
    )


@router.get("/agents/{agentId}/chart")
async def get_chart(agent_id: AgentId, platform: ThePlatform) -> overview.Chart:
    return await platform.database.read(lambda session: overview.chart(session, agent_id))
