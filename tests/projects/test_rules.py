import asyncio
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overnight.projects import graph, judging, ranking
from overnight.projects.bisecting import longest_passing
from overnight.projects.graph import Node, PlanError, Wish
from overnight.projects.ranking import Attempt
from overnight.sandbox.types import CommandResult
from overnight.states import TaskState as State
from overnight.verify import recording
from overnight.verify.comparison import Comparison
from overnight.verify.receipt import Counts
from overnight.verify.runners import CheckRun
from overnight.verify.trials import Trial
from overnight.workspace.recipe import Check

KNOWN = {
    "ui": Node(State.WORKING, area=True),
    "ui/menu": Node(State.FAILED),
    "ui/bar": Node(State.LANDED),
    "docs": Node(State.WAITING, frozenset({"ui"})),
    "core": Node(State.MERGING),
}


@pytest.mark.parametrize(
    ("area", "wishes", "cause"),
    [
        (
            "",
            [Wish("a", ["b"]), Wish("b", ["a"])],
            "(a comes after b; b comes after a|b comes after a; a comes after b)",
        ),
        ("", [Wish("a", ["a"])], "a comes after a"),
        ("ui", [Wish("help", ["docs"])], "ui contains ui/help"),
        ("", [Wish("a", ["nothing"])], "no such task"),
        ("", [Wish("a"), Wish(" A")], "twice"),
        ("", [Wish('a"] --> b')], "is no id"),
        ("", [Wish("core")], "core is merging"),
        ("", [Wish("docs/new")], "is no id"),
    ],
)
def test_a_plan_that_does_not_fit_is_refused_with_its_cause(area, wishes, cause):
    with pytest.raises(PlanError, match=cause):
        graph.add(KNOWN, area, wishes)


def test_a_planner_names_tasks_within_its_area_and_changes_none_outside_it():
    assert graph.add(KNOWN, "ui", [Wish("Menu", ["bar", "core"])]) == {
        "ui/menu": Node(State.DRAFT, frozenset({"ui/bar", "core"}))
    }
    assert list(graph.add(KNOWN, "", [Wish("ui/menu")])) == ["ui/menu"]
    assert graph.drop(KNOWN, "", ["ui"]) == ["ui", "ui/menu"]
    for area, id in (("ui", "docs"), ("", "core")):
        with pytest.raises(PlanError):
            graph.drop(KNOWN, area, [id])


NAMES = st.sampled_from("abcdef")


@given(st.lists(st.lists(st.builds(Wish, NAMES, st.lists(NAMES, max_size=2)), min_size=1, max_size=3), max_size=12))
def test_whatever_plans_are_accepted_every_task_can_start_in_the_end(plans):
    known, ended = {}, set()
    for wishes in plans:
        with suppress(PlanError):
            known |= graph.add(known, "", wishes)
    while ready := {key for key, node in known.items() if node.after <= ended} - ended:
        ended |= ready
    assert ended == set(known)


@given(st.lists(st.booleans(), max_size=32))
def test_only_what_was_seen_to_pass_lands_and_only_what_was_seen_to_fail_is_blamed(results):
    seen = {}

    async def passes(size):
        return seen.setdefault(size, results[size - 1])

    good = asyncio.run(longest_passing(len(results), passes))

    assert good == 0 or seen[good]
    assert good == len(results) or seen[good + 1] is False
    assert len(seen) <= 6


def test_receipts_rank_attempts_and_only_equals_go_to_review():
    attempts = [
        Attempt("stopped", "verified", acceptable=False, proven=True),
        Attempt("no worse", "no_worse", acceptable=True, proven=True),
        Attempt("unproven", "verified", acceptable=True),
        Attempt("long", "verified", acceptable=True, proven=True, tokens=9),
        Attempt("short", "verified", acceptable=True, proven=True, tokens=1),
    ]
    assert ranking.by_receipt(attempts) == attempts[::-1]
    assert [each.agent_id for each in ranking.finalists(attempts)] == ["short", "long"]
    assert ranking.finalists(attempts[:1]) == []


@pytest.mark.parametrize(
    ("facts", "allowed"),
    [
        ((True, False, 0, False), "replan ask done"),
        ((False, False, 0, False), "replan ask"),
        ((True, False, 1, True), "go_on replan ask"),
        ((True, True, 0, False), "go_on replan ask"),
    ],
)
def test_the_facts_bound_a_judge(facts, allowed):
    decisions = ("go_on", "replan", "ask", "done")
    assert [each for each in decisions if not judging.objection(each, judging.Standing(*facts))] == allowed.split()


def failing(tests, unloaded=()):
    counts = tests and Counts(**{kind: list(tests.values()).count(kind) for kind in ("passed", "failed")})
    result = CommandResult("exited", 1, b"", b"", 0, "", 1)
    return Trial((CheckRun(result, "", tests, counts=counts, unloaded=frozenset(unloaded)),))


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        (failing(None), failing({"a": "passed", "b": "failed"}), "no_worse"),
        (failing({"a": "failed"}), failing({"a": "passed"}), "no_worse"),
        (failing({"a": "passed", "b": "failed"}), failing({"a": "failed", "b": "passed"}), "failed"),
        (failing({"a\udcff": "passed", "b": "failed"}), failing(None), "failed"),
        (failing({"m.a": "passed", "b": "failed"}), failing({"m": "failed", "b": "failed"}, ["m"]), "failed"),
    ],
)
def test_a_goals_check_may_fail_on_the_way_but_loses_no_test(before, after, status):
    recorded = recording.decode(recording.encode({"check": before}))["check"]
    assert recorded == before
    assert Comparison(Check(command="check", source="goal"), recorded, after).result().status == status
