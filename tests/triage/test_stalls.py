"""A worker that stalls in an errand, and wakes after Temporal has given the errand to another."""

import asyncio

import pytest
from sqlmodel import col, select

from overnight import dispatch
from overnight.forge.github import GitHub
from overnight.states import Deed, DeedState, TriageState
from overnight.store import errands, threads
from overnight.store.errands import Kind
from overnight.store.tables import Mark, Triage, TriageAction
from overnight.threads import repositories
from overnight.threads.triage import asking
from tests.threads.test_triage import REPORT


@pytest.fixture(params=["SQLite", "PostgreSQL"])
async def desk(request, open_desk):
    place = {} if request.param == "SQLite" else {"database_url": request.getfixturevalue("database_url")}
    return await open_desk(**place)


@pytest.fixture
def stall(monkeypatch):
    async def begin(work, *, after):
        """Returns once the work has that answer from the forge. Call the result to let it go on to its end."""
        real, stalled, woken = getattr(GitHub, after), asyncio.Event(), asyncio.Event()

        async def slow(*arguments):
            monkeypatch.setattr(GitHub, after, real)
            answer = await real(*arguments)
            stalled.set()
            await woken.wait()
            return answer

        async def wake():
            woken.set()
            return await task

        monkeypatch.setattr(GitHub, after, slow)
        task = asyncio.create_task(work)
        await asyncio.wait_for(stalled.wait(), 60)
        return wake

    return begin


async def ask_for_status(desk, number, note):
    repository = await repositories.watch(desk.platform, desk.team.url)

    def ask(session):
        thread = threads.thread(session, repository, number)
        thread.note = note
        return errands.add(session, Kind.REPORT, thread.id)

    return await desk.write(ask)


async def leftovers(desk):
    marks = select(Mark.name).where(col(Mark.name).contains(f"{Kind.REPORT}:"))
    return await desk.read(lambda session: [*errands.names(session), *session.exec(marks)])


async def test_a_turn_that_was_taken_over_posts_no_second_comment(desk, stall):
    number = desk.team.open_issue(*REPORT)
    name = await ask_for_status(desk, number, "First.")
    wake = await stall(dispatch.perform(desk.platform, name), after="comments")
    await desk.errands()

    await wake()

    assert ["First." in each.body for each in desk.team.comments(number)] == [True]
    assert await leftovers(desk) == []


@pytest.mark.parametrize("desk", ["SQLite"], indirect=True)
async def test_a_turn_that_was_taken_over_ends_no_later_request(desk, stall):
    number = desk.team.open_issue(*REPORT)
    name = await ask_for_status(desk, number, "First.")
    wake = await stall(dispatch.perform(desk.platform, name), after="comment")
    await desk.errands()
    await ask_for_status(desk, number, "Second.")

    delay = await wake()
    await desk.errands()

    assert "Second." in desk.status(number)
    # Temporal may be waiting for this very turn, if the other was the stale one and merely began later.
    assert delay


@pytest.mark.parametrize("desk", ["SQLite"], indirect=True)
async def test_a_turn_that_was_taken_over_stores_nothing_of_what_it_saw(desk, stall):
    number = desk.team.open_issue(*REPORT)
    repository = await repositories.watch(desk.platform, desk.team.url)

    def decide(session):
        asking.enqueue(session, repository, number, REPORT[0], "ann")
        row = session.exec(select(Triage)).one()
        row.state = TriageState.SUGGESTED
        session.add(TriageAction(triage_id=row.id, deed=Deed.LABEL, value="bug", state=DeedState.WANTED))
        errands.drop(session, Kind.BACKLOG, repository.key)
        return errands.add(session, Kind.TRIAGE, row.thread_id)

    wake = await stall(dispatch.perform(desk.platform, await desk.write(decide)), after="topic")
    await desk.errands()

    # It read the issue before the label was there, and would conclude that a person has taken that off.
    await wake()

    assert await desk.deeds(number) == {"bug": "done"}
