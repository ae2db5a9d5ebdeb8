"""Sums over the decisions and episodes of several repositories."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlmodel import Session, col, func

from overnight.learning.rewards import ACCEPTED
from overnight.states import Skill
from overnight.store.rollups import reading
from overnight.store.rollups.sources import ALIKE, CONDUCT, Source
from overnight.store.tables import Decision
from overnight.store.tables.learning import HABITS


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
    found = []
    for name, total in reading.sums_since(session, Source.CONDUCT, since, repositories).items():
        rewarded, earned, *habits = map(sum, zip(*CONDUCT.iter_unpack(bytes.fromhex(total.packed)), strict=True))
        means = {habit: each / total.number for habit, each in zip(HABITS, habits, strict=True)}
        alike = dict(zip(ALIKE, json.loads(name), strict=True))
        found.append(alike | {"agents": total.number, "reward": earned / rewarded if rewarded else None} | means)
    return found
