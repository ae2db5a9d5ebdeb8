"""Figures from roll-ups equal those from reading every record, whatever has changed and however late upkeep is."""

import io
import random
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import timedelta, timezone

import pytest
from alembic import command
from sqlalchemy import text
from sqlmodel import Session, delete, select, update

from overnight.insights import findings, outcomes
from overnight.learning.conduct import HABITS
from overnight.runs import backup
from overnight.runs.learning import figures
from overnight.runs.platform import open_platform
from overnight.settings import load
from overnight.states import STILL_MERGED, FindingOutcome, Group, Outcome, Phase, Trade
from overnight.store import queries, spending
from overnight.store.database import Database
from overnight.store.ledger import Transaction
from overnight.store.migrating import migration_config
from overnight.store.rollups import reading, sources, upkeep
from overnight.store.rollups.sources import Source
from overnight.store.tables import (
    Agent,
    Episode,
    Finding,
    Friction,
    Repository,
    Review,
    Rollup,
    Run,
    Spend,
    Stale,
    Thread,
    now,
)
from overnight.threads.renaming import rename
from tests.fixtures.stack import wait_for
from tests.store.test_scale import agent, insert_as_it_was

BEFORE_ROLLUPS = "0007"
NAMES = ["team/a", "team/b", "other/A"]
PLACES = [f"example.com/{name.lower()}" for name in NAMES]
ZONE = "Pacific/Kiritimati"


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def database(request, tmp_path):
    is_file = request.param == "SQLite"
    place = (
        tmp_path / "records.db" if is_file else f"{request.getfixturevalue('database_url')}?options=-cTimeZone={ZONE}"
    )
    with closing(Database(place)) as database:
        yield database


@contextmanager
def writing(database):
    with Session(database.engine) as session, session.begin():
        yield session


class Dice(random.Random):
    """Makes records, and changes any one thing about them that a figure depends on."""

    def moment(self):
        """Often within a microsecond of a midnight, and written in another zone."""
        midnight = sources.midnight(reading.first_day(self.randint(1, 4)))
        near = timedelta(microseconds=self.choice([-1, 0, self.randrange(10**10)]))
        return (midnight + near).astimezone(timezone(timedelta(hours=self.randint(-12, 12))))

    def columns(self, table):
        def one_of(*values):
            return lambda: self.choice(values)

        either, cost = one_of(True, False), one_of(0, 0.25, 1.5, 8)
        codes, words = one_of(None, None, "setup_failed", "no_credit"), one_of(None, "Broke\nbadly", "Zürich", "100%")
        return {
            Agent: {
                "trade": one_of(*[Trade.CODER, Trade.REVIEWER] * 3, Trade.EXAMINEE),
                "group": one_of(*Group),
                "deleted": one_of(False, False, False, True),
                "project_id": one_of(None, None, "project"),
                "unpriced": one_of(*[False] * 15, True),
                "cost_usd": cost,
                "created_at": self.moment,
            },
            Run: dict.fromkeys(["unpriced", "settled", "verify_only"], either)
            | dict.fromkeys(["error_message", "pause_message"], words)
            | {
                "verdict": one_of(None, "verified", "failed"),
                "phase": one_of(Phase.WORKING, Phase.PAUSED, Phase.DONE),
                "error_code": codes,
                "pause_code": one_of("requested", "no_credit", "stuck"),
                "created_at": self.moment,
            },
            Friction: {
                "kind": one_of("reported", "slow_check"),
                "text": one_of("a", "b\nc"),
                "created_at": self.moment,
            },
            Thread: {
                "task_at": lambda: self.choice([None, self.moment(), self.moment()]),
                "outcome": one_of(None, *Outcome, Outcome.MERGED),
                "outcome_at": lambda: now() + timedelta(seconds=self.uniform(0, 10**6)),
            },
            Finding: {
                "reproduced": either,
                "posted": either,
                "outcome": one_of(None, *FindingOutcome),
                "created_at": self.moment,
            },
            Spend: {"usd": cost},
        }[table]

    def records(self, number):
        def drawn(table):
            return {name: draw() for name, draw in self.columns(table).items()}

        id, place = f"agent-{number}", self.randrange(len(PLACES))
        caps = dict.fromkeys(["max_steps", "max_cost_usd", "max_tokens", "max_hours"], 1)
        spot = {"title": "", "body": "", "path": "", "line": 1, "end_line": 1, "surroundings": []}
        spent = {"day": reading.first_day(self.randint(1, 4)), "purpose": self.choice(["code", "evaluation"])}
        return [
            agent(id, PLACES[place], **drawn(Agent)),
            Run(id=id, agent_id=id, prompt="", checks=[], start_commit="", **caps, **drawn(Run)),
            Friction(run_id=id, number=0, agent_id=id, **drawn(Friction)),
            Thread(id=id, repository_key=f"key/{place}", number=number, **drawn(Thread)),
            Review(id=id, series=id, terms={}, rules={}),
            Finding(id=id, series=id, review_id=id, **spot, **drawn(Finding)),
            Spend(repository=PLACES[place], person=id, **spent, **drawn(Spend)),
        ]

    def changes(self):
        for table in (Agent, Run, Friction, Thread, Finding, Spend):
            for name, draw in self.columns(table).items():
                yield update(table).values({name: draw()}).where(self.some(table))
        yield update(Finding).values(review_id="agent-0").where(self.some(Finding))
        for table in (Friction, Thread, Finding, Spend):
            yield delete(table).where(self.some(table, 2))

    def some(self, table, number=8):
        key = {Friction: Friction.agent_id, Spend: Spend.person}.get(table) or table.id
        return key.in_([f"agent-{each}" for each in self.sample(range(30), number)])


def repositories():
    return [Repository(key=f"key/{n}", site="https://example.com", name=name) for n, name in enumerate(NAMES)]


def by_reading_everything(session, days, seen):
    def rows(table):
        return session.connection().execute(select(table)).all()

    def latest(pairs):
        return max((row.created_at, row.agent_id, message) for row, message in pairs)[1:]

    since = sources.midnight(now().date() - timedelta(days - 1))
    agents = {each.id: each for each in rows(Agent) if not each.deleted and (seen is None or each.repository in seen)}
    working = {id for id, each in agents.items() if each.trade != Trade.EXAMINEE}
    runs = [run for run in rows(Run) if run.agent_id in working and run.created_at >= since]
    keys = {each.key for each in rows(Repository) if seen is None or f"example.com/{each.name.lower()}" in seen}
    pulls = [each for each in rows(Thread) if each.repository_key in keys and each.task_at and each.task_at >= since]
    hours = [(each.outcome_at - each.task_at).total_seconds() / 3600 for each in pulls if each.outcome in STILL_MERGED]
    spent = [each for each in rows(Spend) if each.day >= since.date() and (seen is None or each.repository in seen)]
    failed, hindered = {}, {}
    for run in runs:
        if code := run.error_code or (run.phase == Phase.PAUSED and run.pause_code != "requested" and run.pause_code):
            failed.setdefault(code, []).append((run, (run.error_message or run.pause_message or "").split("\n")[0]))
    for each in rows(Friction):
        if each.agent_id in working and each.created_at >= since:
            hindered.setdefault((agents[each.agent_id].repository, each.kind, each.text), []).append((each, ""))
    reviewers = {id: each for id, each in agents.items() if each.trade == Trade.REVIEWER}
    reviews = [each for each in reviewers.values() if each.created_at >= since]
    found = [each for each in rows(Finding) if each.review_id in reviewers and each.created_at >= since]
    judged = [run for run in runs if run.settled and not run.verify_only and not agents[run.agent_id].project_id]
    ends = Counter(each.outcome for each in pulls)
    return {
        "pulls": (len(pulls), len(hours), ends["merged_after_edits"], ends["closed"], ends["reverted"]),
        "rate": len(hours) / (len(pulls) - ends[None]) if len(pulls) - ends[None] else None,
        "median": statistics.median(hours) if hours else None,
        "days": [sum(each.usd for each in spent if each.day == since.date() + timedelta(n)) for n in range(days)],
        "jobs": {job: sum(each.usd for each in spent if each.purpose == job) for job in {e.purpose for e in spent}},
        "unpriced": sum(run.unpriced for run in runs),
        "verdicts": Counter(run.verdict for run in judged if run.verdict),
        "failures": {code: (len(pairs), *latest(pairs)) for code, pairs in failed.items()},
        "friction": {same: (len(pairs), latest(pairs)[0]) for same, pairs in hindered.items()},
        "reviews": (len(reviews), None if any(e.unpriced for e in reviews) else sum(e.cost_usd for e in reviews)),
        "findings": (len(found), sum(each.reproduced for each in found)),
        "fates": [
            findings.Fate.of(Counter(each.outcome for each in found if each.posted and each.reproduced in kinds))
            for kinds in ((True, False), (True,), (False,))
        ],
    }


def by_rollups(session, days, seen):
    work, reviews = outcomes.of_period(session, days, seen), findings.of_period(session, days, seen)
    few = reading.sums(session, Source.FRICTION, reading.first_day(days), seen, most=2)
    highest = sorted(((each.number, each.latest, name) for name, each in few.items()), reverse=True)[:2]
    assert [(number, name) for number, _, name in highest] == [
        (each.count, f"{each.repository}\n{each.kind}\n{each.text}") for each in work.friction[:2]
    ]
    return {
        "pulls": (work.opened, work.merged, work.merged_after_edits, work.closed, work.reverted),
        "rate": work.merge_rate,
        "median": work.median_hours_to_merge,
        "days": [each.cost_usd for each in work.days],
        "jobs": {each.purpose: each.cost_usd for each in work.jobs},
        "unpriced": work.unpriced_runs,
        "verdicts": {each.name: each.count for each in work.verdicts},
        "failures": {each.code: (each.count, each.agent_id, each.message) for each in work.failures},
        "friction": {(each.repository, each.kind, each.text): (each.count, each.agent_id) for each in work.friction},
        "reviews": (reviews.reviews, reviews.cost_usd),
        "findings": (reviews.findings, reviews.reproduced),
        "fates": [reviews.all, reviews.of_reproduced, reviews.of_reasoned],
    }


def check(database, days=3, seen=None):
    with Session(database.engine) as session:
        assert by_rollups(session, days, seen) == by_reading_everything(session, days, seen)


def catch_up(database):
    with writing(database) as session:
        for source, day in upkeep.due(session):
            upkeep.refresh(session, source, day)


def add(database, records):
    with writing(database) as session:
        for record in records:
            session.add(record)
            session.flush()


async def test_figures_are_exact_through_an_upgrade_and_every_kind_of_change(database):
    dice = Dice(1)
    with database.engine.begin() as connection:
        command.upgrade(migration_config(connection), BEFORE_ROLLUPS)
        for record in [*repositories(), *(each for number in range(15) for each in dice.records(number))]:
            insert_as_it_was(connection, record)
    database.migrate()
    check(database)
    await upkeep.tend(database)
    with Session(database.engine) as session:
        assert {(each.source, each.day >= reading.open_day()) for each in session.exec(select(Stale))} == {
            ("spend", True)
        }
        assert set(session.exec(select(Rollup.source))) == set(Source) - {Source.CONDUCT}
    add(database, [each for number in range(15, 30) for each in dice.records(number)])

    # One change at a time, or another's mark would hide that it leaves none.
    for change in dice.changes():
        catch_up(database)
        with writing(database) as session:
            session.exec(change)
        check(database, dice.randint(3, 5), dice.choice([None, None, set(dice.sample(PLACES, 2))]))
    catch_up(database)
    for seen in (None, set(), {PLACES[0]}, {PLACES[2]}):
        check(database, dice.randint(1, 3), seen)


def test_conduct_is_exact_from_any_moment_through_an_upgrade_and_every_kind_of_change(database):
    dice = Dice(4)
    draws = dict.fromkeys(HABITS, (0, 0.25, 1)) | {"reward": (None, -0.25, 1), "adapter": (None, 0), "version": (0, 1)}
    draws |= {"repository": PLACES, "trade": (Trade.CODER, Trade.REVIEWER), "model": ("a", 'b\n"')}

    def episodes(numbers):
        for number in numbers:
            facts = {name: dice.choice(each) for name, each in draws.items() if number % 5 or name not in HABITS}
            yield Episode(id=f"agent-{number}", created_at=dice.moment(), **facts)

    def check(since, seen=PLACES):
        with Session(database.engine) as session:
            found, groups = figures.conduct(session, seen, since), {}
            for each in session.exec(select(Episode)):
                if each.conduct and each.created_at >= since and each.repository in seen:
                    groups.setdefault(tuple(getattr(each, name) for name in sources.ALIKE), []).append(each)
        assert {tuple(each.pop(name) for name in sources.ALIKE): each for each in found} == {
            alike: {"agents": len(group), "reward": statistics.fmean(rewards) if rewards else None}
            | {name: statistics.fmean(each.conduct[name] for each in group) for name in HABITS}
            for alike, group in groups.items()
            for rewards in [[each.reward for each in group if each.reward is not None]]
        }

    with database.engine.begin() as connection:
        command.upgrade(migration_config(connection), BEFORE_ROLLUPS)
        for each in (old := list(episodes(range(20)))):
            insert_as_it_was(connection, each)
    database.migrate()
    with Session(database.engine) as session:
        assert [session.get(Episode, each.id).conduct for each in old] == [each.conduct for each in old]
    catch_up(database)
    check(long_ago := now() - timedelta(days=9))
    add(database, episodes(range(20, 30)))
    check(long_ago)
    changes = [{name: each[-1]} for name, each in draws.items() if name != "asked"]
    changes += [{"created_at": dice.moment()}, {"asked": None}, dict.fromkeys(HABITS, 1)]
    for change in (*(update(Episode).values(each) for each in changes), delete(Episode)):
        catch_up(database)
        with writing(database) as session:
            session.exec(change.where(dice.some(Episode)))
        check(long_ago)
        check(dice.moment(), PLACES[:2])


def test_the_earlier_version_works_on_through_the_upgrade(database_url):
    dice, waiting = Dice(1), text("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'agent'::regclass")
    with closing(Database(database_url)) as database, ThreadPoolExecutor() as pool:
        with database.engine.begin() as connection:
            command.upgrade(migration_config(connection), BEFORE_ROLLUPS)
            for record in [*repositories(), *dice.records(0)]:
                insert_as_it_was(connection, record)
        with database.engine.begin() as step:
            step.execute(text("SELECT id FROM agent FOR NO KEY UPDATE"))
            migrating = pool.submit(database.migrate)
            wait_for(lambda: step.scalar(waiting))
            step.execute(text("LOCK TABLE run IN ROW EXCLUSIVE MODE NOWAIT"))
        migrating.result()

        with database.engine.begin() as connection:
            connection.execute(text("CREATE TEMP TABLE added AS SELECT * FROM run LIMIT 1"))
            connection.execute(text("UPDATE added SET id = 'added', repository = ''"))
            assert connection.scalar(text("INSERT INTO run SELECT * FROM added RETURNING repository")) in PLACES


async def test_figures_and_runs_follow_a_rename_and_a_restore(tmp_path):
    dice, new = Dice(2), "example.com/team/new"

    def home(name):
        (tmp_path / name).mkdir()
        environ = {"OVERNIGHT_HOME": str(tmp_path / name), "OVERNIGHT_SECRET_KEY": "dummy-secret-key-0123456789abcdefg"}
        return open_platform(load(environ))

    async with home("first") as platform:
        database, archive = platform.database, io.BytesIO()
        add(database, [*repositories(), *(each for number in range(30) for each in dice.records(number))])
        catch_up(database)
        before = await database.read(lambda session: queries.runs(session, 99, None, repositories=PLACES[:1]))
        await rename(platform, repositories()[0], "team/new")
        after = await database.read(lambda session: queries.runs(session, 99, None, repositories=[new]))
        assert [run.id for _, run in after.items] == [run.id for _, run in before.items] != []
        for _ in range(2):
            for seen in (None, {PLACES[0]}, {new}):
                check(database, 5, seen)
            catch_up(database)
        await backup.write(platform, archive)
    async with home("second") as platform:
        await backup.read(platform, io.BytesIO(archive.getvalue()))
        check(platform.database, 5, {new})


def test_a_step_marks_nothing(database):
    database.migrate()
    owner, run = Dice(3).records(0)[:2]
    owner.trade, owner.group, owner.deleted, owner.unpriced = Trade.REVIEWER, Group.WORKING, False, False
    owner.created_at, owner.cost_usd, run.phase = now(), 1, Phase.WORKING
    place = owner.repository
    add(database, [owner, run])
    with writing(database) as session:
        spending.add(session, place, "me", 1, purpose="review")
    catch_up(database)

    with writing(database) as session:
        marks = session.exec(select(Stale.id)).all()
        tx = Transaction.on(session, "agent-0")
        tx.run.steps, tx.run.cost_usd, tx.agent.cost_usd = 1, 2, 3
        spending.add(session, place, "me", 2, purpose="review")
        tx.emit("progress", text="A step.")
        assert session.exec(select(Stale.id)).all() == marks
        assert (outcomes.of_period(session, 2, None).cost_usd, findings.of_period(session, 2, None).cost_usd) == (3, 3)


@pytest.mark.parametrize("database", ["PostgreSQL"], indirect=True)
def test_a_change_that_commits_during_upkeep_is_not_lost_and_waits_for_nothing(database):
    database.migrate()
    add(database, [*repositories(), Thread(id="pull", repository_key="key/0", number=1, task_at=now())])

    with writing(database) as worker:
        upkeep.refresh(worker, Source.PULLS, now().date())
        with writing(database) as session:
            session.exec(text("SET LOCAL lock_timeout = '5s'"))
            session.get(Thread, "pull").outcome = Outcome.CLOSED
    check(database)
    with writing(database) as session:
        session.exec(update(Thread).values(outcome=Outcome.REVERTED))
        catch_up(database)
    check(database)
