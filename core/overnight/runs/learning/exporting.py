"""A repository's trajectories and preference pairs, as JSON Lines. One agent is in memory at a time."""

import asyncio
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from functools import partial

from sqlmodel import Session, col, select

from overnight.learning import exports, rewards
from overnight.learning.exports import Json
from overnight.runs.learning import privacy
from overnight.runs.learning.talks import read as read_talks
from overnight.runs.platform import Platform
from overnight.states import Trade
from overnight.store import learning
from overnight.store.tables import Agent, Decision, Episode, Finding, Input, Rollout


async def trajectories(platform: Platform, repository: str) -> AsyncIterator[str]:
    scrubber = await privacy.scrubber(platform, repository)
    for episode in await platform.database.read(partial(_rewarded, repository=repository)):
        talks = await platform.database.read(partial(read_talks, agent_id=episode.id))
        facts = episode.model_dump(mode="json", include={"trade", "model", "version", "reward", "signals", "conduct"})
        yield await _lines(exports.trajectory(talks, {"trajectory": episode.id} | facts, scrubber))


async def preferences(platform: Platform, repository: str) -> AsyncIterator[str]:
    read, scrubber = platform.database.read, await privacy.scrubber(platform, repository)
    episodes = await read(partial(_rewarded, repository=repository))
    for better, worse in await read(partial(_rivals, episodes=episodes)):
        one, other = [await read(partial(read_talks, agent_id=each.id)) for each in (better, worse)]
        if one and other:
            facts = {"source": "task", "chosen_reward": better.reward, "rejected_reward": worse.reward}
            yield await _lines([await asyncio.to_thread(exports.pair_of_agents, one[0], other[0], scrubber) | facts])
    for episode in (each for each in episodes if each.trade == Trade.REVIEWER):
        fates = await read(partial(_fates, review_id=episode.id))
        for talk in await read(partial(read_talks, agent_id=episode.id)) if len(set(fates.values())) > 1 else ():
            yield await _lines(each | {"source": "review"} for each in exports.pairs_of_findings(talk, fates, scrubber))


async def _lines(values: Iterable[Json]) -> str:
    """Scrubbing happens as they are taken, and a long conversation takes a while."""
    return await asyncio.to_thread(lambda: "".join(json.dumps(each) + "\n" for each in values))


def _rewarded(session: Session, repository: str) -> Sequence[Episode]:
    kept = select(Agent.id).filter_by(repository=repository, deleted=False, expired_at=None)
    real = learning.rows(session, Episode, repository, col(Episode.reward).is_not(None), col(Episode.id).in_(kept))
    tries = learning.rows(session, Rollout, repository, col(Rollout.reward).is_not(None), col(Rollout.id).in_(kept))
    return [*real, *(_as_episode(session, each) for each in tries if not each.held_out)]


def _as_episode(session: Session, rollout: Rollout) -> Episode:
    facts = rollout.model_dump(include={"id", "repository", "reward"})
    facts.update(rollout.conduct)
    facts |= {"trade": Trade.APPRENTICE, "signals": {rollout.signal: rollout.reward}}
    return Episode(**facts, model=session.get_one(Agent, rollout.id).model)


def _rivals(session: Session, episodes: Sequence[Episode]) -> list[tuple[Episode, Episode]]:
    """The best and the worst of the agents that had one task on one commit. A fork did not begin with the task."""
    groups = defaultdict[tuple[str, ...], list[Episode]](list)
    for episode in (each for each in episodes if each.trade != Trade.REVIEWER):
        agent, task = session.get(Agent, episode.id), session.get(Input, (episode.id, 1))
        if agent and task and not agent.forked_from:
            groups[episode.trade, agent.base_commit, task.text, task.context].append(episode)
    ranked = (sorted(group, key=lambda each: each.reward or 0) for group in groups.values())
    return [
        (each[-1], each[0]) for each in ranked if (each[-1].reward or 0) - (each[0].reward or 0) >= exports.LEAST_GAP
    ]


def _fates(session: Session, review_id: str) -> dict[str, bool]:
    query = select(Finding.title, Decision.signal).where(Finding.id == Decision.id, Finding.review_id == review_id)
    return {title: signal in rewards.ACCEPTED for title, signal in session.exec(query) if signal}
