"""Routes for talking to an agent."""

from fastapi import Response

from overnight.errors import InputError
from overnight.runs import messages, views
from overnight.store.ledger import Transaction
from overnight_api.auth import TheCaller, ThePlatform
from overnight_api.routing import RUN, AgentId, IdempotencyKey, TheRun, new_router
from overnight_api.schemas import CreateRun, Identified, RunCreated, Steered

router = new_router("runs")


@router.post("/agents/{agentId}/runs", status_code=201, responses={202: {"model": Steered}})
async def create_run(
    agent_id: AgentId,
    body: CreateRun,
    response: Response,
    platform: ThePlatform,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = None,
) -> RunCreated | Steered:
    """Start a follow-up. With `"delivery": "steer"`, send a message or an answer to the agent, whatever it is doing."""
    wish = body.follow_up(await body.prompt.enclosure(platform))
    if body.delivery is None:
        agent, run = await messages.follow_up(platform, agent_id, wish, caller, idempotency_key)
        return RunCreated(run=views.Run.of(agent, run))
    if wish != messages.FollowUp(wish.text, enclosure=wish.enclosure):
        raise InputError("validation_error", 'With `"delivery": "steer"`, send only `prompt`.')
    response.status_code = 202
    delivery, run = await messages.steer(platform, agent_id, wish, caller, idempotency_key)
    # A run that is only being wound up will not be the one to get the message.
    return Steered(delivery=delivery, run_id=None if delivery == "queued" and run.steps else run.id)


@router.post(f"{RUN}/approve")
async def approve_plan(found: TheRun, platform: ThePlatform, caller: TheCaller) -> Identified:
    """Let a run in plan mode carry its plan out."""
    run_id = found[1].id
    platform.lend_if_needed(run_id, caller.overrides)
    await platform.database.write(lambda session: messages.approve(Transaction.on(session, run_id), caller.name))
    return Identified(id=run_id)
