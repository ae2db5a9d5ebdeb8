"""Each repository's set-up, as its latest agent found it, and its latest builds."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import CTE, ColumnElement, ScalarSelect, String, TextClause, cast, column, select, values
from sqlmodel import Session, col, func

from overnight.schema import Schema
from overnight.store import queries
from overnight.store.paging import Page, by_name
from overnight.store.queries import at_work
from overnight.store.tables import Agent, Run
from overnight.store.tables.runs import WAS_BUILT
from overnight.workspace.recipe import Recipe

_BUILDS = 5
_RUNS_SEARCHED = 100
"""Retention takes old runs' logs, and the search for those that have one must end."""
_WAS_SET_UP = cast(Run.setup, String).startswith("{")


class Build(Schema):
    agent_id: str
    run_id: str
    at: datetime
    problem: str | None
    reused: bool


class Environment(Schema):
    repository: str
    image: str | None
    setup: list[str]
    checks: list[str]
    services: list[str]
    builds: list[Build]


def page(session: Session, repositories: Collection[str] | None, limit: int, cursor: str) -> Page[Environment]:
    """The cursor is the last repository's name. One that has had no agent at work leaves a gap in its page."""
    known = queries.repositories(session) if repositories is None else repositories
    names = by_name(known, limit, cursor)
    found = _recipes_and_runs(session, names.items) if names.items else []
    builds = _builds(session, [id for _, _, run_ids in found for id in run_ids])
    items = [
        Environment(
            repository=repository,
            image=recipe.image,
            setup=list(recipe.setup),
            checks=[check.command for check in recipe.checks],
            services=[service.name for service in recipe.services],
            builds=builds.get(repository, [])[:_BUILDS] if recipe.setup else [],
        )
        for repository, recipe, _ in found
    ]
    return Page(sorted(items, key=lambda each: each.repository), names.next_cursor)


def _recipes_and_runs(session: Session, repositories: Sequence[str]) -> list[tuple[str, Recipe, list[str]]]:
    """The latest run that was set up, and those in which the commands really ran."""
    names = values(column("name", String), name="names").data([(each,) for each in repositories]).cte()
    own = select(col(Agent.recipe)).where(at_work(None), col(Agent.repository) == names.c.name)
    recipe = own.order_by(col(Agent.created_at).desc()).limit(1).scalar_subquery()
    query = select(names.c.name, recipe, _newest(names, _WAS_SET_UP, 1), _newest(names, WAS_BUILT, _BUILDS))
    return [
        (name, Recipe.model_validate(recipe), f"{latest or ''} {built or ''}".split())
        for name, recipe, latest, built in session.connection().execute(query)
        if recipe is not None
    ]


def _newest(names: CTE, wanted: ColumnElement[bool] | TextClause, most: int) -> ScalarSelect[Any]:
    """Each repository's runs' ids, in one string: SQLite has no lateral join."""
    own = select(col(Run.id), col(Run.agent_id), col(Run.created_at)).where(col(Run.repository) == names.c.name, wanted)
    runs = own.order_by(col(Run.created_at).desc()).limit(_RUNS_SEARCHED).correlate(names).subquery()
    kept = select(runs.c.id).where(col(Agent.id) == runs.c.agent_id, at_work(None), ~col(Agent.emptied))
    newest = kept.order_by(runs.c.created_at.desc()).limit(most).subquery()
    return select(func.aggregate_strings(newest.c.id, " ")).scalar_subquery()


def _builds(session: Session, run_ids: Collection[str]) -> dict[str, list[Build]]:
    facts = (Run.repository, Run.agent_id, Run.id, Run.created_at, Run.setup, Run.error_code, Run.error_message)
    query = select(*map(col, facts)).where(col(Run.id).in_(run_ids)).order_by(col(Run.created_at).desc())
    found: dict[str, list[Build]] = {}
    for repository, agent_id, run_id, at, setup, code, message in session.connection().execute(query).all():
        problem = message if code == "setup_failed" else (setup or {}).get("problem")
        reused, builds = not problem and (setup or {}).get("reused", False), found.setdefault(repository, [])
        if not (builds and reused):
            builds.append(Build(agent_id=agent_id, run_id=run_id, at=at, problem=problem, reused=reused))
    return found
