"""Reading agents, runs and events."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, false, func
from sqlmodel import Session, col, select

from overnight.errors import GoneError, NotFoundError
from overnight.states import RESTING, Group, Phase, Trade
from overnight.store import paging
from overnight.store.paging import Page
from overnight.store.tables import Agent, Event, Run
from overnight.store.words import has_word

UNENDED = [phase for phase in Phase if phase != Phase.DONE]
ACTIVE = [phase for phase in Phase if phase not in (Phase.DONE, *RESTING)]


@dataclass(frozen=True)
class AgentFilter:
    repositories: Collection[str] | None = None
    words: str = ""
    created_by: str | None = None
    trade: Trade = Trade.CODER

    def conditions(self) -> list[ColumnElement[bool]]:
        found = [has_word(word) for word in self.words.split()]
        return [
            visible(self.repositories),
            col(Agent.trade) == self.trade,
            *found,
            *([col(Agent.created_by) == self.created_by] if self.created_by else []),
        ]


def agent(session: Session, agent_id: str) -> Agent:
    if (found := session.get(Agent, agent_id)) and not found.deleted:
        return found
    raise no_agent(agent_id)


def no_agent(agent_id: str) -> NotFoundError:
    return NotFoundError("agent_not_found", f"There is no agent {agent_id!r}. `overnight ls` lists them.")


def visible(repositories: Collection[str] | None) -> ColumnElement[bool]:
    """Agents in those repositories, or with None in any."""
    kept = col(Agent.deleted) == false()
    return kept if repositories is None else kept & col(Agent.repository).in_(repositories)


def at_work(repositories: Collection[str] | None) -> ColumnElement[bool]:
    """Those of the visible agents that figures count. An exam or a rollout is nobody's work."""
    return visible(repositories) & col(Agent.trade).not_in((Trade.EXAMINEE, Trade.APPRENTICE))


def repositories(session: Session) -> Sequence[str]:
    return session.scalars(_REPOSITORIES).all()


def repository_urls(session: Session, wanted: ColumnElement[bool]) -> Sequence[str]:
    """Those that have such an agent."""
    urls = distinct(Agent.repo_url).subquery()
    # Unlike EXISTS, this cannot be turned into a join with the whole table.
    one = select(Agent.repo_url).where(col(Agent.repo_url) == urls.c.value, wanted).limit(1).scalar_subquery()
    return session.scalars(select(urls.c.value).where(one.is_not(None))).all()


def distinct(column: str) -> Select[str]:
    """DISTINCT would read every row. This hops along the column's index from each value to the next."""
    least = select(func.min(column).label("value"))
    found = least.cte(recursive=True)
    following = least.where(col(column) > found.c.value).scalar_subquery()
    found = found.union_all(select(following).where(found.c.value.is_not(None)))
    return select(found.c.value).where(found.c.value.is_not(None))


_REPOSITORIES = distinct(Agent.repository)


def living_agent(session: Session, agent_id: str) -> Agent:
    found = agent(session, agent_id)
    if found.expired_at:
        raise GoneError("agent_expired", "The agent expired after OVERNIGHT_RETENTION_DAYS. Start a new one.")
    return found


def run(session: Session, run_id: str, agent_id: str | None = None) -> tuple[Agent, Run]:
    owner = agent(session, agent_id) if agent_id else None
    found = session.get(Run, run_id)
    if not found or (owner and found.agent_id != owner.id):
        raise NotFoundError("run_not_found", f"There is no run {run_id!r}. `overnight ls` lists them.")
    return owner or agent(session, found.agent_id), found


def agents(
    session: Session,
    limit: int,
    cursor: str | None,
    pr_url: str | None,
    wanted: AgentFilter | None = None,
    *,
    group: Group | None = None,
    archived: bool = True,
) -> Page[tuple[Agent, Run]]:
    """Each with its latest run."""
    filters = [col(Agent.latest_run_id) == col(Run.id), *(wanted or AgentFilter()).conditions()]
    if group:
        filters.append(col(Agent.group) == group)
    if not archived:
        filters.append(~col(Agent.archived))
    if pr_url:
        filters.append(col(Agent.pr_url) == pr_url)
    return paging.newest(session, select(Agent, Run).where(*filters), Agent.created_at, limit, cursor)


def runs(
    session: Session,
    limit: int,
    cursor: str | None,
    *,
    agent_id: str | None = None,
    active: bool = False,
    id_prefix: str | None = None,
    repositories: Collection[str] | None = None,
) -> Page[tuple[Agent, Run]]:
    filters = [col(Agent.id) == col(Run.agent_id), visible(None)]
    if repositories is not None:
        filters.append(col(Run.repository).in_(repositories))
    if agent_id:
        filters.append(col(Run.agent_id) == agent(session, agent_id).id)
    if active:
        filters.append(col(Run.phase).in_(ACTIVE))
    if id_prefix:
        starts = [col(column).startswith(id_prefix, autoescape=True) for column in (Run.id, Run.agent_id)]
        filters.append(starts[0] | starts[1])
    return paging.newest(session, select(Agent, Run).where(*filters), Run.created_at, limit, cursor)


def all_runs(session: Session, agent_id: str) -> Sequence[Run]:
    query = select(Run).where(Run.agent_id == agent(session, agent_id).id)
    return session.exec(query.order_by(col(Run.created_at))).all()


def recent_models(session: Session) -> list[str]:
    return list(dict.fromkeys(session.exec(select(Agent.model).order_by(col(Agent.created_at).desc()).limit(1000))))


def active_run_ids(session: Session) -> Sequence[str]:
    return session.exec(select(Run.id).where(col(Run.phase).in_(ACTIVE))).all()


def events(session: Session, run_id: str, after: int, limit: int) -> Sequence[Event]:
    query = select(Event).where(Event.run_id == run_id, Event.number > after)
    return session.exec(query.order_by(col(Event.number)).limit(limit)).all()


def latest_events(session: Session, agent_id: str, before: int | None, limit: int) -> Page[Event]:
    """Oldest first. The cursor leads to earlier ones."""
    query = select(Event).where(Event.agent_id == living_agent(session, agent_id).id)
    query = query.where(Event.number < before) if before else query
    page = paging.first(session, query.order_by(col(Event.number).desc()), limit, lambda event: event.number)
    return Page(page.items[::-1], page.next_cursor)
