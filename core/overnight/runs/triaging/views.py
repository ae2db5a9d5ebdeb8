"""Triage as the API shows it."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from pydantic import Field
from sqlmodel import Session, col, func, select

from overnight.schema import Schema
from overnight.states import Deed, DeedState, IssueKind, Priority, Size, TriageState
from overnight.store import tables, triage
from overnight.triage.types import Judgement, Reproduction, Similar
from overnight.workspace.location import locate


class Duplicate(Judgement[int | None]):
    value: int | None = None


class Owner(Judgement[str | None]):
    value: str | None = Field(default=None, description="`@login`, `@org/team`, or a name from the history.")


class Judgements(Schema):
    kind: Judgement[IssueKind] | None = None
    priority: Judgement[Priority] | None = None
    size: Judgement[Size] | None = None
    labels: Judgement[list[str]] | None = None
    duplicate_of: Duplicate | None = None
    missing: Judgement[list[str]] | None = None
    files: Judgement[list[str]] | None = None
    owner: Owner | None = None
    ready: Judgement[bool] | None = None


class TriageAction(Schema):
    deed: Deed
    value: str
    state: DeedState
    by: str | None = Field(description="Absent when triage did it unasked.")
    problem: str | None


class IssueReproduction(Reproduction):
    agent_id: str


class Triage(Schema):
    id: str
    repository: str
    number: int
    url: str
    is_open: bool
    title: str
    body: str = Field(description="As it was triaged.")
    author: str
    trusted: bool = Field(description="Its author may start work. If not, no sweep takes it until it is accepted.")
    state: TriageState
    problem: str | None
    judgements: Judgements
    similar: list[Similar]
    label_choices: list[str]
    actions: list[TriageAction]
    accepted_by: str | None
    agent_id: str | None
    reproduction: IssueReproduction | None
    fixer_id: str | None
    created_at: datetime

    @classmethod
    def of(cls, session: Session, row: tables.Triage) -> "Triage":
        repository = session.get_one(tables.Repository, row.repository_key)
        derived = {
            "url": f"{repository.site}/{repository.name}/issues/{row.number}",
            "problem": row.problem or _pause(session, row),
            "judgements": row.judgements,
            "label_choices": list(row.labels),
            "actions": [each.model_dump() for each in triage.actions(session, row.id)],
            "reproduction": row.reproduction and row.reproduction | {"agentId": row.reproducer_id},
        }
        return cls.model_validate(row.model_dump() | derived)


class Backlog(Schema):
    repository: str
    listing: bool = Field(description="Its issues are still being read from the forge.")
    waiting: int = Field(description="Queued or running.")
    triaged: int
    failed: int
    problem: str | None

    @classmethod
    def each(cls, session: Session, keys: Sequence[str]) -> list["Backlog"]:
        """`keys`: their repositories'."""
        by = (col(tables.Triage.repository_key), col(tables.Triage.state))
        query = select(*by, func.count()).where(by[0].in_(keys), col(tables.Triage.is_open)).group_by(*by)
        counts = Counter({(key, state): count for key, state, count in session.exec(query)})
        running = session.exec(select(tables.Triage).where(by[0].in_(keys), by[1] == TriageState.RUNNING)).all()
        places = select(tables.Backlog, tables.Repository).join(tables.Repository)
        found = {
            place.key: (row, place) for row, place in session.exec(places.where(col(tables.Repository.key).in_(keys)))
        }

        def view(row: tables.Backlog, place: tables.Repository) -> "Backlog":
            def among(*states: TriageState) -> int:
                return sum(counts[place.key, state] for state in states)

            pauses = (_pause(session, each) for each in running if each.repository_key == place.key)
            return cls(
                repository=locate(place.url).identity,
                listing=row.asked_by is not None,
                waiting=among(*triage.WAITING),
                triaged=among(TriageState.SUGGESTED, TriageState.ACCEPTED, TriageState.DISMISSED),
                failed=among(TriageState.FAILED),
                problem=row.problem or next(filter(None, pauses), None),
            )

        return [view(*found[key]) for key in keys if key in found]


def _pause(session: Session, row: tables.Triage) -> str | None:
    run = triage.hindrance(session, row)
    return f"{run.pause_message} `overnight resume {run.id[:12]}` goes on with it." if run else None
