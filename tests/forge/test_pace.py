"""Rate limits and paced writes, which all of an installation's processes share through its database."""

import asyncio
from itertools import pairwise

import pytest

from overnight.errors import TransientError
from overnight.forge.pace import CREATIONS_AN_HOUR, Pace
from overnight.store.database import Database
from tests.fixtures.team import GitHubTeam


@pytest.fixture
def team(github, make_repo):
    return GitHubTeam(github, make_repo({"a.txt": "a\n"}))


async def test_after_a_rate_limit_nobody_asks_again_until_its_time(github, team, connect):
    one, other = [await connect(team.url, github.environ()) for _ in range(2)]
    github.rate_limit_next("repos/get", 600)

    for forge in (one, other):
        with pytest.raises(TransientError) as raised:
            await forge.repository()
        assert 500 < raised.value.retry_after <= 600

    assert github.calls["repos/get"] == 1


async def test_writes_from_several_processes_are_given_turns(github, team, connect, monkeypatch):
    environ, waits = github.environ() | {"OVERNIGHT_GITHUB_WRITE_SECONDS": "8"}, []
    forges, issue = [await connect(team.url, environ) for _ in range(5)], team.open_issue("Busy", "")

    async def note(seconds):
        waits.append(seconds)

    monkeypatch.setattr("overnight.forge.pace.sleep", note)
    results = await asyncio.gather(*(forge.comment(issue, "Hello") for forge in forges), return_exceptions=True)

    assert [round((later - earlier) / 8) for earlier, later in pairwise(sorted(waits))] == [1, 1, 1]
    assert sum(isinstance(result, TransientError) for result in results) == 1


async def test_half_of_an_hours_creations_may_come_at_once(tmp_path):
    database = Database(tmp_path / "records.db")
    database.migrate()
    pace = Pace(database, "github", write_seconds=1e-6)

    waits = await database.write(
        lambda session: [pace._reserve(session, creates=True) for _ in range(CREATIONS_AN_HOUR)]
    )
    database.close()

    assert sum(wait < 1 for wait in waits) == CREATIONS_AN_HOUR // 2
