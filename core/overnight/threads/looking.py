"""Reading a thread, and acting on whatever in it has not been dealt with."""

from collections.abc import Sequence
from datetime import timedelta

from sqlmodel import Session, select

from overnight.runs.platform import Platform
from overnight.states import DeliveryState
from overnight.store import marks
from overnight.store.tables import Agent, Delivery, Heard, Repository, Thread, now
from overnight.threads import deliveries, endings, following, repositories, requests, teaching
from overnight.threads.bugbot import reception, sequel, triggers
from overnight.threads.triage import triggers as triaging
from overnight.threads.visit import Visit

HORIZON = timedelta(days=7)
"""An older request that was never seen is more likely forgotten than wanted."""
CLOCK_SKEW = timedelta(minutes=2)
# A delivery can outrun the lists of GitHub's API.
_LAG = timedelta(seconds=10)
_LAG_RETRY_SECONDS = 2


def listening_mark(site: str) -> str:
    return f"listening/{site}"


async def look(platform: Platform, thread_id: str, asked: Sequence[Delivery]) -> float | None:
    """Returns the seconds after which to look again."""
    thread, repository, agent, heard = await platform.database.read(lambda session: _read(session, thread_id))
    site = repositories.site_of(platform, repository)
    if not site or not await platform.forges.listens(site):
        return None
    began = await platform.database.write(lambda session: marks.first(session, listening_mark(site.address)))
    names = await repositories.names(platform, site)
    async with repositories.reach(platform, repository) as forge:
        topic = await forge.topic(thread.number)
        pull = await forge.pull(thread.number) if topic.is_pull else None
        visit = Visit(platform, forge, names, repository, thread, topic, pull, agent, heard)
        await endings.notice(visit)
        named = {key for delivery in asked for key in deliveries.remarks(delivery)}
        remarks = await requests.remarks_of(visit)
        if pull and thread.reviewed:
            await reception.notice(visit, pull, remarks)
        since = max(began - CLOCK_SKEW, now() - HORIZON)
        await requests.take_up(visit, remarks, since, named)
        await following.follow(visit)
        if pull:
            await teaching.notice(visit, pull, remarks)
        if pull and pull.state == "open":
            await triggers.on_change(visit, pull)
            await sequel.follow(visit, pull)
        elif not pull:
            await triaging.on_look(visit, since)
    await visit.write(lambda session: _account(session, visit, asked, {each.key for each in remarks}))
    return visit.again_in


def _read(session: Session, thread_id: str) -> tuple[Thread, Repository, Agent | None, set[str]]:
    thread = session.get_one(Thread, thread_id)
    agent = session.get(Agent, thread.agent_id) if thread.agent_id else None
    heard = set(session.exec(select(Heard.key).filter_by(thread_id=thread_id)))
    usable = agent and not (agent.archived or agent.expired_at) and (agent.pull == thread.id or not agent.outcome)
    return thread, session.get_one(Repository, thread.repository_key), agent if usable else None, heard


def _account(session: Session, visit: Visit, asked: Sequence[Delivery], seen: set[str]) -> None:
    for delivery in asked:
        if heard := next(
            filter(None, (session.get(Heard, (visit.thread.id, key)) for key in deliveries.remarks(delivery))), None
        ):
            state, outcome = DeliveryState.IGNORED if heard.refused else DeliveryState.HANDLED, heard.effect
        elif delivery.remark and seen.isdisjoint(deliveries.remarks(delivery)):
            if now() - delivery.queued_at < _LAG:
                visit.come_back(_LAG_RETRY_SECONDS)
                continue
            state, outcome = DeliveryState.IGNORED, "The comment has been deleted."
        elif visit.effects and not delivery.remark:
            state, outcome = DeliveryState.HANDLED, " ".join(visit.effects)
        else:
            state, outcome = DeliveryState.IGNORED, visit.reason
        deliveries.settle(session, delivery, state, outcome)
