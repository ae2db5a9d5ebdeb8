"""A cycle on the real stack, killed half-way."""

import sqlite3
from contextlib import closing

from tests.fixtures.stack import processes_of, wait_for

STALL = """CREATE TRIGGER stall BEFORE INSERT ON version BEGIN
SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n); END"""
"""The transaction that ends training never commits, so the kill cannot come too late."""
LESSON = "INSERT INTO lesson VALUES (:id, :repo, 'ask', :id, NULL, '', 'Log with structlog.', NULL, datetime('now'))"


def test_a_killed_cycle_goes_on_unasked_though_temporal_has_lost_it(fresh, make_repo):
    repo = str(make_repo({"a": ""}))

    def records():
        return closing(sqlite3.connect(fresh.home / "overnight.db", isolation_level=None, timeout=60))

    def listed(what):
        return fresh.api.get(f"/v1/learning/{what}").json()["items"]

    with fresh.up(), records() as database:
        fresh.api.put("/v1/learning", json={"repository": repo, "enabled": True}).raise_for_status()
        database.executemany(LESSON, [{"id": id, "repo": repo} for id in "abc"])
        database.execute(STALL)
        (begun,) = fresh.api.post("/v1/learning/cycles").json()["items"]
        wait_for(lambda: database.execute("SELECT 1 FROM rule").fetchall())

        fresh.server.kill()
        wait_for(lambda: not processes_of(fresh.home))
        assert database.execute("SELECT stage FROM cycle").fetchall() == [("train",)]
        database.execute("DROP TRIGGER stall")
    # With its file, Temporal would first wait 15 seconds for the dead worker's heartbeat.
    for path in fresh.home.glob("temporal.db*"):
        path.unlink()

    with fresh.up():
        wait_for(lambda: "finishedAt" in listed("cycles")[0])

        assert [(each["id"], each.get("problem")) for each in listed("cycles")] == [(begun["id"], None)]
        assert [each["state"] for each in (*listed("versions"), *listed("rules"))] == ["trial", "trial"]
