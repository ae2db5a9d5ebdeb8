"""Sums over the decisions and episodes of several repositories, which the database works out."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlmodel import Session, col, func

from overnight.learning.conduct import HABITS
from overnight.learning.rewards import ACCEPTED
from overnight.states import Skill
from overnight.store.tables import Decision, Episode

_GROUP = ("repository", "trade", "model", "version", "adapter")


class Answers(NamedTuple):
    shown: int = 0
    held: int = 0
    accepted: int = 0
    rejected: int = 0
    reward: float = 0


def speaking(session: Session, repositories: Sequence[str], since: datetime) -> defaultdict[tuple[str, Skill], Answers]:
    by = (col(Decision.repository), col(Decision.skill))
    is_held, is_accepted = col(Decision.held), col(Decision.signal).in_(ACCEPTED)
    # Without a signal, one is neither accepted nor rejected.
    counts = [func.count().filter(each) for each in (~is_held, is_held, is_accepted, ~is_accepted)]
    query = select(*by, func.sum(Decision.reward), *counts).group_by(*by)
    query = query.where(by[0].in_(repositories), col(Decision.created_at) > since)
    found = defaultdict[tuple[str, Skill], Answers](Answers)
    for repository, skill, reward, *counted in session.connection().execute(query):
        found[repository, skill] = Answers(*counted)._replace(reward=round(reward or 0, 4))
    return found


def conduct(session: Session, repositories: Sequence[str], since: datetime) -> list[dict[str, Any]]:
    """For each group of agents: how many there are, and the means of their rewards and habits."""
    by, agents = [getattr(Episode, name) for name in _GROUP], func.count()
    # Not `avg`, which PostgreSQL takes longer over.
    reward = func.sum(Episode.reward) / func.nullif(func.count(col(Episode.reward)), 0)
    means = [(func.sum(getattr(Episode, each)) / agents).label(each) for each in HABITS]
    query = select(*by, agents.label("agents"), reward.label("reward"), *means).group_by(*by)
    query = query.where(by[0].in_(repositories), col(Episode.created_at) > since, col(Episode.asked).is_not(None))
    return [row._asdict() for row in session.connection().execute(query)]
