"""A run whose database has room to change a row, and none for a reply."""

import secrets
from contextlib import suppress
from dataclasses import replace

import psycopg
import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from overnight.contracts import RunRef, Stage
from overnight_activities.run import stage_activity
from tests.fakes.model import turn
from tests.fixtures.disks import fill
from tests.fixtures.postgres import Postgres
from tests.fixtures.triage import verdict


@pytest.fixture
def database_url(small_disk, tmp_path):
    """The shared server sees no disk that was mounted after it started."""
    (tmp_path / "postgres").mkdir()
    (server := Postgres(tmp_path / "postgres")).start()
    yield server.url()
    server.kill()


@pytest.mark.root
async def test_no_reply_is_paid_for_until_there_is_room_for_one(open_desk, database_url, small_disk):
    desk = await open_desk(database_url=database_url)
    await desk.ask(desk.team.open_issue("The total is wrong"))
    await desk.step()
    (run,), temporal = await desk.runs(), ActivityEnvironment()
    work = stage_activity(desk.platform, Stage.WORK)

    def sql(*statements):
        with psycopg.connect(database_url, autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def answer(_):
        if len(desk.model.requests) == 1:
            fill(small_disk)
            # Its one page then counts as full, so not even the failure can be recorded.
            sql("UPDATE event SET data = rpad(data::text, 1000)::json WHERE number = 1")
            sql("ALTER TABLE event SET (fillfactor = 10)")
        return turn(verdict(), text=secrets.token_hex(10_000))

    async def attempt(number):
        """As Temporal numbers them. Returns the requests so far, and the failures that the run has recorded."""
        temporal.info = replace(temporal.info, attempt=number)
        with suppress(ApplicationError):
            await temporal.run(work, RunRef(run.id))
        return len(desk.model.requests), (await desk.runs())[0].failures

    desk.model.respond_with(answer)
    sql(f"CREATE TABLESPACE small LOCATION '{small_disk}'")
    sql("ALTER TABLE message SET TABLESPACE small", "ALTER TABLE event SET TABLESPACE small")
    assert [await attempt(1), await attempt(2)] == [(1, 0), (1, 0)]

    sql("ALTER TABLE event SET TABLESPACE pg_default")
    fill(small_disk)
    assert [await attempt(3), await attempt(1)] == [(1, 1), (1, 2)]

    (small_disk / "ballast").unlink()
    assert await attempt(1) == (2, 0)
    assert (await desk.runs())[0].steps == 1
