import asyncio
import sqlite3
from contextlib import closing
from datetime import timedelta
from functools import partial

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel, select

from overnight.agent import transcript
from overnight.contracts import Stage
from overnight.errors import FencedError, InputError, TransientError, UnavailableError, disk_full
from overnight.runs import failures
from overnight.store import hosts, outbox, paging, queries, setups
from overnight.store.database import Database
from overnight.store.ledger import Ledger, Transaction
from overnight.store.tables import Agent, Audit, Cycle, Message, Run, Setup, Wakeup, now
from tests.fixtures.disks import fill


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def place(request, tmp_path):
    if request.param == "a small disk":
        return request.getfixturevalue("small_disk") / "overnight.db"
    return tmp_path / "odd ?name%.db" if request.param == "SQLite" else request.getfixturevalue("database_url")


@pytest.fixture
async def database(place):
    database = Database(place)
    database.migrate()
    names = dict.fromkeys(["name", "created_by", "model", "repo_url", "base_commit", "branch"], "x")
    agent = Agent(id="agent", recipe={}, auto_create_pr=False, latest_run_id="run", **names)
    caps = dict.fromkeys(["max_steps", "max_cost_usd", "max_tokens", "max_hours"], 1)
    run = Run(id="run", agent_id="agent", prompt="x", checks=[], start_commit="x", **caps)
    for record in (agent, run):
        await database.write(lambda session, record=record: session.add(record))
    yield database
    database.close()


async def texts(database):
    events = await database.read(lambda session: queries.events(session, "run", 0, 1000))
    assert [event.number for event in events] == list(range(1, len(events) + 1))
    return [event.data["text"] for event in events]


async def test_the_migrations_build_exactly_the_tables(database):
    with database.engine.connect() as connection:
        # PostgreSQL alone has the indexes for LIKE.
        shared = {"include_name": lambda name, *_: not str(name).startswith("like_")}
        assert compare_metadata(MigrationContext.configure(connection, opts=shared), SQLModel.metadata) == []


@pytest.mark.parametrize("place", ["SQLite"], indirect=True)
async def test_no_other_process_gets_between_a_writers_read_and_its_write(database, place):
    def rename(session):
        agent = session.get(Agent, "agent")
        with (
            closing(sqlite3.connect(place, timeout=0)) as other,
            pytest.raises(sqlite3.OperationalError, match="locked"),
        ):
            other.executescript("UPDATE agent SET name = 'theirs'")
        agent.name = "ours"

    await database.write(rename)

    assert await database.read(lambda session: session.get(Agent, "agent").name) == "ours"


async def test_a_database_from_a_newer_version_is_refused(database):
    with database.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(InputError, match="Upgrade Overnight"):
        database.migrate()


def test_a_damaged_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "damaged.db"
    path.write_text("not a database, " * 100)

    with pytest.raises(InputError, match=r"damaged\.db cannot be used"):
        Database(path).migrate()
    assert path.read_text() == "not a database, " * 100


async def test_an_earlier_attempt_can_write_nothing(database):
    earlier, later = await Ledger.claim(database, "run"), await Ledger.claim(database, "run")

    with pytest.raises(FencedError):
        await earlier.progress("stale")
    await later.progress("fresh")

    assert await texts(database) == ["fresh"]


async def test_a_failed_change_leaves_no_event_no_wake_up_and_no_gap(database):
    def half_done(tx):
        tx.emit("progress", text="lost")
        tx.wake()
        tx.session.flush()
        raise ZeroDivisionError

    ledger = await Ledger.claim(database, "run")
    with pytest.raises(ZeroDivisionError):
        await ledger.write(half_done)
    await asyncio.gather(*(ledger.progress(str(n)) for n in range(20)))

    assert sorted(await texts(database), key=int) == [str(n) for n in range(20)]
    assert not await database.read(lambda session: session.exec(select(Wakeup)).all())


async def test_a_wake_up_is_kept_until_it_is_delivered(database):
    tries, delivered = [], asyncio.Event()

    async def wake(run_id):
        tries.append(run_id)
        if len(tries) == 1:
            raise ConnectionError
        delivered.set()

    await database.write(lambda session: outbox.add(session, "run"))
    relay = asyncio.create_task(outbox.relay(database, wake))
    await delivered.wait()
    relay.cancel()

    assert tries == ["run", "run"]


async def test_changes_at_once_each_see_the_last(database):
    def step(session):
        session.get_one(Run, "run")
        Transaction.on(session, "run").run.steps += 1

    await asyncio.gather(*(database.write(step) for _ in range(60)))

    assert await database.read(lambda session: session.get_one(Run, "run").steps) == 60


async def test_a_reader_sees_one_moment(database):
    loop = asyncio.get_running_loop()

    def twice(session):
        before = len(session.exec(select(Wakeup)).all())
        asyncio.run_coroutine_threadsafe(database.write(lambda other: outbox.add(other, "run")), loop).result()
        return before, len(session.exec(select(Wakeup)).all())

    assert await database.read(twice) == (0, 0)


async def test_nul_and_large_counts_are_stored(database):
    def spoil(tx):
        tx.run.result, tx.run.input_tokens = "a\0b", 2**40
        tx.emit("progress", text="a\0b")

    await (await Ledger.claim(database, "run")).write(spoil)

    run = await database.read(lambda session: session.get_one(Run, "run"))
    assert (run.result[::2], run.input_tokens, await texts(database)) == ("ab", 2**40, ["a\0b"])
    assert await database.read(lambda session: session.get(Run, "r\0n")) is None


async def test_set_ups_are_kept_while_used_and_a_few_for_each_repository(database):
    def fill(session):
        for image, hours in {"new": 0.1, "a": 1, "b": 2, "fourth": 3, "in-use": 999, "other": 100, "old": 200}.items():
            moment, repo = now() - timedelta(hours=hours), "two" if image in ("other", "old") else "one"
            session.add(
                Setup(
                    image=image,
                    repo_url=repo,
                    inputs="",
                    setting="",
                    commit="",
                    hosts=[],
                    ran_at=moment,
                    used_at=moment,
                )
            )
        session.get_one(Run, "run").setup = {"image": "in-use"}

    await database.write(fill)

    assert await database.write(setups.evict) == {"new", "a", "b", "in-use", "other"}
    assert len(await database.read(lambda session: session.exec(select(Setup)).all())) == 5


async def test_a_transaction_waits_for_postgresql_to_restart(postgres, database_url):
    database = Database(database_url)
    database.migrate()
    postgres.kill()

    waiting = asyncio.create_task(database.write(lambda session: hosts.allow(session, "example.com", "me")))
    await asyncio.to_thread(postgres.start)
    await waiting

    assert await database.read(hosts.listed) == {"example.com"}
    database.close()


def test_a_wrong_password_is_named_and_not_shown(postgres, database_url):
    with pytest.raises(InputError, match=r"authentication failed.*OVERNIGHT_DATABASE_URL") as caught:
        Database(database_url.replace(postgres.password, "hunter2")).migrate()

    assert "hunter2" not in caught.value.message


async def test_pages_hold_each_row_once_though_times_tie_and_rows_come_and_go(database):
    def add(session, ids, at):
        session.add_all(Cycle(id=id, created_at=at, repository="x", cause="x") for id in ids)

    def page(cursor):
        return database.read(lambda session: paging.newest(session, select(Cycle), Cycle.created_at, 2, cursor))

    await database.write(partial(add, ids="abcd", at=now()))
    first = await page(None)
    await database.write(partial(add, ids="e", at=now()))
    await database.write(lambda session: session.delete(session.get(Cycle, "c")))
    last = await page(first.next_cursor)

    assert ([row.id for row in (*first.items, *last.items)], last.next_cursor) == (list("dcba"), None)
    assert not (await page(paging.cursor_at(Cycle, "0001-01-02T00:00:00Z", "\0"))).items
    places = [("a",), ("soon", "a"), (now(), 1), (now(), "a", "b"), ("0001-01-01T00:00:00+12:00", "a")]
    unfit = [paging.cursor_at(Audit, now(), "a"), *(paging.cursor_at(Cycle, *each) for each in places)]
    for cursor in ("unknown\0", "Zürich", "MQ", *unfit):
        with pytest.raises(InputError, match="`cursor` is not from this list"):
            await page(cursor)


@pytest.mark.parametrize("place", ["SQLite"], indirect=True)
async def test_an_outage_of_our_own_stores_uses_up_none_of_a_runs_tries(database):
    ledger, other = await Ledger.claim(database, "run"), TransientError("forge_unavailable", "No.")

    delays = [
        await ledger.write(partial(failures.handle, error=error, fallbacks=()))
        for error in [other, *[disk_full()] * 10, *[other] * 6]
    ]

    assert (delays, ledger.run.error_code) == ([1, *[15] * 10, 2, 4, 8, 16, 32, 0], other.code)

    await ledger.write(lambda tx: tx.advance(Stage.WORK))
    paid = [await ledger.write(partial(failures.handle, error=disk_full(), fallbacks=())) for _ in range(10)]
    assert paid[-3:] == [128, 256, 300]


@pytest.mark.parametrize("place", ["SQLite"], indirect=True)
async def test_an_outage_that_does_not_end_pauses_the_run(database):
    ledger = await Ledger.claim(database, "run")
    await ledger.write(lambda tx: setattr(tx.run, "created_at", now() - failures.LONGEST_OUTAGE))
    await ledger.write(partial(failures.handle, error=disk_full(), fallbacks=()))
    assert ledger.run.pause_code == disk_full().code


@pytest.mark.root
@pytest.mark.parametrize("place", ["a small disk"], indirect=True)
async def test_sqlite_with_room_for_a_small_change_is_found_to_have_none_for_a_reply(database, small_disk):
    ledger = await Ledger.claim(database, "run")
    fill(small_disk, 128 * 1024)

    await ledger.progress("This fits.")
    with pytest.raises(UnavailableError, match="disk is full"):
        await ledger.write(transcript.require_room)

    (small_disk / "ballast").unlink()
    await ledger.write(transcript.require_room)
    assert await database.read(lambda session: session.exec(select(Message)).all()) == []
