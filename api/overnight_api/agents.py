"""Routes for agents."""

from typing import Annotated

from fastapi import Query, Request

from overnight.errors import InputError
from overnight.runs import shelving, views
from overnight.runs.submission import submit
from overnight.states import Group
from overnight.store import queries
from overnight_api import auditing, auth
from overnight_api.auth import TheCaller, ThePlatform
from overnight_api.routing import AgentId, Filter, IdempotencyKey, idempotency, new_router
from overnight_api.schemas import AgentUsage, CreateAgent, Created, Identified, Items, PageLimit, RunUsage, items_of

router = new_router("agents")


@router.post("/agents", status_code=201)
async def create_agent(
    body: CreateAgent,
    request: Request,
    platform: ThePlatform,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = None,
) -> Created:
    """Start an agent on a task. A repeat with the same `Idempotency-Key` returns the same agent."""
    if not body.repos:
        raise InputError("repository_required", 'Name a repository: `"repos": [{"url": ...}]`.')
    if len(body.repos) > 1:
        raise InputError("feature_unavailable", "An agent works on one of `repos`. Start one agent for each.")
    once = idempotency(idempotency_key, body.model_dump_json(exclude_defaults=True))
    agent, run = await submit(platform, body.task(await body.prompt.enclosure(platform)), caller, once)
    auditing.note(request, agent.id, repository=agent.repository, model=agent.model)
    return Created.of(agent, run, auth.base_url(request))


@router.get("/agents")
async def list_agents(
    request: Request,
    platform: ThePlatform,
    wanted: Filter,
    group: Group | None = None,
    limit: PageLimit = 20,
    cursor: str | None = None,
    pr_url: Annotated[str | None, Query(alias="prUrl")] = None,
    archived: Annotated[bool, Query(alias="includeArchived")] = True,
) -> Items[views.Agent]:
    """Newest first."""
    page = await platform.database.read(
        lambda session: queries.agents(session, limit, cursor, pr_url, wanted, group=group, archived=archived)
    )
    return items_of(page, lambda row: views.Agent.of(*row, auth.base_url(request)))


@router.get("/agents/{agentId}")
async def get_agent(agent_id: AgentId, request: Request, platform: ThePlatform) -> views.Agent:
    agent, run = await platform.database.read(
        lambda session: queries.run(session, queries.agent(session, agent_id).latest_run_id)
    )
    return views.Agent.of(agent, run, auth.base_url(request))


@router.post("/agents/{agentId}/archive")
async def archive_agent(agent_id: AgentId, platform: ThePlatform) -> Identified:
    """Cancel its run, if it has one, and give it no more work. It can still be read."""
    await platform.database.write(lambda session: shelving.archive(session, agent_id, archived=True))
    return Identified(id=agent_id)


@router.post("/agents/{agentId}/unarchive")
async def unarchive_agent(agent_id: AgentId, platform: ThePlatform) -> Identified:
    await platform.database.write(lambda session: shelving.archive(session, agent_id, archived=False))
    return Identified(id=agent_id)


@router.delete("/agents/{agentId}")
async def delete_agent(agent_id: AgentId, platform: ThePlatform) -> Identified:
    """For good, with all its runs. Its branch and pull request stay."""
    await platform.database.write(lambda session: shelving.delete(session, agent_id))
    return Identified(id=agent_id)


@router.get("/agents/{agentId}/usage")
async def get_usage(
    agent_id: AgentId, platform: ThePlatform, run_id: Annotated[str | None, Query(alias="runId")] = None
) -> AgentUsage:
    """Tokens and cost, for all of an agent's runs or for one."""
    runs = await platform.database.read(
        lambda session: [queries.run(session, run_id, agent_id)[1]] if run_id else queries.all_runs(session, agent_id)
    )
    each = [RunUsage(id=run.id, usage=views.Usage.of([run])) for run in runs]
    return AgentUsage(total_usage=views.Usage.of(runs), runs=each)
