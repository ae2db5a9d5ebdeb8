"""The speaking policy on a tracker's real duplicates, in time order, and on a synthetic team whose taste shifts.

    python -m benchmarks.speaking ISSUES.jsonl [--develop] [--seeds 30]

A row has id, title, body, created and duplicate_of, a list of earlier ids. The suggestion is an issue's best match, and
is accepted if the tracker links the two. The policy learns that only when it speaks. `--develop` reads only the first
third, and other synthetic seeds, for choosing features and recipes.
"""

import argparse
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from overnight.learning import features, gates, policy, training
from overnight.learning.policy import Example, Terms
from overnight.states import Severity, Skill
from overnight.triage import exports
from overnight.triage.similar import Corpus, Text
from overnight.triage.types import CANDIDATES

TERMS = Terms()
MINIMUM, SHARE = 20, 0.5
"""The defaults of OVERNIGHT_LEARN_MINIMUM and OVERNIGHT_LEARN_SHARE."""
DAY = 86_400
SWAP = (0, 1, 4, 5, 2, 3, 6, 7)
"""Two liked sorts and two disliked ones change places."""
THAW = (0, 1, 2, 3, 2, 3, 6, 7)
"""Two disliked ones come to be liked. Nothing that is shown changes, so only exploring can find that out."""


def duplicates(path, develop):
    """Each issue's features, whether its best match is right, and that match's likeness."""
    data = Path(path).read_bytes()
    truth = {row["id"]: row["duplicate_of"] for row in map(json.loads, filter(bytes.strip, data.splitlines()))}
    issues = exports.read(data).oldest_first()
    issues = issues[: len(issues) // 3] if develop else issues
    corpus, stream = Corpus([Text(each.title, each.body, each.time) for each in issues]), []
    for place, issue in enumerate(issues):
        if not (matches := corpus.similar(place, CANDIDATES)):
            stream.append(({}, False, 0))
            continue
        best, original = matches[0], issues[matches[0].place]
        runner_up = max((each.likeness for each in matches[1:]), default=0)
        twin = features.Twin(original.title, best.likeness, runner_up, (issue.time - original.time) / DAY)
        stream.append((features.of_triage(issue.title, {}, twin), original.id in truth[issue.id], best.likeness))
    return stream


def synthetic(seed, length, shift):
    """Findings of eight sorts, with their true chances. Half-way, each takes on the taste that `shift` names."""
    rng, stream = random.Random(seed), []
    sorts = ["null", "race", "leak", "overflow", "naming", "docstring", "logging", "typing"]
    tastes = [0.8, 0.7, 0.6, 0.5, 0.03, 0.05, 0.08, 0.12]
    shifted = [tastes[each] for each in shift]
    for place in range(length):
        sort, reproduced, severity = rng.randrange(8), rng.random() < 0.2, rng.choice(list(Severity)[:3])
        taste = (tastes if place < length // 2 else shifted)[sort]
        odds = taste / (1 - taste) * (2 if reproduced else 1) * (0.6, 1, 1.5)[list(Severity).index(severity)]
        title = " ".join([sorts[sort], *("".join(rng.choices("bcdfg", k=3)) for _ in range(2))])
        path = f"{rng.choice(['api', 'core', 'web', 'tests'])}/a.{rng.choice(['py', 'ts'])}"
        facts = features.of_finding(title, path, severity, reproduced=reproduced, has_suggestion=rng.random() < 0.5)
        stream.append((facts, rng.random() < odds / (1 + odds), odds / (1 + odds)))
    return stream


def replay(stream, prior, seed, every, *, learns=True, gated=True):
    """Whether it spoke, for each item. `gated`: as in the cycle, with answers held out, gates and trials."""
    terms, live, trial, released, trained = replace(TERMS, prior=prior), prior, None, (0, 0), 0
    examples, held, rest, spoke = [], [], [], []
    for place, (facts, accepted, _) in enumerate(stream):
        choice = policy.choose(key := f"{seed}/{place}", facts, live, trial, SHARE, terms)
        spoke.append(choice.speaks)
        if choice.speaks:
            examples.append(Example(key, facts, accepted, choice.exposure))
            (held if gates.is_held_out(key) else rest).append(examples[-1])
        if not learns or (place + 1) % every:
            continue
        if not gated:
            live = training.train(examples, terms)
            continue
        if trial and place - released[0] >= MINIMUM and len(since := examples[released[1] :]) >= MINIMUM // 4:
            live, trial = trial if gates.earns_as_much("", trial, live, since, terms).passed else live, None
        if not trial and held and len(examples) >= max(MINIMUM, trained + MINIMUM // 4):
            candidate, trained = training.train(rest, terms), len(examples)
            if gates.earns_as_much("", candidate, live, held[-gates.LATEST :], terms, gates.HELD_OUT_SLACK).passed:
                trial, released = candidate, (place, len(examples))
    return np.array(spoke)


def interval(values, form="+.2f"):
    """Of the mean over seeds."""
    mean, half = np.mean(values), 1.96 * np.std(values, ddof=1) / len(values) ** 0.5
    return f"{mean:{form}} ({mean - half:{form}} to {mean + half:{form}})"


def resampled(rewards):
    """Of the total, if the issues had been others of the same kind. `rewards`: seeds by issues."""
    rng, mean = np.random.default_rng(0), rewards.mean(axis=0)
    low, high = np.percentile(mean[rng.integers(len(mean), size=(2000, len(mean)))].sum(axis=1), [2.5, 97.5])
    return f"{low:+.1f} to {high:+.1f}"


def on_duplicates(stream, seeds, develop):
    worth = np.array([TERMS.reward(accepted) for _, accepted, _ in stream])
    likeness, third = np.array([each[2] for each in stream]), len(stream) // 3
    threshold = max(sorted({*likeness[:third], 1.01}), key=lambda each: worth[:third][likeness[:third] >= each].sum())
    scored, prior = slice(0 if develop else third, None), features.PRIORS[Skill.TRIAGE]
    ways = {
        "Always speaking": [np.ones(len(stream), bool)] * 2,
        f"A threshold from the first third ({threshold})": [likeness >= threshold] * 2,
        "The prior, never trained": [replay(stream, prior, seed, 30, learns=False) for seed in seeds],
        "The policy": [replay(stream, prior, seed, 30) for seed in seeds],
        "Without gates and trials": [replay(stream, prior, seed, 30, gated=False) for seed in seeds],
        "From a prior that always speaks": [replay(stream, {"duplicate": 0.4}, seed, 30) for seed in seeds],
    }
    always, fixed = worth[scored].sum(), (worth * (likeness >= threshold))[scored]
    print(f"{len(worth[scored])} issues, {(worth[scored] > 0).sum()} with a right best match. Silence earns 0.\n")
    print("| | Spoke | Reward (over seeds) | Over issues | Less the threshold's | Over issues | Loss avoided |")
    print("|---|---|---|---|---|---|---|")
    for name, runs in ways.items():
        spoke = np.array(runs)[:, scored]
        totals = (rewards := spoke * worth[scored]).sum(axis=1)
        cells = [
            f"{spoke.sum(axis=1).mean():.0f}",
            interval(totals),
            resampled(rewards),
            interval(totals - fixed.sum()),
        ]
        cells += [resampled(rewards - fixed), interval(1 - totals / always, ".1%")]
        print(f"| {name} | {' | '.join(cells)} |")


def shares_of_best(seed, length, shift=SWAP, **options):
    """Expected reward over the best policy's, which knows each true chance: in each quarter, and in all."""
    stream = synthetic(seed, length, shift)
    worth = np.array([TERMS.rejected + chance * (TERMS.accepted - TERMS.rejected) for _, _, chance in stream])
    spoke = replay(stream, features.PRIORS[Skill.FINDINGS], seed, 50, **options)
    quarters = [*np.array_split(np.arange(length), 4), np.arange(length)]
    return [(worth * spoke)[each].sum() / np.maximum(worth, 0)[each].sum() for each in quarters]


def on_synthetic(seeds, length=3000):
    print(f"\n{length:,} synthetic findings; taste shifts half-way. Shares of the best policy's reward.\n")
    print("| | First quarter | Second | Third | Fourth | All |\n|---|---|---|---|---|---|")
    ways = {
        "Always speaking": {"learns": False},
        "The policy": {},
        "Without gates and trials": {"gated": False},
        "When only disliked sorts change": {"shift": THAW},
    }
    for name, options in ways.items():
        shares = np.array([shares_of_best(seed, length, **options) for seed in seeds])
        print(f"| {name} | {' | '.join(interval(each, '.1%') for each in shares.T)} |")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("path")
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--seeds", type=int, default=30)
    given = parser.parse_args()
    seeds = [seed + 1000 * given.develop for seed in range(given.seeds)]
    on_duplicates(duplicates(given.path, given.develop), seeds, given.develop)
    on_synthetic(seeds)


if __name__ == "__main__":
    main()
