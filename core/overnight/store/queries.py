"""Reading agents, runs and events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from sqlalchemy import ColumnElement, tuple_
from sqlmodel import Session, col, select

from overnight.errors import GoneError, InputError, NotFoundError
from overnight.states import RESTING, Phase
from overnight.store.tables import Agent, Event, Run

_ACTIVE = [phase for phase in Phase if phase not in (Phase.DONE, *RESTING)]

T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    next_cursor: str | None


def agent(session: Session, agent_id: str) -> Agent:
    if (found := session.get(Agent, agent_id)) and not found.deleted:
        return found
    raise NotFoundError("agent_not_found", f"There is no agent {agent_id!r}. `overnight ls` lists them.")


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
    session: Session, limit: int, cursor: str | None, pr_url: str | None, *, archived: bool = True
) -> Page[tuple[Agent, Run]]:
    """Each with its latest run."""
    filters = [col(Agent.latest_run_id) == col(Run.id)]
    if not archived:
        filters.append(~col(Agent.archived))
    if pr_url:
        filters.append(col(Agent.pr_url) == pr_url)
    return _page(session, Agent, filters, limit, cursor)


def runs(
    session: Session,
    limit: int,
    cursor: str | None,
    *,
    agent_id: str | None = None,
    active: bool = False,
    id_prefix: str | None = None,
) -> Page[tuple[Agent, Run]]:
    filters = [col(Agent.id) == col(Run.agent_id)]
    if agent_id:
        filters.append(col(Run.agent_id) == agent(session, agent_id).id)
    if active:
        filters.append(col(Run.phase).in_(_ACTIVE))
    if id_prefix:
        starts = [col(column).startswith(id_prefix, autoescape=True) for column in (Run.id, Run.agent_id)]
        filters.append(starts[0] | starts[1])
    return _page(session, Run, filters, limit, cursor)


def all_runs(session: Session, agent_id: str) -> Sequence[Run]:
    query = select(Run).where(Run.agent_id == agent(session, agent_id).id)
    return session.exec(query.order_by(col(Run.created_at))).all()


def recent_models(session: Session) -> list[str]:
    return list(dict.fromkeys(session.exec(select(Agent.model).order_by(col(Agent.created_at).desc()).limit(1000))))


def active_run_ids(session: Session) -> Sequence[str]:
    return session.exec(select(Run.id).where(col(Run.phase).in_(_ACTIVE))).all()


def events(session: Session, run_id: str, after: int, limit: int) -> Sequence[Event]:
    query = select(Event).where(Event.run_id == run_id, Event.number > after)
    return session.exec(query.order_by(col(Event.number)).limit(limit)).all()


def _page(
    session: Session, table: type[Agent] | type[Run], filters: list[ColumnElement[bool]], limit: int, cursor: str | None
) -> Page[tuple[Agent, Run]]:
    """Newest first. The cursor is the last item's id, so rows added meanwhile shift nothing."""
    order = (col(table.created_at), col(table.id))
    query = select(Agent, Run).where(*filters, ~col(Agent.deleted)).order_by(*(column.desc() for column in order))
    if cursor:
        last = session.exec(select(*order).where(col(table.id) == cursor)).first()
        if not last:
            raise InputError("validation_error", "`cursor` is not from this list. Pass the last `nextCursor` as it is.")
        query = query.where(tuple_(*order) < tuple(last))
    rows = [(agent, run) for agent, run in session.exec(query.limit(limit + 1))]
    if len(rows) <= limit:
        return Page(rows, None)
    last_agent, last_run = rows[limit - 1]
    return Page(rows[:limit], last_agent.id if table is Agent else last_run.id)
