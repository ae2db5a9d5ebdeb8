"""The lists that have an item for each repository or person: their pages, and the sums of a page's items."""

import os
from contextlib import closing
from datetime import timedelta

import httpx2
import pytest
from sqlmodel import Session

from overnight.learning.conduct import HABITS
from overnight.runs.learning.views import Learner
from overnight.runs.platform import open_platform
from overnight.runs.sweeping.views import SweepBudget
from overnight.settings import load
from overnight.states import Role, Share
from overnight.store import tables
from overnight.store.database import Database
from overnight.store.tables import now
from overnight.team import credentials, members

A, B, C = NAMES = [f"forge.test/team/{name}" for name in "abc"]
PLAN = {"scouts": [], "prompt": ""}


def ago(days):
    return now() - timedelta(days=days)


def fill(session):
    """In another order than the lists'. Returns an admin's key."""
    for days, name in enumerate((B, C, A)):
        session.add(tables.Repository(key=name, site="https://forge.test", name=name.partition("/")[2]))
        session.flush()
        session.add(tables.Backlog(repository_key=name, problem="Refused." if name == C else None))
        session.add(tables.Learner(repository=name, since=now()))
        facts = {"repository": name, "repo_url": name, "cron": "0 2 * * *", "timezone": "UTC", "created_by": "x"}
        session.add(tables.Schedule(id=f"schedule-{days}", name=f"of {name[-1]}", **facts, **PLAN))
        members.invite(session, f"{name[-1]}@example.com", Role.MEMBER)
    session.add(tables.Thread(id="thread", repository_key=B, number=1))
    session.flush()
    issue = {"repository_key": B, "repository": B, "number": 1, "title": "", "asked_by": "x"}
    session.add(tables.Triage(id="triage", thread_id="thread", **issue))
    for days, schedule in enumerate(("removed", "schedule-0", "schedule-0")):
        facts = {"repository": B, "cause": "request", "created_at": ago(days)}
        session.add(tables.Sweep(id=f"sweep-{days}", schedule_id=schedule, **facts, **PLAN))
    for days, name in ((2, "old"), (0, "new"), (1, "middle")):
        key, token = credentials.make_key(session, members.owner(session), name, Role.ADMIN, None, 1)
        key.created_at = ago(days)
    return token


async def test_pages_hold_every_item_once_and_in_order(tmp_path):
    from overnight_api.app import create_app

    async def listed(path, field, **filters):
        pages = [{"nextCursor": ""}]
        while "nextCursor" in pages[-1]:
            answer = await api.get(path, params={"limit": 2, "cursor": pages[-1]["nextCursor"]} | filters)
            pages.append(answer.raise_for_status().json())
        return [[each.get(field) for each in page["items"]] for page in pages[1:]]

    async with open_platform(load(os.environ | {"OVERNIGHT_HOME": str(tmp_path)})) as platform:
        headers = {"Authorization": f"Bearer {await platform.database.write(fill)}"}
        transport = httpx2.ASGITransport(create_app(platform, lambda: True))
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost/v1", headers=headers) as api:
            for path in ("/schedules", "/sweep-budgets", "/triage/backlogs", "/learning"):
                assert await listed(path, "repository") == [[A, B], [C]], path
                assert await listed(path, "repository", repository=C) == [[C]], path
            assert await listed("/triage/backlogs", "repository", unfinished=True) == [[B, C]]
            assert await listed("/triage/backlogs", "waiting") == [[0, 1], [0]]
            assert await listed("/members", "name") == [["a@example.com", "b@example.com"], ["c@example.com", "owner"]]
            assert await listed("/keys", "name") == [["new", "middle"], ["old"]]
            assert await listed("/sweeps", "scheduleName") == [[None, "of b"], ["of b"]]
            (none, latest), _ = await listed("/schedules", "latestSweep")
            assert (none, latest["id"]) == (None, "sweep-1")
            for path in ("/schedules", "/members", "/keys"):
                assert "is not from this list" in (await api.get(path, params={"cursor": "\0"})).text


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def session(request, tmp_path):
    place = tmp_path / "records.db" if request.param == "SQLite" else request.getfixturevalue("database_url")
    with closing(Database(place)) as database:
        database.migrate()
        with Session(database.engine) as session:
            yield session


def test_each_repository_of_a_page_gets_its_own_sums(session):
    def add(table, repository=A, **facts):
        session.add(table(id=str(len(session.new)), repository=repository, **facts))

    def propose(state, **facts):
        texts = dict.fromkeys(["source", "title", "detail", "sweep_id"], "")
        add(tables.Proposal, state=state, spots=[], paths=[], value=1, risk=0, **texts, **facts)

    clean, decision = dict.fromkeys(HABITS, 0.0), {"title": "", "features": {}}
    session.add_all(tables.Learner(repository=name, enabled=name == A, since=now()) for name in NAMES)
    for facts in ({"signal": "fixed", "reward": 1}, {"signal": "dismissed", "reward": -0.25}, {"held": True}):
        add(tables.Decision, **decision, **facts)
    add(tables.Decision, **decision, signal="fixed", reward=1, created_at=ago(31))
    add(tables.Decision, B, **decision)
    add(tables.Version, number=3, state="live", content={}, examples=0)
    for facts in (clean | {"asked": 1.0, "broken": 0.5, "reward": 1}, clean | {"reward": 0.5}):
        add(tables.Episode, model="m", **facts)
    for facts in (clean, clean, {}, clean | {"created_at": ago(31)}):
        add(tables.Episode, model="m", **facts)
    add(tables.Episode, B, model="m", **clean)
    for days in (2, 1, 3):
        add(tables.Cycle, cause=str(days), created_at=ago(days))
    for days in range(25):
        propose("closed" if days < 10 else "merged", opened_at=ago(30), ended_at=ago(days))
    for name in (A, B):
        for state in ("proposed", "approved", "open", "working", "dismissed"):
            propose(state, repository=name, share=Share.BUGS)
    session.add(tables.SweepTerms(repository=B, approval=True, max_per_day=2))
    for person, usd in ((Share.BUGS.spender, 2), ("someone", 5)):
        session.add(tables.Spend(day=now().date(), repository=B, person=person, purpose="code", usd=usd))

    learners, budgets = Learner.each(session, NAMES), SweepBudget.each(session, NAMES)

    assert [tuple(dict(each.speaking[0]).values()) for each in learners] == [
        ("findings", 3, 2, 1, 1, 1, 0.75),
        ("findings", 0, 1, 0, 0, 0, 0),
        ("findings", 0, 0, 0, 0, 0, 0),
    ]
    conduct = [[(c.agents, c.reward, c.asked, c.broken, c.empty) for c in each.conduct] for each in learners]
    assert conduct == [[(4, 0.75, 0.25, 0.125, 0)], [(1, None, 0, 0, 0)], []]
    cycles = [(each.enabled, each.latest_cycle and each.latest_cycle.cause) for each in learners]
    assert cycles == [(True, "1"), (False, None), (False, None)]
    waiting = [{share.share: share.waiting for share in each.shares if share.waiting} for each in budgets]
    assert waiting == [{Share.BUGS: 2}, {Share.BUGS: 1}, {}]
    assert [(each.open, each.spent_usd) for each in budgets] == [(2, 0), (2, 2), (0, 0)]
    assert [each.pace for each in budgets[:2]] == ["1 pull request in 7 days", "2 pull requests a day"]
