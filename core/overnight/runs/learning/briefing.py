"""The learned rules that an agent is given. Its version is drawn once, and recorded."""

from sqlmodel import Session, col

from overnight.context.parts import Part
from overnight.learning import policy, rules
from overnight.runs.job import Job
from overnight.states import RuleKind, Skill, Trade, VersionState
from overnight.store import learning
from overnight.store.tables import Agent, Episode, Review, Rule

_NOTE = "What this repository's maintainers have said in review again and again. The task and other rules come first."
_FOR_REVIEWS = " Report a severe bug whatever they say."


async def learned_rules(job: Job) -> Part:
    agent, database, text = job.agent, job.platform.database, ""
    if await database.read(lambda session: learning.learner(session, agent.repository)):
        text = await database.write(lambda session: brief(session, agent, job.platform.settings.learn_share))
    return Part("learned_rules", text, priority=45, note=_NOTE + _FOR_REVIEWS * (agent.trade == Trade.REVIEWER))


def episode_of(agent: Agent) -> Episode:
    facts = agent.model_dump(include={"id", "repository", "trade", "model", "created_at"})
    return Episode(**facts)


def brief(session: Session, agent: Agent, share: float) -> str:
    if not learning.locked_learner(session, agent.repository):
        return ""
    if not (episode := session.get(Episode, agent.id)):
        # One that has no pull request of its own is given the live rules, and takes no part in their trial.
        takes_part = agent.trade != Trade.APPRENTICE and not agent.project_id
        episode = _enrol(session, agent, share if takes_part else 0)
        session.add_all([episode] * takes_part)
    # An agent may work for days, and must lose the rules of a version that is rolled back meanwhile.
    wanted = learning.rules_in_use(session, agent.repository).intersection(episode.rules)
    given = learning.rows(session, Rule, agent.repository, col(Rule.id).in_(wanted))
    return rules.render([(each.folder, each.text) for each in given if not each.retired])


def _enrol(session: Session, agent: Agent, share: float) -> Episode:
    live, trial = (
        learning.version_in(session, agent.repository, Skill.RULES, state)
        for state in (VersionState.LIVE, VersionState.TRIAL)
    )
    # The reviews of one pull request share their findings, so they share a version.
    key = review.series if (review := session.get(Review, agent.id)) else agent.id
    episode, by_trial = episode_of(agent), trial is not None and policy.draw("version", key) < share
    episode.probability = share if by_trial else 1 - share if trial else 1
    if version := trial if by_trial else live:
        listed = learning.rows(session, Rule, agent.repository, col(Rule.id).in_(version.content["rules"]))
        wanted = [each for each in listed if review or each.kind == RuleKind.ASK]
        episode.version, episode.rules = version.number, [each.id for each in wanted if not each.retired]
    return episode
