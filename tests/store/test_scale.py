"""What keeps queries short on a large database gives the answers that reading everything would."""

from contextlib import closing
from datetime import timedelta

import pytest
from alembic import command
from sqlalchemy import JSON, column, make_url, table, text
from sqlmodel import Session, col, select

from overnight.insights import environments, overview
from overnight.states import Group, Trade
from overnight.store import outlays, queries, spending
from overnight.store.database import Database
from overnight.store.migrating import migration_config
from overnight.store.queries import AgentFilter
from overnight.store.tables import Agent, Outlay, Run, Spend, Step, now
from overnight.store.words import has_word

BEFORE_OUTLAYS = "0005"


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def database(request, tmp_path):
    place = tmp_path / "records.db" if request.param == "SQLite" else request.getfixturevalue("database_url")
    with closing(Database(place)) as database:
        yield database


def agent(id, repository, **facts):
    names = dict.fromkeys(["name", "created_by", "model", "base_commit", "branch", "latest_run_id"], "x") | facts
    return Agent(id=id, repository=repository, repo_url=f"{repository}.git", recipe={}, auto_create_pr=False, **names)


def test_repositories_are_listed_and_agents_counted_up_to_a_limit(database):
    database.migrate()
    with Session(database.engine) as session:
        assert queries.repositories(session) == []
        session.add_all(agent(f"done-{n}", "b", group=Group.DONE, name="Mend it") for n in range(103))
        session.add_all([agent("busy", "c", name="Mend it"), agent("other", "c"), agent("gone", "a", deleted=True)])

        assert sorted(queries.repositories(session)) == ["a", "b", "c"]
        assert sorted(queries.repository_urls(session, queries.visible(None))) == ["b.git", "c.git"]
        figures = [overview.of_agents(session, AgentFilter(words=words)) for words in ("", "MEND")]
        assert [(each.counts.done, each.counts.working, each.counted_to) for each in figures] == [
            (103, 2, 1000),
            (100, 1, 100),
        ]


def test_environments_come_a_page_at_a_time_with_the_builds_that_have_logs(database):
    database.migrate()
    ran, reused = {"reused": False, "problem": None}, {"reused": True, "problem": None}
    stood_in = {"reused": True, "problem": 'It said \0 and "reused": true.'}
    stories = {
        "a": [*[{"setup": ran}] * 6, {"setup": reused}, {"setup": stood_in}, {"setup": reused}, {}],
        "b": [{"setup": ran, "emptied": True}, {"error_code": "setup_failed", "error_message": "It failed."}],
        "c": [{"setup": ran}, {"setup": ran, "deleted": True}, {"setup": ran, "trade": Trade.EXAMINEE}],
        "d": [{"setup": ran, "deleted": True}],
    }
    caps = dict.fromkeys(["max_steps", "max_cost_usd", "max_tokens", "max_hours"], 1)
    with Session(database.engine) as session:
        for repository, story in stories.items():
            for number, facts in enumerate(story):
                id, facts = f"{repository}{number}", facts | {"created_at": now() + timedelta(seconds=number)}
                owner = agent(id, repository, **facts)
                owner.recipe = {"setup": [f"make {id}"]}
                for row in (owner, Run(id=id, agent_id=id, prompt="", checks=[], start_commit="", **caps, **facts)):
                    session.add(row)
                    session.flush()

        def page(seen, cursor):
            found = environments.page(session, seen, 2, cursor)
            builds = {e.setup[0]: [(b.run_id, b.reused, b.problem) for b in e.builds] for e in found.items}
            return builds, found.next_cursor

        of_a = [("a8", True, None), ("a7", False, stood_in["problem"]), *((f"a{n}", False, None) for n in (5, 4, 3))]
        assert page(None, "") == ({"make a9": of_a, "make b1": [("b1", False, "It failed.")]}, "b")
        assert page(None, "b") == page({"c"}, "") == ({"make c0": [("c0", False, None)]}, None)
        assert page(set(), "") == ({}, None)


def test_totals_begin_with_what_was_spent_before_and_follow_a_rename(database):
    with database.engine.begin() as connection:
        command.upgrade(migration_config(connection), BEFORE_OUTLAYS)
    caps = dict.fromkeys(["max_steps", "max_cost_usd", "max_tokens", "max_hours"], 1)
    run = Run(id="run", agent_id="agent", prompt="x", checks=[], start_commit="x", **caps)
    steps = [
        Step(run_id="run", number=hours, agent_id="agent", context_tokens=1, cost_usd=usd, at=at)
        for hours, usd in ((1, 1), (2, None), (30, 64))
        for at in [now() - timedelta(hours=hours)]
    ]
    spent = [
        Spend(day=spending.month() - timedelta(days), repository="old", person="me", purpose="code", usd=usd)
        for days, usd in ((0, 8), (1, 32))
    ]
    with database.engine.begin() as connection:
        for row in (agent("agent", "old"), run, *steps, *spent):
            insert_as_it_was(connection, row)
    database.migrate()

    with Session(database.engine) as session:
        spending.add(session, "old", "me", 2)
        spending.add(session, "new", "me", 4)
        assert (outlays.of_day(session, ["old"]), outlays.of_month(session, ["old"])) == (3, 10)
        outlays.move(session, "old", "new")
        outlays.forget_earlier_months(session)
        assert (outlays.of_day(session, ["new"]), outlays.of_month(session, ["new"])) == (7, 14)
        assert spending.spent(session, "installation", "") == 14
        assert not session.exec(select(Outlay).where(col(Outlay.repository) == "old")).all()


def insert_as_it_was(connection, row):
    """Without the columns that later migrations add. Those that they drop held JSON."""
    present = connection.execute(text(f"SELECT * FROM {row.__tablename__} LIMIT 0")).keys()
    types = {each.name: each.type for each in row.__table__.c}
    known = table(row.__tablename__, *(column(name, types.get(name, JSON)) for name in present))
    connection.execute(known.insert().values(row.model_dump(include=set(present))))


@pytest.mark.parametrize("may_create", [True, False])
def test_a_search_uses_trigrams_where_the_user_may_create_them(database_url, may_create):
    name = make_url(database_url).database
    with closing(Database(database_url)) as admin, admin.engine.begin() as connection:
        connection.execute(text(f"CREATE ROLE {name} LOGIN PASSWORD 'dummy'; GRANT ALL ON SCHEMA public TO {name}"))
        if may_create:
            connection.execute(text(f"GRANT CREATE ON DATABASE {name} TO {name}"))
    url = make_url(database_url).set(username=name, password="dummy").render_as_string(hide_password=False)

    with closing(Database(url)) as database, Session(database.engine) as session:
        database.migrate()
        session.add(agent("agent", "a", name="Feed the okapi in Zürich"))
        session.execute(text("SET enable_seqscan = off"))
        for word in ("OKAP", "zürich"):
            query = select(Agent.id).where(has_word(word))
            assert session.exec(query).all() == ["agent"]
            compiled = query.compile(database.engine)
            plan = session.connection().exec_driver_sql(f"EXPLAIN {compiled}", compiled.params).all()
            assert ("like_agent" in str(plan)) == may_create
