"""Following a repository to its new name."""

import re

from sqlmodel import Session, delete, select, update

from overnight.runs.platform import Platform
from overnight.store import learning, outlays, projects, spending, sweeps
from overnight.store.tables import Agent, ApiKey, Budget, Member, Repository, Run, Spend, Triage
from overnight.workspace.location import locate


async def rename(platform: Platform, repository: Repository, name: str) -> None:
    """Its agents, secrets, grants and budget go with it."""
    if name == (old_name := repository.name):
        return
    old, repository.name = locate(repository.url).identity, name
    move_secrets = await platform.vault.moving(old, new := locate(repository.url).identity)

    def renamed(url: str) -> str:
        return re.sub(rf"(?i)(?<=[/:]){re.escape(old_name)}(?=(\.git)?(/pulls?/\d+)?$)", lambda _: name, url)

    def record(session: Session) -> None:
        same = update(Repository).filter_by(key=repository.key, name=old_name)
        if not session.exec(same.values(name=name, rumoured_name=None)).rowcount:
            return
        move_secrets(session)
        _move_terms(session, old, new)
        session.exec(update(Triage).filter_by(repository_key=repository.key).values(repository=new))
        sweeps.move(session, old, new, renamed)
        projects.move(session, old, new, renamed)
        learning.move(session, old, new)
        for agent in session.exec(select(Agent).filter_by(repository=old).with_for_update()):
            agent.repository = new
            agent.repo_url, agent.pr_url = renamed(agent.repo_url), agent.pr_url and renamed(agent.pr_url)
        session.exec(update(Run).filter_by(repository=old).values(repository=new))

    await platform.database.write(record)


def _move_terms(session: Session, old: str, new: str) -> None:
    if old == new:
        return
    for holder in (*session.exec(select(Member)), *session.exec(select(ApiKey))):
        if isinstance(holder, Member | ApiKey) and holder.repositories and old in holder.repositories:
            holder.repositories = [new if each == old else each for each in holder.repositories]
    if session.get(Budget, ("repository", old)):
        session.exec(delete(Budget).filter_by(scope="repository", key=new))
        session.exec(update(Budget).filter_by(scope="repository", key=old).values(key=new))
    outlays.move(session, old, new)
    for spent in session.exec(select(Spend).filter_by(repository=old)).all():
        spending.add(session, new, spent.person, spent.usd, spent.day, spent.purpose)
        session.delete(spent)
