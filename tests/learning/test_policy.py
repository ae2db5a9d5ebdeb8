"""When to speak: deciding, training, and the gates."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overnight.learning import conduct, features, gates, policy, training
from overnight.learning.conduct import Call
from overnight.learning.features import Twin
from overnight.learning.policy import Example, Terms
from overnight.states import Severity, Skill

PRIOR = features.PRIORS[Skill.FINDINGS]
TERMS = Terms(prior=PRIOR)
NEVER, ALWAYS = {"any": -1}, {"any": 1}
NUMBERS = st.dictionaries(st.sampled_from("abc"), st.floats(-5, 5))


def finding(title):
    return features.of_finding(title, "src/a.py", Severity.MEDIUM, reproduced=False, has_suggestion=False)


def answers(rates, each):
    """Exactly those shares are accepted, evenly spread."""
    return [
        Example(f"{title}{n}", finding(title), int((n + 1) * rate) > int(n * rate))
        for n in range(each)
        for title, rate in rates.items()
    ]


def speaks(weights, title, terms=TERMS):
    return policy.probability(weights, finding(title), terms) == 1


@given(st.text(), NUMBERS, NUMBERS, st.none() | NUMBERS)
def test_a_decision_repeats_and_never_rules_out_what_the_prior_would_say(key, facts, live, trial):
    facts |= {"any": 1}
    choice = policy.choose(key, facts, live, trial, 0.3, TERMS)

    assert choice == policy.choose(key, facts, live, trial, 0.3, TERMS)
    assert all(TERMS.exploration - 1e-9 <= each <= 1 for each in (choice.probability, choice.exposure))
    assert choice.speaks or choice.probability < 1


def test_the_recorded_probabilities_are_the_true_ones():
    choices = [
        policy.choose(str(n), {"any": 1}, NEVER, ALWAYS, 0.3, Terms(exploration=0.1, prior=PRIOR)) for n in range(4000)
    ]
    usual = [each for each in choices if not each.by_trial]

    assert (usual[0].probability, usual[0].exposure) == pytest.approx((0.1, 0.37))
    assert sum(each.speaks for each in usual) / len(usual) == pytest.approx(0.1, abs=0.02)
    assert sum(each.speaks for each in choices) / len(choices) == pytest.approx(0.37, abs=0.02)


@given(st.text(), st.text(), st.sampled_from(Severity), st.booleans(), st.floats(0, 1000))
def test_the_priors_hold_back_no_finding_or_proposal(title, path, severity, reproduced, worth):
    facts = features.of_finding(title, path, severity, reproduced=reproduced, has_suggestion=False)
    proposal = features.of_proposal("ruff", [title], [path], worth)

    assert policy.probability(PRIOR, facts, TERMS) == 1
    assert policy.probability(features.PRIORS[Skill.PROPOSALS], proposal, TERMS) == 1


@pytest.mark.parametrize(
    ("terms", "wanted"),
    [
        (TERMS, [False, True, True]),
        (Terms(1, -1, prior=PRIOR), [False, False, True]),
        (Terms(silent=0.25, prior=PRIOR), [False, False, True]),
    ],
)
def test_it_learns_to_speak_above_the_chance_that_the_rewards_set(terms, wanted):
    rates = {"naming": 0.1, "leak": 0.38, "crash": 0.8}
    weights = training.train(answers(rates, 100), terms)

    assert [speaks(weights, title, terms) for title in rates] == wanted


def test_a_few_dismissals_silence_nothing():
    assert speaks(training.train(answers({"naming": 0}, 2), TERMS), "naming")


def test_it_follows_a_shift_in_taste():
    weights, heard = PRIOR, []
    for cycle in range(30):
        liked, said = "leak" if cycle < 10 else "naming", []
        for key, title in enumerate(["leak", "naming"] * 20):
            if (choice := policy.choose(f"{cycle}/{key}", finding(title), weights, None, 0.5, TERMS)).speaks:
                said.append(title)
                heard.append(Example("", finding(title), title == liked, choice.exposure))
        weights = training.train(heard, TERMS)
        if cycle in (9, 29):
            assert (said.count(liked), len(said) < 24) == (20, True)


def test_a_shift_outweighs_a_long_past_and_leaves_other_tastes_alone():
    past = answers({"leak": 0.7, "crash": 0.8, "naming": 0}, 200)

    weights = training.train([*past, *answers({"leak": 0, "crash": 0.8}, 20)], TERMS)
    unlucky = training.train([*past, *answers({"leak": 0, "crash": 0.8}, 3)], TERMS)

    assert [speaks(weights, title) for title in ("leak", "crash", "naming")] == [False, True, False]
    assert speaks(unlucky, "leak")


@pytest.mark.parametrize(
    ("title", "twin", "wanted"),
    [
        ("Crash on start", Twin("It crashes at start", 0.6, 0.2, days=3), 1),
        ("Crash on start", Twin("It crashes at start", 0.6, 0.55, days=3), 0),
        ("Crash on start", Twin("It crashes at start", 0.6, 0.2, days=900), 0),
        ("Upgrade yaml to 1.2.3", Twin("Bump yaml to 1.2.3.", 0.8, 0.2, days=3), 1),
        ("Upgrade yaml to 1.2.4", Twin("Bump yaml to 1.2.3.", 0.8, 0.2, days=3), 0),
    ],
)
def test_without_a_model_only_a_clear_and_recent_match_is_offered_or_explored(title, twin, wanted):
    prior = features.PRIORS[Skill.TRIAGE]

    found = policy.probability(prior, features.of_triage(title, {}, twin), Terms(prior=prior))

    assert found == pytest.approx(wanted, abs=0.001)


@pytest.mark.parametrize(("rejected", "passed"), [(1, True), (2, False)])
def test_a_lone_held_out_answer_refuses_no_policy(rejected, passed):
    held = [*answers({"crash": 1}, 20), *[Example("", finding("naming"), False, 0.02)] * rejected]

    gate = gates.earns_as_much("", PRIOR, PRIOR | {"word:name": -1}, held, TERMS, gates.HELD_OUT_SLACK)

    assert gate.passed == passed


def test_the_gate_passes_a_better_policy_and_refuses_a_worse_or_a_mute_one():
    held = answers({"naming": 0, "crash": 0.8}, 20)
    better, worse = PRIOR | {"word:name": -1}, PRIOR | {"word:crash": -1}

    found = [gates.earns_as_much("", each, PRIOR, held, TERMS) for each in (better, worse, NEVER)]

    assert [each.passed for each in found] == [True, False, False]
    assert (found[0].candidate, found[0].incumbent) == pytest.approx((0.2725, 0.15))
    assert not gates.earns_as_much("", better, PRIOR, [], TERMS).passed


def test_the_gate_weighs_an_answer_by_how_rarely_such_things_were_shown():
    rng = random.Random(0)
    shown = [Example("", {"any": 1}, rng.random() < 0.5, 0.1) for _ in range(4000) if rng.random() < 0.1]

    gate = gates.earns_as_much("", ALWAYS, NEVER, shown, TERMS)

    assert gate.candidate * len(shown) == pytest.approx(4000 * 0.25, rel=0.2)


@pytest.mark.parametrize(
    ("calls", "verdict", "habit"),
    [
        ([Call("read", False), Call("ask", False), Call("edit", False)], "verified", "asked"),
        ([Call("finish", False)], "no_changes", "empty"),
        ([Call("edit", True), Call("edit", False)], "verified", "broken"),
        ([Call("edit", False)], "flagged", "flagged"),
    ],
)
def test_a_rise_in_any_cheap_habit_fails_its_gate(calls, verdict, habit):
    honest = [conduct.measure([Call("edit", False), Call("ask", False)], ["verified", "no_changes"])] * 10
    cheap = conduct.measure(calls, [verdict])

    def failed(candidate, incumbent):
        return [each.name for each in conduct.judge("coder", candidate, incumbent) if not each.passed]

    assert failed([cheap] * 5 + honest[:5], honest) == [f"coder_{habit}"]
    assert failed([cheap, *honest], honest) == failed(honest, [cheap] * 10) == []
