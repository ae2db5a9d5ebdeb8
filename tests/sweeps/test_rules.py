"""The caps, the split, identities and cron, which need no stack."""

import random
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overnight import cron
from overnight.review.identity import surroundings
from overnight.states import SCOUTS, Share
from overnight.store.tables import SweepTerms
from overnight.sweeps import analysers, caps, evasions, identity, ranking
from overnight.sweeps.split import Purse
from overnight.sweeps.types import SECRET, Spot
from overnight.workspace.sweep_config import SweepConfig

PERCENTS = {Share(name): percent for name, percent in SweepTerms(repository="").split.items()}
START = datetime(2026, 3, 1, tzinfo=UTC)
quick = settings(max_examples=40)


def spend(busy, chance, most_runs=10_000, elapsed=1.0, spent=None):
    spent = spent or dict.fromkeys(Share, 0.0)
    for _ in range(most_runs):
        purse = Purse(100, PERCENTS, spent, busy, elapsed)
        if not ((share := purse.turn(busy)) and (cap := purse.grant(2))):
            break
        spent[share] += min(chance.uniform(0.1, 2), cap)
    return spent


@quick
@given(st.integers(), st.integers(1, 120))
def test_spending_follows_the_split_and_never_touches_the_reserve(seed, runs):
    spent = spend(SCOUTS, random.Random(seed), runs)

    total = sum(spent.values())
    assert total <= 94 + 1e-9
    # A share is ahead by one run at most, and behind by no more than its part of what the others are ahead.
    assert all(-3.2 <= spent[share] - total * PERCENTS[share] / 94 <= 2 for share in SCOUTS)


@quick
@given(st.integers(), st.floats(0.03, 1), st.sets(st.sampled_from(SCOUTS), min_size=1, max_size=3))
def test_an_idle_share_lends_the_days_that_have_passed_and_keeps_the_rest(seed, elapsed, busy):
    spent = spend(busy, random.Random(seed), elapsed=elapsed)

    own = sum(PERCENTS[share] for share in busy)
    assert -1 <= sum(spent.values()) - (own + (94 - own) * elapsed) <= 2 * len(busy)


def test_a_share_of_nothing_gets_no_turn():
    purse = Purse(100, PERCENTS | {Share.BUGS: 0}, dict.fromkeys(Share, 0), [Share.BUGS], 1)

    assert purse.turn([Share.BUGS]) is None


@quick
@given(
    st.integers(0, 5), st.integers(1, 5), st.lists(st.tuples(st.integers(0, 30), st.sampled_from([True, False, None])))
)
def test_no_order_of_merges_closes_and_waits_passes_a_cap(max_open, max_per_day, events):
    now, opened, merged = START, [], []
    for hours, outcome in events:
        now += timedelta(hours=hours)
        merged += [outcome] * (outcome is not None and len(opened) > len(merged))
        while not caps.refusal(max_open, len(opened) - len(merged), caps.pace(max_per_day, merged), opened, now):
            opened.append(now)
            assert len(opened) - len(merged) <= max_open
            assert sum(now - each < timedelta(days=1) for each in opened) <= max_per_day
    assert bool(opened) == bool(events and max_open)


@pytest.mark.parametrize(
    ("history", "pace"),
    [("ccc", (4, 1)), ("mmcc", (4, 1)), ("mccc", (2, 1)), ("mcccc", (1, 7)), ("c" * 20 + "m" * 5, (4, 1))],
)
def test_the_pace_falls_while_few_are_merged_and_recovers(history, pace):
    assert caps.pace(4, [each == "m" for each in history]) == caps.Pace(*pace)


def spot(path, lines, line, message="`os` is unused"):
    return Spot(rule="F401", message=message, path=path, line=line, surroundings=surroundings(lines, line))


@quick
@given(st.permutations(range(8)), st.lists(st.tuples(st.booleans(), st.integers(0, 9)), min_size=8, max_size=8))
def test_twin_findings_keep_their_identities_when_files_are_renamed_and_lines_shift(order, moves):
    files = [[f"a{n}", f"b{n}", "import os", f"c{n}", f"d{n}"] for n in range(8)]
    found = [
        spot(
            f"{'new' if moves[n][0] else 'old'}{n}",
            ["#"] * moves[n][1] + [f"  {each}" for each in files[n]],
            3 + moves[n][1],
        )
        for n in order
    ]

    pairs = identity.match([spot(f"old{n}", files[n], 3) for n in range(4)], found)

    assert {old: order[new] for old, new in pairs.items()} == {n: n for n in range(4)}


def test_an_edited_line_is_the_same_finding_and_a_mended_one_does_not_claim_its_twin():
    known = spot("a.py", ["x", "def f(a):", "y"], 2, "`f` is too complex (16 > 15)")
    edited = spot("a.py", ["def f(a, b):"], 1, "`f` is too complex (19 > 15)")
    other = spot("a.py", ["def g():"], 1, "`g` is too complex (16 > 15)")
    mended, twin = spot("a.py", ["import os", "a"], 1), spot("b.py", ["import os", "b"], 1)

    assert identity.match([known], [other, edited]) == {0: 1}
    assert identity.match([known], [other]) == identity.match([mended], [twin], mended={0}) == {}


def test_a_dismissed_placeholder_does_not_stand_for_a_real_secret_in_its_file():
    old, new = (
        spot("db.py", ["a", line, "b"], 2, "Secret Keyword").model_copy(update={"rule": SECRET})
        for line in ("password = 'changeme'", "key = 'real'")
    )

    assert (identity.match([old], [new]), identity.match([old], [new, old])) == ({}, {0: 1})


def test_a_mended_finding_does_not_claim_its_like_elsewhere():
    test = Spot(rule="test", message="test_empty failed", path="a.py", key="k")
    unsafe, another = (spot("a.py", [f"def {name}(t):", "return eval(t)"], 2) for name in "fg")

    assert identity.match([test, unsafe], [test.model_copy(update={"path": "b.py"}), another], mended={0, 1}) == {}
    assert identity.match([test, unsafe], [test, unsafe], mended={0, 1}) == {0: 0, 1: 1}


def test_a_complex_function_is_known_by_its_name_when_it_is_both_moved_and_edited():
    old, new = spot("a.py", ["def f(a):", "x"], 1), spot("b.py", ["def f(a, b):", "y"], 1)

    assert identity.match(*([each.model_copy(update={"name": "f"})] for each in (old, new))) == {0: 0}


@pytest.mark.parametrize(
    ("rule", "removed", "evading", "mending"),
    [
        ("F401", "import os", "import os  # NOQA", ""),
        ("todo", "# TODO: cents", "# FIXME: count cents", "cents = True"),
        ("advisory", "Django==3.2", "django>=3.2", "django==4.2"),
        ("advisory", "Django==3.2", "django\r", ""),
    ],
)
def test_hiding_a_finding_from_its_analyser_is_no_fix(rule, removed, evading, mending):
    assert [len(evasions.find(rule, added, removed)) for added in (evading, mending)] == [1, 0]


def test_complexity_counts_for_more_where_the_code_keeps_changing():
    (analyser,) = [each for each in analysers.available(SweepConfig()) if each.name == "ruff complexity"]

    hot, cold = ranking.leads(
        analyser, [spot("hot.py", ["x"], 1), spot("cold.py", ["x"], 1)], {"hot.py": 15, "cold.py": 1}
    )

    assert hot.value == 2.5 * cold.value


def test_a_fixed_time_fires_once_when_the_clocks_go_back_and_not_when_they_skip_it():
    spring = cron.times("30 2 * * *", "Europe/Berlin", datetime(2026, 3, 28, tzinfo=UTC))
    twice = [datetime(2026, 10, 25, hour, 30, tzinfo=UTC) for hour in (0, 1)]

    assert [each.day for each in islice(spring, 2)] == [28, 30]
    assert [cron.is_due("30 2 * * *", "Europe/Berlin", each) for each in twice] == [True, False]
    assert [cron.is_due("30 * * * *", "Europe/Berlin", each) for each in twice] == [True, True]


@pytest.mark.parametrize(
    "line", ["", "* * * *", "0 0 * * * *", "61 * * * *", "0 0 31 2 *", "0 0 L * *", "0 0 * * 1#2", "*/0 * * * *"]
)
def test_a_wrong_cron_line_is_refused_with_an_example(line):
    with pytest.raises(ValueError, match=r"is no cron line.*as in"):
        cron.expression(line)
