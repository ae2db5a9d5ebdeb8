"""Talking to an agent: steering a run, answering it, approving its plan, and following it up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlmodel import Session

from overnight.agent.mcp import sealing
from overnight.agent.mcp.servers import McpServer
from overnight.contracts import Intent, Stage
from overnight.errors import ConflictError
from overnight.models.catalog import check_model
from overnight.runs import control, workplace
from overnight.runs.caps import Caps
from overnight.runs.platform import Platform
from overnight.runs.submission import Caller
from overnight.runs.trades import TRAITS
from overnight.states import Trade
from overnight.store import inbox, queries
from overnight.store.inbox import NOTHING, Enclosure
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent, Run, Toolset
from overnight.text import storable
from overnight.verify.verifier import REPRODUCTION

MAX_UNREAD = 1000
APPROVED = "Your plan is approved. Carry it out."

PLATFORM = Caller("overnight")
"""The rounds that it starts count towards the budget of whoever started the run before."""

Delivery = Literal["steered", "queued"]


@dataclass(frozen=True)
class FollowUp:
    text: str
    planning: bool = False
    model: str | None = None
    checks: Sequence[str] = ()
    caps: Caps = Caps()
    background: bool = False
    enclosure: Enclosure = NOTHING
    servers: Sequence[McpServer] | None = None
    """None keeps the agent's."""


def post(tx: Transaction, text: str, author: str, key: str | None = None, enclosure: Enclosure = NOTHING) -> None:
    if tx.agent.unread >= MAX_UNREAD:
        raise ConflictError("agent_busy", f"The agent has {MAX_UNREAD:,} unread messages. Let it work, or resume it.")
    tx.agent.stopped = False
    inbox.add(tx, text, author, key, enclosure)
    tx.emit("message", text=storable(text), author=author)


async def steer(
    platform: Platform, agent_id: str, wish: FollowUp, caller: Caller, key: str | None
) -> tuple[Delivery, Run]:
    return await platform.database.write(
        lambda session: deliver(platform, latest(session, agent_id), wish, caller, key)
    )


def deliver(
    platform: Platform, tx: Transaction, wish: FollowUp, caller: Caller, key: str | None
) -> tuple[Delivery, Run]:
    """`queued`: no run could take the message, so it starts the next one."""
    if earlier := _sent_before(tx, wish.text, key):
        return "steered", earlier
    if tx.run.stage == Stage.DONE:
        return "queued", _begin(platform, tx, wish, caller, key)
    if tx.run.intent == Intent.CANCEL:
        raise ConflictError("agent_busy", "The run is being cancelled. Send the message again once it has ended.")
    platform.lend_if_needed(tx.run.id, caller.overrides)
    post(tx, wish.text, caller.name, key, wish.enclosure)
    control.release(tx)
    return "queued" if tx.run.stage in (Stage.PUBLISH, Stage.CLOSE) else "steered", tx.run


async def follow_up(
    platform: Platform, agent_id: str, wish: FollowUp, caller: Caller, key: str | None
) -> tuple[Agent, Run]:
    sealed = None if wish.servers is None else await sealing.seal(platform.keyring, wish.servers)

    def change(session: Session) -> tuple[Agent, Run]:
        tx = latest(session, agent_id)
        if earlier := _sent_before(tx, wish.text, key):
            return tx.agent, earlier
        if tx.run.stage != Stage.DONE:
            raise ConflictError("agent_busy", f'{tx.run.id} has not ended. To reach it, add `"delivery": "steer"`.')
        if sealed:
            session.merge(Toolset(agent_id=agent_id, sealed=sealed))
        return tx.agent, _begin(platform, tx, wish, caller, key)

    return await platform.database.write(change)


def approve(tx: Transaction, author: str) -> None:
    # Until the run has stopped for it, the loop may still be using the sandbox.
    if (tx.run.intent, tx.run.pause_code, tx.run.waiting_for) != (Intent.PAUSE, inbox.APPROVAL, inbox.APPROVAL):
        raise ConflictError("run_not_approvable", f"{tx.run.id} is not waiting for its plan to be approved.")
    # What is known of the planner's window and health says nothing of the model that takes over.
    tx.run.planning, tx.run.overflowed_at, tx.run.fallback_until = False, None, None
    # What commands changed while it planned must not count, even if the sandbox has not been put away yet.
    workplace.move_out(tx)
    post(tx, APPROVED, author)
    control.release(tx)


def next_run(tx: Transaction, wish: FollowUp) -> Transaction:
    """The agent's next run, like its last in all that the wish leaves out."""
    last = tx.run
    # A reproduction judges its fix. Later work may rightly change what it calls, or its finding may be dismissed.
    checks = [each for each in last.checks if tx.agent.unpublished_commit or not each.startswith(REPRODUCTION)]
    run = Run(
        **wish.caps.over(Caps.of_run(last)).columns(),
        agent_id=last.agent_id,
        prompt=storable(wish.text),
        checks=list(dict.fromkeys([*checks, *wish.checks])),
        start_commit=last.start_commit,
        parents=last.parents,
        started_by=last.started_by,
        planning=wish.planning,
        background=wish.background,
        seed=last.seed,
    )
    tx.session.add(run)
    tx.session.flush()
    tx.agent.latest_run_id = run.id
    following = Transaction(tx.session, tx.agent, run)
    following.wake()
    following.report()
    return following


def _begin(platform: Platform, tx: Transaction, wish: FollowUp, caller: Caller, key: str | None) -> Run:
    tx.agent.model = check_model(wish.model or tx.agent.model, platform.settings.overridden(caller.overrides))
    following = next_run(tx, wish)
    platform.lend(following.run.id, caller.overrides)
    if caller is not PLATFORM:
        following.run.started_by = caller.name
    post(following, wish.text, caller.name, key, wish.enclosure)
    return following.run


def latest(session: Session, agent_id: str) -> Transaction:
    tx = Transaction.on_latest_run(session, queries.agent(session, agent_id).id)
    # Only its project starts a worker's runs.
    if tx.agent.trade != Trade.WORKER or tx.run.settled or tx.run.stage in (Stage.CLOSE, Stage.DONE):
        require_coder(tx.agent)
    if queries.living_agent(session, agent_id).archived:
        raise ConflictError("agent_archived", "The agent is archived. Unarchive it, or start a new one.")
    return tx


def require_coder(agent: Agent) -> None:
    control.require_unscored(agent, "steered or forked")
    if agent.project_id:
        raise ConflictError("agent_in_project", "The agent is part of a project. Use `overnight project tell`.")
    if not TRAITS[agent.trade].takes_follow_ups:
        raise ConflictError("agent_is_review", f"This {agent.trade} cannot be steered or forked. Start a new one.")


def _sent_before(tx: Transaction, text: str, key: str | None) -> Run | None:
    if not key or not (earlier := inbox.find(tx.session, tx.agent.id, key)):
        return None
    if earlier.text != storable(text):
        raise ConflictError("idempotency_key_conflict", "This Idempotency-Key sent another message. Use a new key.")
    return tx.session.get_one(Run, earlier.run_id)
