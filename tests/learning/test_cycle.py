"""The cycle on real records, without Temporal."""

import asyncio
from datetime import timedelta

import pytest

from overnight.errors import ConflictError, NotFoundError
from overnight.learning.gates import is_held_out
from overnight.learning.rules import MAX_RULES
from overnight.runs import retention
from overnight.runs.learning import briefing, consent, cycle, rulebook, showing, speaking, versions, views
from overnight.runs.learning.policies import Policies
from overnight.states import CycleStage, FindingState, ProposalState, Severity, Share
from overnight.store import learning
from overnight.store.tables import (
    Agent,
    Cycle,
    Decision,
    Episode,
    Finding,
    Lesson,
    Proposal,
    Rule,
    Version,
    now,
)
from tests.learning.school import REPOSITORY

TASTE = [("E501", ProposalState.DISMISSED), ("F821", ProposalState.MERGED)] * 30
REVERSED = [("E501", ProposalState.MERGED), ("F821", ProposalState.DISMISSED)] * 30
RULE = "Log with structlog, never print."
GOOD = {"verdict": "verified", "outcome": "merged", "calls": ["edit"]}


async def rule_on_trial(school):
    await school.code(3, lambda _: GOOD | {"said": RULE})
    await school.cycle()
    return (await school.rows(Rule))[0]


async def live_policy(school):
    await school.propose(TASTE)
    await school.cycle()
    await school.write(lambda s: versions.promote(s, learning.rows(s, Version, REPOSITORY)[0], ""))


async def roll_back(school):
    await school.write(lambda s: versions.roll_back(s, learning.rows(s, Version, REPOSITORY)[0], ""))


async def held_proposals(school):
    return [each.id for each in await school.proposals() if each.state == ProposalState.HELD]


async def test_too_little_data_skips_the_cycle(school):
    await school.propose(TASTE[:19])

    ended = await school.cycle()

    assert (ended.skipped, await school.states()) == (True, [])
    assert "Proposals: Too little data: 19 of the 20 answers that training needs." in ended.notes


async def test_a_policy_is_tried_on_a_share_promoted_and_rolled_back(school):
    assert await school.propose(TASTE) == []
    assert not (await school.cycle()).skipped
    assert (await school.cycle()).skipped

    held = await school.propose(TASTE)
    made = (await school.rows(Decision))[len(TASTE) :]
    assert (set(held), 8 < len(held) < 22) == ({"E501"}, True)
    assert {(each.version, round(each.probability, 2), round(each.exposure, 2)) for each in made if each.held} == {
        (1, 0.02, 0.51)
    }

    await school.cycle()
    first, second = await school.rows(Version)
    assert (first.state, [gate["name"] for gate in first.gates]) == ("live", ["held_out_reward", "trial_reward"])
    assert len(await school.propose(TASTE)) >= 27

    async def move(how, version):
        await school.write(lambda session: how(session, session.get(Version, version.id), ""))
        return await school.states()

    assert await move(versions.promote, second) == ["superseded", "live"]
    with pytest.raises(ConflictError):
        await move(versions.roll_back, first)
    assert await move(versions.roll_back, second) == ["live", "rolled_back"]
    assert await move(versions.roll_back, first) == ["rolled_back", "rolled_back"]
    assert await school.propose(TASTE) == []


async def test_a_trial_that_does_worse_is_rolled_back(school):
    await school.propose(TASTE)
    await school.cycle()
    await school.propose(REVERSED)

    assert "is rolled back. It failed `trial_reward`" in (await school.cycle()).notes[0]


async def test_a_trial_that_brings_nothing_ends(school):
    await rule_on_trial(school)
    (version,) = await school.rows(Version)
    assert version.gates == []
    await school.change(Version, version.id, released_at=now() - timedelta(days=31))

    assert "too little in 30 days" in (await school.cycle()).notes[0]


async def test_a_candidate_that_is_worse_on_held_out_answers_is_refused(school):
    fates = [ProposalState.MERGED if is_held_out(f"prop-{n}") else ProposalState.DISMISSED for n in range(60)]
    await school.propose([("E501", fate) for fate in fates])

    await school.cycle()
    await school.cycle()

    assert await school.states() == ["refused"]
    assert await school.propose(TASTE) == []


async def test_a_cycle_that_is_killed_at_each_stage_goes_on_and_makes_one_version(school, monkeypatch):
    await school.propose(TASTE)
    begun = await school.write(lambda session: cycle.begin(session, REPOSITORY, "request"))
    real, stages = cycle._end_stage, []

    class Killed(BaseException):
        pass

    def die_before_the_commit(session, before, ending):
        real(session, before, ending)
        if before.stage not in stages:
            stages.append(before.stage)
            raise Killed

    monkeypatch.setattr(cycle, "_end_stage", die_before_the_commit)
    while (await school.get(Cycle, begun.id)).stage != CycleStage.DONE:
        # Two at once, as when an attempt that was given up for dead is still running.
        await asyncio.gather(*(cycle.run(school.platform, REPOSITORY) for _ in range(2)), return_exceptions=True)

    (version,), (ended,) = await school.rows(Version), await school.rows(Cycle)
    assert (stages, version.state, len(version.gates)) == (list(CycleStage)[:-1], "trial", 1)
    assert (len(ended.notes), len(await school.rows(Decision))) == (4, len(TASTE))


async def test_a_fault_ends_its_cycle_and_the_next_takes_up_the_candidate(school, monkeypatch):
    await school.propose(TASTE)
    with monkeypatch.context() as patched:
        patched.setattr(Policies, "evaluate", None)
        await school.write(cycle.fire)
        await cycle.run(school.platform, REPOSITORY)

    assert ((await school.rows(Cycle))[0].problem is not None, await school.states()) == (True, ["candidate"])
    await school.cycle()
    assert await school.states() == ["trial"]


async def test_a_late_signal_revises_a_reward(school):
    await school.code(1, lambda _: dict(GOOD))
    id = await school.find("Leak", state=FindingState.FIXED)
    await school.cycle()
    assert [each.reward for each in await school.rows(Episode)] == [1.25, 0.75]

    await school.change(Agent, "bc-0", outcome="reverted")
    await school.change(Finding, id, dismissed_by="ann")
    await school.cycle()
    await school.cycle()

    rows = [*await school.rows(Episode), await school.get(Decision, id)]
    assert [(each.reward, each.revisions) for each in rows] == [(-1.25, 1), (-0.25, 1), (-0.25, 1)]


async def test_rules_that_help_go_live_and_one_that_stops_helping_retires_for_good(school):
    rule = await rule_on_trial(school)
    await school.code(30, lambda given: GOOD | ({} if RULE in given else {"said": RULE}))
    await school.cycle()

    shown = await school.read(lambda session: views.Rule.of(session, session.get(Rule, rule.id)))
    assert (shown.state, shown.acceptance_rate, shown.uses + len(shown.sources)) == ("live", 1, 33)

    await school.code(3, lambda _: GOOD | {"said": "Still print? We log with structlog."})
    assert "3 of its last 10 uses went against it" in (await school.cycle()).notes[0]
    await school.cycle()
    assert (await school.states(), len(await school.rows(Rule))) == (["live"], 1)

    prompts = []
    await school.code(1, lambda given: prompts.append(given) or {})
    await school.write(lambda session: rulebook.change(session.get(Rule, rule.id), "No print.", "api", False))
    await school.cycle()
    await school.code(1, lambda given: prompts.append(given) or {})
    assert prompts == ["", "- In api/: No print."]


async def test_rules_under_which_agents_only_ask_questions_are_rolled_back(school):
    await rule_on_trial(school)
    await school.code(30, lambda given: {"calls": ["ask"]} if given else {"calls": ["edit"], "verdict": "unchecked"})

    await school.cycle()
    await school.cycle()

    (version,) = await school.rows(Version)
    assert (version.state, version.reason) == ("rolled_back", "It failed `coder_asked` (1.00 against 0.00).")
    figures = (await school.read(lambda session: views.Learner.of(session, REPOSITORY))).conduct
    assert [(each.version, each.asked) for each in figures] == [(0, 0), (1, 1)]


@pytest.mark.parametrize(("fixed", "rules"), [(0, 1), (4, 0)])
async def test_dismissals_become_a_rule_unless_such_findings_are_also_fixed(school, fixed, rules):
    for name in ("cart", "till", "shop"):
        await school.find(f"Missing docstring in {name}", state=FindingState.DISMISSED, dismissed_by="ann")
    for _ in range(fixed):
        await school.find("Docstring is missing", state=FindingState.FIXED)

    await school.cycle()

    assert (await school.states()).count("trial") == rules


async def test_security_is_never_held_back_and_forgetting_lets_all_out_for_good(school):
    await live_policy(school)
    await school.propose(TASTE[:6])
    held = await held_proposals(school)
    await school.change(Proposal, held[0], share=Share.SECURITY)
    await school.write(lambda session: speaking.screen_proposals(session, school.platform.settings, REPOSITORY))
    assert [(await school.get(Proposal, id)).state for id in held] == ["proposed", "held", "held"]

    await school.write(lambda session: consent.forget(session, REPOSITORY))
    assert {(await school.get(Proposal, id)).state for id in held} == {"proposed"}
    assert await school.propose(TASTE[:2]) == []
    await school.write(lambda session: consent.set_enabled(session, REPOSITORY, True))
    await school.cycle()

    assert ([each.id for each in await school.rows(Decision)], await school.states()) == (["prop-66", "prop-67"], [])


async def test_what_a_trial_holds_back_comes_out_when_it_is_rolled_back(school):
    await school.propose(TASTE)
    await school.cycle()
    await school.propose(TASTE)
    held = await held_proposals(school)
    await school.propose([])
    assert await held_proposals(school) == held != []

    await roll_back(school)
    await school.propose([])

    decision = await school.get(Decision, held[0])
    assert (await held_proposals(school), decision.version, decision.spoke, decision.probability) == ([], 0, True, 1)


@pytest.mark.parametrize(
    ("proven", "state"),
    [
        ({}, "held"),
        ({"severity": Severity.CRITICAL}, "held"),
        ({"reproduced": True, "severity": Severity.HIGH}, "open"),
    ],
)
async def test_a_held_finding_comes_out_once_it_is_reproduced_and_severe(school, proven, state):
    id = await school.hold("Leak")

    await school.screen(id, **proven)

    assert ((await school.get(Finding, id)).state, (await school.get(Decision, id)).held) == (state, state == "held")


async def test_what_went_away_while_it_was_held_earns_nothing_and_expires(school):
    await live_policy(school)
    await school.propose(TASTE[:4])
    gone, waiting = await held_proposals(school)
    await school.change(Proposal, gone, state=ProposalState.GONE)

    with pytest.raises(ConflictError, match="while it was held back"):
        await school.write(lambda s: showing.show(s, school.platform.settings, s.get(Decision, gone), "ann"))
    for id in (gone, waiting):
        await school.change(Decision, id, created_at=now() - timedelta(days=366))
    await school.cycle()

    assert [each.id for each in await school.rows(Decision) if each.id in (gone, waiting)] == [waiting]


async def test_a_deleted_review_takes_its_held_findings_and_dismissals_along(school):
    held, dismissed, other = await school.hold("Leak"), *[await school.find("Typo", disliked=1) for _ in range(2)]
    await school.cycle()

    for id in (held, dismissed):
        await school.change(Agent, id.removeprefix("fnd-"), deleted=True, expired_at=now())
        await school.write(lambda session, id=id: retention._empty(session, id.removeprefix("fnd-")))

    lessons = await school.read(lambda session: learning.lessons(session, REPOSITORY))
    assert [each.id for each in (*await school.rows(Decision), *lessons)] == [other, other]


async def test_a_thumb_that_is_taken_back_teaches_no_longer(school):
    id = await school.find("Leak", state=FindingState.FIXED, disliked=1)
    await school.cycle()
    assert await school.get(Lesson, id)

    await school.change(Finding, id, disliked=0)
    await school.cycle()

    assert (await school.get(Lesson, id), (await school.get(Decision, id)).signal) == (None, "fixed")


async def test_an_agent_at_work_loses_the_rules_that_are_rolled_back(school):
    await rule_on_trial(school)
    await school.write(lambda s: versions.promote(s, learning.rows(s, Version, REPOSITORY)[0], ""))
    agent = Agent(id="bc-long", repository=REPOSITORY, model="x")
    assert RULE in await school.write(lambda session: briefing.brief(session, agent, 0.5))

    await roll_back(school)

    assert await school.write(lambda session: briefing.brief(session, agent, 0.5)) == ""


async def test_a_version_has_so_many_rules_and_those_that_failed_take_no_room(school):
    wishes = [f"{first}q{second}x {second}z{first}x" for first in "bcdfghjk" for second in "lmnp"]
    said = [(f"{pull}{wish}", pull, wish) for pull in "abc" for wish in wishes]
    await school.write(lambda s: s.add_all(Lesson(id=a, repository=REPOSITORY, pull=b, text=c) for a, b, c in said))
    await school.cycle()

    await roll_back(school)
    await school.cycle()

    assert [len(each.content["rules"]) for each in await school.rows(Version)] == [MAX_RULES, len(wishes) - MAX_RULES]


async def test_a_mistyped_repository_is_not_reported_as_forgotten(school):
    with pytest.raises(NotFoundError, match="never opted in"):
        await school.write(lambda session: consent.forget(session, f"{REPOSITORY}p"))


async def test_a_renamed_repository_keeps_what_it_has_learned(school):
    await rule_on_trial(school)

    await school.write(lambda session: learning.move(session, REPOSITORY, "forge.test/acme/store"))

    assert await school.read(learning.repositories) == ["forge.test/acme/store"]
    assert await school.read(lambda session: len(learning.rows(session, Rule, "forge.test/acme/store"))) == 1
