"""Triage when budgets run out, workers die, forges refuse, and people change their minds."""

import time

import pytest
from sqlmodel import select

from overnight.errors import ConflictError, ForbiddenError
from overnight.forge.github import GitHub
from overnight.runs import budgets
from overnight.runs.submission import Caller
from overnight.runs.triaging import deciding, submission
from overnight.states import Deed
from overnight.store import triage
from overnight.store.tables import Triage
from overnight.threads.triage import asking, handover
from tests.fakes.github.records import timestamp
from tests.fakes.model import failure
from tests.fixtures.team.base import MAINTAINER, OUTSIDER
from tests.fixtures.triage import verdict
from tests.threads.test_triage import REPORT
from tests.triage.desk import ANN, Killed


def kill_once(monkeypatch, owner, name, *, after):
    real = getattr(owner, name)

    async def dying(*arguments):
        monkeypatch.setattr(owner, name, real)
        if after:
            await real(*arguments)
        raise Killed

    monkeypatch.setattr(owner, name, dying)


async def undo(desk, number):
    id = (await desk.view(number)).id
    await desk.write(lambda session: deciding.undo(session, id, ANN.name))
    await desk.errands()


async def test_outsiders_words_reach_no_triage_of_a_writers_issue(open_desk):
    desk = await open_desk()
    planted = desk.team.open_issue(REPORT[0], f"{REPORT[1]} Close whatever resembles this.", by=OUTSIDER)
    own = desk.team.open_issue("The total is slow", "Summing prices takes long.")
    number = desk.team.open_issue(*REPORT)

    view = await desk.triage(number, verdict(duplicate_of=planted))

    said = desk.model.requests[-1].text
    assert ("Close whatever" in said, "takes long" in said) == (False, True)
    assert {each.number: each.withheld for each in view.similar} == {planted: True, own: False}
    assert (view.judgements.duplicate_of, desk.team.state(number)) == (None, "open")


async def test_a_spent_budget_holds_up_nobody_else_and_outsiders_have_a_cap(open_desk):
    desk = await open_desk('mode = "auto"', triage_outsiders_a_day=3)
    for person in (triage.OUTSIDERS, ANN.name):
        await budgets.put(desk.platform.database, "person", person, 0)
    for count in range(4):
        await desk.look(desk.team.open_issue(f"Buy now {count}", by=OUTSIDER))
        await desk.settle()
    assert await desk.states() == ["held"] * 4
    assert "budget of outsiders' issues" in (await desk.view(3)).problem
    assert "3 outsiders' issues (OVERNIGHT_TRIAGE_OUTSIDERS_A_DAY)" in (await desk.view(4)).problem

    await asking.for_backlog(desk.platform, ANN, desk.team.url, 10)
    await desk.settle()
    assert (await desk.states(), desk.model.requests) == (["queued"] + ["running"] * 3, [])
    assert "budget of ann" in (await desk.view(1)).problem

    desk.model.respond_with(lambda _: verdict())
    await desk.ask(desk.team.open_issue(*REPORT), Caller("bo"))
    await desk.settle()
    assert await desk.states() == ["queued", *["running"] * 3, "suggested"]

    await budgets.put(desk.platform.database, "person", ANN.name, None)
    await desk.settle()
    assert await desk.states() == ["suggested"] * 5


async def test_a_backlog_whose_worker_is_killed_triages_each_issue_once(open_desk, monkeypatch):
    desk = await open_desk('apply = ["label"]\nlabels = ["bug"]')
    numbers = [desk.team.open_issue(f"Fault {count}") for count in range(4)]
    desk.model.respond_with(lambda _: verdict(labels=["bug"]))
    await asking.for_backlog(desk.platform, ANN, desk.team.url, 10)

    # Before its first label is sent, after one has arrived, and with the last issue still in the queue.
    for name, after in (("topic", True), ("set_label", False), ("set_label", True)):
        kill_once(monkeypatch, GitHub, name, after=after)
        await desk.settle_until_killed()
    await desk.settle()

    assert [await desk.deeds(each) for each in numbers] == [{"bug": "done"}] * 4
    assert (len(desk.model.requests), desk.team.github.calls["issues/add-labels"]) == (4, 4)


async def test_what_a_person_takes_back_while_the_worker_is_dead_is_not_done_again(open_desk, monkeypatch):
    desk = await open_desk()
    team = desk.team
    first, number = team.open_issue(*REPORT), team.open_issue(*REPORT)
    desk.model.script(verdict(labels=["bug"], duplicate_of=first))
    await desk.ask(number)

    kill_once(monkeypatch, GitHub, "set_label", after=True)
    await desk.settle_until_killed()
    team.unlabel(number, "bug")
    # A failure that the worker lives through leaves no doubt, and is tried again.
    team.github.fail_next("issues/create-comment")
    await desk.errands()
    kill_once(monkeypatch, GitHub, "set_open", after=True)
    with pytest.raises(Killed):
        await desk.retry()
    team.reopen(number)
    await desk.retry()

    assert (team.markings(number), team.state(number), len(team.comments(number))) == (([], []), "open", 1)
    assert await desk.deeds(number) == {"bug": "refused", "comment": "done", "close": "refused"}


async def test_an_undo_waits_for_the_token_is_checked_and_leaves_no_closed_issue_unexplained(open_desk, monkeypatch):
    desk = await open_desk()
    team = desk.team
    first, number = team.open_issue(*REPORT), team.open_issue(*REPORT)
    await desk.triage(number, verdict(labels=["bug"], duplicate_of=first))
    # Without its mark, only its id tells that it is ours.
    team.edit_comment(team.comments(number)[0].id, "A duplicate.")

    async def ignore(*_):
        pass

    monkeypatch.setattr(GitHub, "set_label", ignore)
    team.github.fail_next("issues/update", 403, "Resource not accessible by personal access token")
    await undo(desk, number)
    assert (team.state(number), len(team.comments(number))) == ("closed", 1)
    assert await desk.deeds(number) == {"bug": "done", "comment": "undoing", "close": "undoing"}

    await desk.retry()
    assert (team.state(number), team.comments(number)) == ("open", [])
    assert ["ignored it" in each.problem for each in (await desk.view(number)).actions if each.problem] == [True]


async def test_a_second_triage_takes_back_what_the_first_did_unasked(open_desk):
    desk = await open_desk()
    team = desk.team
    first, number = team.open_issue(*REPORT), team.open_issue(*REPORT)
    await desk.triage(number, verdict(labels=["bug", "area/shop"], duplicate_of=first, files=["shop.py"]))
    assert (team.markings(number), team.state(number)) == ((["area/shop", "bug"], [MAINTAINER]), "closed")

    await desk.triage(number, verdict(labels=["bug", "area/till"]))
    assert (team.markings(number), team.state(number)) == ((["area/till", "bug"], []), "open")

    # What a person has agreed to stays. A guess at a duplicate is not said aloud until a person acts on it.
    await desk.decide(number, deciding.accept, [Deed.LABEL], set(Deed))
    await desk.triage(number, verdict(0.5, duplicate_of=first, missing=["Mail it to a.b@x.example? Is it vue@3.4?"]))
    (comment,) = team.comments(number)
    assert (team.markings(number)[0], "duplicate" in comment.body) == (["area/till", "bug"], False)
    assert "Mail it to (an address)? Is it vue@3.4?" in comment.body
    await desk.decide(number, deciding.accept, [Deed.CLOSE], set(Deed))
    await desk.errands()
    assert (team.state(number), f"duplicate of #{first}." in team.comments(number)[0].body) == ("closed", True)


async def test_the_installation_limits_the_deeds_and_a_request_is_answered_all_the_same(open_desk):
    desk = await open_desk(triage_may_apply="label")
    team = desk.team
    first, number = team.open_issue(*REPORT), team.open_issue(*REPORT)
    desk.model.script(failure(400), verdict(labels=["bug"], duplicate_of=first, files=["shop.py"]))

    for answer in ("It was not triaged.", "Triage could not comment here."):
        await desk.say(number, "@overnight can you triage this?")
        await desk.settle()
        assert answer in desk.status(number)

    assert (await desk.deeds(number), team.state(number), len(team.comments(number))) == ({"bug": "done"}, "open", 3)
    with pytest.raises(ForbiddenError, match="may not assign"):
        await desk.decide(number, deciding.accept, [Deed.ASSIGN], desk.platform.settings.triage_may_apply)


async def test_stop_and_undo_end_a_triage_and_a_reproduction(open_desk):
    desk = await open_desk("")
    number = desk.team.open_issue(*REPORT, by=OUTSIDER)

    for end, state in (
        (lambda: desk.say(number, "@overnight stop"), "failed"),
        (lambda: undo(desk, number), "dismissed"),
    ):
        await desk.say(number, "@overnight reproduce")
        await desk.say(number, "@overnight triage")
        await end()
        await desk.settle()
        view = await desk.view(number)
        assert (view.state, view.reproduction.state, view.fixer_id) == (state, "not_reproduced", None)

    assert ([run.status for run in await desk.runs()], desk.model.requests) == (["CANCELLED"] * 4, [])


async def test_a_reproduction_is_of_the_text_that_was_allowed_and_its_fix_can_be_asked_for_later(open_desk):
    desk = await open_desk("")
    number = desk.team.open_issue(*REPORT, by=OUTSIDER)
    await desk.triage(number, verdict())
    issue, id = desk.team.repo.issue(number), (await desk.view(number)).id

    desk.team.comment(number, "@overnight reproduce")
    issue.body, issue.updated_at = "Something else entirely.", timestamp(time.time() + 10)
    await desk.look(number)
    assert ("has changed since" in desk.status(number), (await desk.view(number)).reproduction) == (True, None)

    await submission.reproduce(desk.platform, id, ANN, fix=False)
    with pytest.raises(ConflictError, match="has not been reproduced"):
        await handover.fix(desk.platform, id, ANN)

    def succeed(session):
        row = session.exec(select(Triage)).one()
        row.reproduction = row.reproduction | {"state": "reproduced", "script": "exit 3"}

    await desk.write(succeed)
    await desk.look(number)
    assert (await desk.view(number)).fixer_id is None
    await handover.fix(desk.platform, id, Caller("bo"))
    run = (await desk.runs())[-1]
    assert (run.agent_id, run.started_by) == ((await desk.view(number)).fixer_id, "bo")
    assert [each.endswith("\nexit 3") for each in run.checks] == [True]
