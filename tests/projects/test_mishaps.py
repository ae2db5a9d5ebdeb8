"""Projects at budgets and faults. The test takes the workflows' place, so no stack is started."""

import json
import os
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest
from sqlmodel import select, update

from overnight import dispatch
from overnight.contracts import Intent, Stage
from overnight.runs import attempts, commits, retention
from overnight.runs.platform import open_platform
from overnight.runs.projects import briefs, conducting, steering, submission
from overnight.runs.submission import Caller
from overnight.settings import load
from overnight.states import RESTING
from overnight.store import errands, projects
from overnight.store.tables import Agent, Batch, Budget, Hook, Notice, Project, Run, Spend, now
from tests.fakes.model import call
from tests.fixtures.calculator import FINISH
from tests.fixtures.project import plan, task, work

PRICED = {"OVERNIGHT_INPUT_PRICE": "1", "OVERNIGHT_OUTPUT_PRICE": "1"}


class Site:
    def __init__(self, platform, id):
        self.platform, self.id = platform, id
        self.read, self.write = platform.database.read, platform.database.write

    async def advance(self, until=lambda project: False):
        """Takes turns, and a stage of each run between them, until nothing moves."""
        for _ in range(100):
            await conducting.tend(self.platform, self.id)
            project, busy = await self.read(lambda s: (projects.get(s, self.id), projects.busy(s, self.id)))
            if until(project) or not (moving := [run for _, run in busy if run.phase not in RESTING]):
                return project
            for run in moving:
                if run.intent == Intent.PAUSE:
                    await attempts.hold(self.platform, run.id)
                else:
                    await attempts.perform(self.platform, run.id, run.stage if run.intent == Intent.GO else Stage.CLOSE)
        pytest.fail("The project never came to rest.")

    async def resume(self, name="ann", **terms):
        caller, wanted = Caller(name), steering.Terms(**terms)
        await steering.apply(self.platform, self.id, lambda crew: steering.resume(crew, caller, wanted))

    async def all(self, table):
        return await self.read(lambda session: session.exec(select(table)).all())

    async def notices(self):
        return [(each.event, json.loads(each.body)["pause"]["code"]) for each in await self.all(Notice)]


@pytest.fixture
async def start(tmp_path, furnish, model_server, make_repo):
    furnish(tmp_path / "home")
    async with AsyncExitStack() as stack:

        async def begin(environ=(), checks=(), **wish):
            own = {"OVERNIGHT_HOME": str(tmp_path / "home"), **dict(environ)}
            platform = await stack.enter_async_context(open_platform(load(os.environ | model_server.environ() | own)))
            hook = Hook(id="hook", host="localhost", sealed=b"", format="json", created_by="ann")
            await platform.database.write(lambda session: session.add(hook))
            repo = make_repo({".overnight.toml": f"checks = {list(checks)}\n"})
            project = await submission.submit(platform, submission.Wish("Build it", str(repo), **wish), Caller("ann"))
            return Site(platform, project.id)

        yield begin


async def test_a_branch_that_goes_bad_by_itself_pauses_the_project_and_no_task_is_blamed(start, cast):
    cast["planner"] = [plan(task("a"), task("b", after=["a"]))]
    cast["a"], cast["b"] = [work("touch a")], [work("touch b")]
    site = await start(checks=['test -z "$LAPSED"'])
    landed = await site.advance(until=lambda project: project.landed)

    await site.platform.vault.put(landed.repository, "LAPSED", "since-yesterday", setup_only=False, by="ann")
    paused = await site.advance()

    (second,) = (await site.read(lambda session: projects.named(session, site.id, ["b"]))).values()
    assert (paused.pause_code, paused.head) == ("branch_broken", landed.head)
    assert "stopped passing, with no change" in paused.pause_message
    assert (second.state, second.failures, len(cast.heard["b"])) == ("working", 0, 1)


async def test_a_monthly_budget_is_told_of_once_and_needs_no_resume_of_the_project(start, cast):
    site = await start(PRICED)
    await site.write(lambda session: session.add(Budget(scope="person", key="ann", monthly_usd=0)))

    await site.advance()
    held = await site.advance()

    assert await site.notices() == [("needsPerson", "budget_limit")]
    assert held.pause_code is None
    assert not cast.heard


async def test_nothing_starts_from_the_plan_of_a_planner_that_was_cut_short(start, cast):
    cast["planner"], cast["a"] = [call("plan", steps=[task("a")]), FINISH], [work("touch a")]
    site = await start({"OVERNIGHT_MAX_STEPS": "1"})

    async def state():
        return [each.state for each in await site.read(lambda session: projects.tasks(session, site.id))]

    await site.advance(until=lambda project: project.fruitless)
    called_again = await state()
    await site.advance(until=lambda _: cast.heard["a"])

    assert briefs.CUT_SHORT in cast.heard["planner"][1].messages[-1].text
    assert (called_again, await state()) == (["draft"], ["working"])


async def test_whoever_last_set_the_budget_pays_for_the_runs_that_start_afterwards(start, cast):
    cast["planner"], cast["a"] = [plan(task("a"))], [work("touch a")]
    site = await start(PRICED)

    await site.resume("bob", max_cost_usd=50)
    await site.resume("eve", width=2)
    await site.advance(until=lambda _: cast.heard["a"])

    trades = {each.id: each.trade for each in await site.all(Agent)}
    assert {trades[run.agent_id]: run.started_by for run in await site.all(Run)} == {"planner": "ann", "worker": "bob"}
    assert {each.person for each in await site.all(Spend)} == {"ann", "bob"}


async def test_a_cap_on_tokens_pauses_with_a_code_of_its_own(start, cast):
    site = await start(max_tokens=10)
    assert ((await site.advance()).pause_code, len(cast.heard)) == ("project_tokens", 0)


@pytest.mark.parametrize("is_given_later", [False, True])
async def test_a_budget_in_dollars_alone_stops_a_model_without_a_price(start, cast, is_given_later):
    cast["planner"] = [plan(task("a"))]
    site = await start(max_cost_usd=None if is_given_later else 5)
    if is_given_later:
        await site.resume(max_cost_usd=5)

    paused = await site.advance()
    assert (paused.pause_code, len(cast.heard)) == ("project_unpriced", 0)
    assert "price is unknown" in paused.pause_message

    await site.resume(max_tokens=1_000_000)
    await site.resume(max_cost_usd=6)
    assert (await site.advance(until=lambda _: cast.heard)).pause_code is None
    assert list(cast.heard) == ["planner"]


async def test_a_turn_that_keeps_failing_pauses_the_project(start):
    site = await start()
    await site.write(lambda session: session.exec(update(Project).values(judge_id="bc-lost")))
    name = await site.write(lambda session: errands.add(session, errands.Kind.PROJECT, site.id))

    delays = [await dispatch.perform(site.platform, name) for _ in range(3)]

    assert delays == [1, 2, None]
    assert [each.pause_code for each in await site.all(Project)] == ["internal_error"]
    assert await site.notices() == [("needsPerson", "internal_error")]


async def test_retention_spares_a_project_until_it_has_ended_and_then_keeps_its_result(start, cast):
    cast["planner"], cast["a"] = [plan(task("a"))], [work("touch a")]
    site = await start()
    await site.advance(until=lambda project: project.landed)

    async def after_a_year():
        long_ago = now() - timedelta(days=365)
        await site.write(lambda session: session.exec(update(Agent).values(created_at=long_ago)))
        await site.write(lambda session: session.exec(update(Run).values(updated_at=long_ago)))
        await retention.apply(site.platform)
        (only,) = await site.read(lambda session: projects.tasks(session, site.id))
        trials = await site.platform.blobs.names(commits.folder(site.id))
        return {each.emptied for each in await site.all(Agent)}, only.body, bool(await site.all(Batch)), bool(trials)

    assert await after_a_year() == ({False}, "Do a.", True, True)
    await steering.apply(site.platform, site.id, steering.cancel)
    await site.advance()
    assert await after_a_year() == ({True}, "", False, False)
    (kept,) = await site.all(Project)
    assert (kept.goal, kept.result, kept.landed) == ("Build it", "The project was cancelled.", 1)
