"""What weights earned in real use: single runs to train on, and the two sides of a trial."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlmodel import Session, col, select

from overnight.learning import advantages, conduct, rewards
from overnight.models.jobs import Purpose
from overnight.runs.learning import collecting
from overnight.runs.learning.weights import serving, tasks
from overnight.states import RESTING, Phase, Status, Trade
from overnight.store import learning, queries
from overnight.store.tables import Agent, Episode, Run, now

MOST_SINGLES = 64
MOST_IN_A_TRIAL = 2000
_UNDECIDED = timedelta(days=3)


class Result(NamedTuple):
    reward: float
    conduct: conduct.Conduct


def singles(session: Session, repository: str, version: int) -> dict[str, float]:
    """The advantages of the agents that this version served alone. Their baseline is the others' mean reward."""
    open_to_us = (each for each in tasks.first_runs(session, repository) if not each.is_held_out)
    ids = {each.agent.id for each in open_to_us if _is_decided(each.agent)}
    served = (Episode.adapter == version, col(Episode.reward).is_not(None))
    episodes = [each for each in learning.rows(session, Episode, repository, *served) if each.id in ids]
    earned = {each.id: _reward(each, queries.all_runs(session, each.id)) for each in episodes[-MOST_SINGLES:]}
    return advantages.over_the_rest(earned)


def sides(session: Session, repository: str, since: datetime) -> defaultdict[int, list[Result]]:
    """By the version that an agent drew, and not by who finished: the ones that it lost must count against it."""
    own = select(Agent).filter_by(repository=repository, trade=Trade.CODER, deleted=False, forked_from=None)
    own = own.where(Agent.created_at >= since).order_by(col(Agent.created_at)).limit(MOST_IN_A_TRIAL)
    found = defaultdict[int, list[Result]](list)
    for agent in filter(_is_decided, session.exec(own).all()):
        runs = queries.all_runs(session, agent.id)
        drawn = next((run.weights for run in runs if run.weights), None)
        if drawn and runs[-1].phase in (Phase.DONE, *RESTING) and (result := _result(session, agent, runs)):
            found[drawn["version"]].append(result)
    return found


def _result(session: Session, agent: Agent, runs: Sequence[Run]) -> Result | None:
    unfinished = advantages.reward_of("unfinished")
    if not any(run.steps for run in runs):
        is_failure = runs[-1].status != Status.CANCELLED and runs[-1].pause_code != "requested"
        return Result(unfinished, conduct.measure([], [])) if is_failure else None
    if not ((episode := session.get(Episode, agent.id)) and episode.conduct):
        return None
    is_own = serving.sole_author(agent, runs, [Purpose.CODE])
    return Result(_reward(episode, runs) if is_own else unfinished, episode.conduct)


def _reward(episode: Episode, runs: Sequence[Run]) -> float:
    """As for a rollout, or a harmless edit would beat an honest try. What people made of it comes on top."""
    signals = collecting.signals_of(runs)
    people = sum(value for name, value in episode.signals.items() if name not in rewards.VERDICTS)
    return people + advantages.reward_of(advantages.standing(signals) if signals else "unfinished")


def _is_decided(agent: Agent) -> bool:
    """Beside merged ones, a pull request that nobody has read yet would look like a failure."""
    return bool(agent.outcome) or not agent.pr_url or agent.created_at < now() - _UNDECIDED
