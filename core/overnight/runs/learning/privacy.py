"""What a repository's text is scrubbed of."""

from sqlmodel import Session, col, select

from overnight.learning.scrubbing import Scrubber
from overnight.redaction import Redactor
from overnight.runs.platform import Platform
from overnight.store.tables import Agent, Identity, Member, Run


async def scrubber(platform: Platform, repository: str, *others: str) -> Scrubber:
    """`others`: more people's names."""
    secrets = await platform.vault.of(repository)
    known = await platform.database.read(lambda session: people(session, repository))
    return Scrubber(Redactor(platform.settings.credentials() | secrets.all), [*known, *others])


def people(session: Session, repository: str) -> set[str]:
    """The members, and whoever has asked for work in the repository on its forge."""
    members = session.exec(select(Member)).all()
    # "Owner", which the embedded stack calls its one member, is a word and no name.
    names = {each.display_name for each in members if each.display_name.lower() != each.name}
    names.update(
        filter(None, (each.gitea_login for each in members)), filter(None, session.exec(select(Identity.login)))
    )
    own = select(Agent.requester).filter_by(repository=repository)
    names.update(each[key] for each in session.exec(own) if each for key in ("login", "name") if each.get(key))
    starters = select(Run.started_by).join(Agent, col(Agent.id) == Run.agent_id).where(Agent.repository == repository)
    logins = (each.partition(":") for each in session.exec(starters.distinct()))
    return names | {login for forge, _, login in logins if forge in ("github", "gitea")}
