"""Routes for checkpoints, and for the prompts that conversations start from."""

from typing import Annotated

from fastapi import Path, Query, Request

from overnight.runs import checkpoints, forking, views
from overnight.store import tables
from overnight.store.inbox import NOTHING
from overnight_api import auth
from overnight_api.auth import TheCaller, ThePlatform
from overnight_api.routing import AgentId, IdempotencyKey, idempotency, new_router
from overnight_api.schemas import Correction, Created, CreateFork, Items, PageLimit, items_of

_LARGEST = 10**9
Number = Annotated[int, Path(ge=1, le=_LARGEST)]
CHECKPOINT = "/agents/{agentId}/checkpoints/{number}"

router = new_router("checkpoints")


@router.get("/agents/{agentId}/checkpoints")
async def list_checkpoints(
    agent_id: AgentId, platform: ThePlatform, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.Checkpoint]:
    """Newest first. There is one for each summary, and for the end of each run."""
    page = await platform.database.read(lambda session: checkpoints.page(session, agent_id, limit, cursor))
    return items_of(page, _view)


@router.get(CHECKPOINT)
async def get_checkpoint(agent_id: AgentId, number: Number, platform: ThePlatform) -> views.Checkpoint:
    return _view(await platform.database.read(lambda session: checkpoints.get(session, agent_id, number)))


@router.patch(CHECKPOINT)
async def correct_checkpoint(
    agent_id: AgentId, number: Number, body: Correction, platform: ThePlatform, caller: TheCaller
) -> views.Checkpoint:
    """Replace the summary. An agent that is working from it gets the new one at its next step."""
    return _view(
        await platform.database.write(
            lambda session: checkpoints.correct(session, agent_id, number, body.summary, caller.name)
        )
    )


@router.post(f"{CHECKPOINT}/fork", status_code=201)
async def fork_checkpoint(
    agent_id: AgentId,
    number: Number,
    request: Request,
    platform: ThePlatform,
    caller: TheCaller,
    body: CreateFork | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Created:
    """Start a new agent, with its own branch, from the checkpoint's files and summary."""
    body = body or CreateFork()
    wish = body.fork(agent_id, number, await body.prompt.enclosure(platform) if body.prompt else NOTHING)
    agent, run = await forking.fork(platform, wish, caller, idempotency(idempotency_key, repr(wish)))
    return Created.of(agent, run, auth.base_url(request))


@router.get("/agents/{agentId}/context")
async def get_context(
    agent_id: AgentId,
    platform: ThePlatform,
    conversation: Annotated[int | None, Query(ge=1, le=_LARGEST, description="Default: the latest.")] = None,
) -> views.Context:
    """The prompt that a conversation starts from, and which of its parts were kept or dropped."""
    return await platform.database.read(lambda session: checkpoints.context(session, agent_id, conversation))


def _view(checkpoint: tables.Checkpoint) -> views.Checkpoint:
    return views.Checkpoint.model_validate(checkpoint, from_attributes=True)
