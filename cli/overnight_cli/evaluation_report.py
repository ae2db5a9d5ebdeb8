"""An evaluation's progress and scores, in a terminal."""

from typing import Any

from overnight.evaluation.results import CHECK, Entry
from overnight.evaluation.scores import Comparison, Estimate, Means, Score
from overnight.text import count, headline
from overnight_cli.report import money, short_id
from overnight_cli.terminal import note, say, say_json, say_table

_COLOURS = {"passed": "green", "sound": "green", "failed": "red"}


def show_progress(entry: Entry) -> None:
    repeat = f" (run {entry.repeat})" if entry.repeat > 1 else ""
    note(f"{entry.task}{repeat}: {entry.outcome}. {entry.reason}".strip(), _COLOURS.get(entry.outcome, "yellow"))


def show_score(score: Score, stopped: str | None, *, as_json: bool) -> None:
    if as_json:
        return say_json(score.model_dump() | {"stopped": stopped})
    if all(each.repeat == CHECK for each in score.results):
        checked = [(each.task, each.outcome, _run(each), _why(each)) for each in score.results]
        say_table(("TASK", "RESULT", "RUN", "WHY"), checked)
    else:
        rows = [
            (each.task, each.outcome, each.verdict or "-", str(each.steps), _cost(each), _run(each), _why(each))
            for each in score.results
        ]
        say_table(("TASK", "RESULT", "VERDICT", "STEPS", "COST", "RUN", "WHY"), rows)
    say(
        "\n"
        + (", ".join(f"{number} {outcome}" for outcome, number in sorted(score.outcomes.items())) or "No result")
        + "."
    )
    if score.pass_rate and score.per_run:
        tasks, models = count(score.tasks_scored, "task"), ", ".join(score.models)
        say(f"Pass rate: {_estimate(score.pass_rate)} on {tasks}, by {models}.")
        if score.cut_short:
            left = f"{count(score.cut_short, 'run')} that the model began and that did not finish"
            say(f"It leaves out {left}. Counting those as failed, it is {score.lowest_rate:.0%}.")
        say(f"Per run: {_means(score.per_run)}.")
    if score.steps:
        say(
            f"In all: cost {money(score.cost_usd)}, {count(score.total_tokens, 'token')}, {count(score.steps, 'step')}."
        )
    if (agreement := score.agreement).rate is not None:
        say(
            f"The verdict agreed with the hidden tests in {agreement.rate:.0%} of runs. Ready for review, but failed: "
            f"{agreement.ready_but_failed}. Held back, but passed: {agreement.held_but_passed}."
        )
    return None


def show_comparison(comparison: Comparison, *, as_json: bool) -> None:
    if as_json:
        return say_json(comparison.model_dump())
    first, second, gain = comparison.first, comparison.second, comparison.difference
    for label, side, other in (("A", first, second), ("B", second, first)):
        say(f"{label}: {side.file}, by {', '.join(side.models)}{_differences(side.settings, other.settings)}")
        say(f"   Pass rate: {_estimate(side.pass_rate)}. Per run: {_means(side.per_run)}.")
        if side.cut_short:
            say(f"   Not counted: {count(side.cut_short, 'run')} that the model began and that did not finish.")
    if rows := [
        (each.task, f"{each.first:.0%}", f"{each.second:.0%}") for each in comparison.tasks if each.first != each.second
    ]:
        say()
        say_table(("TASK", "A", "B"), rows)
    say(f"\nB - A: {_estimate(gain, '+')} on {count(len(comparison.tasks), 'task')}.")
    reading = "Chance could explain that" if comparison.p_value >= 0.05 else "Chance is an unlikely cause"
    better = f"A did better on {comparison.first_better}, and B on {comparison.second_better}"
    say(f"{better}. {reading} (p = {comparison.p_value:.2g}).")
    if comparison.left_out:
        names = headline(", ".join(comparison.left_out), 300)
        say(f"Left out {count(len(comparison.left_out), 'task')}, as changed or not scored in both: {names}")
    return None


def _differences(own: dict[str, Any], other: dict[str, Any]) -> str:
    return "".join(f", {name} = {value}" for name, value in own.items() if name != "model" and other.get(name) != value)


def _estimate(estimate: Estimate, sign: str = "") -> str:
    return f"{estimate.value:{sign}.0%} (95% interval {estimate.low:{sign}.0%} to {estimate.high:{sign}.0%})"


def _means(means: Means) -> str:
    return f"cost {money(means.cost_usd)}, {means.total_tokens:,.0f} tokens, {means.steps:.1f} steps"


def _cost(entry: Entry) -> str:
    return money(None if entry.unpriced else entry.cost_usd)


def _run(entry: Entry) -> str:
    return short_id({"id": entry.run_id}) if entry.run_id else "-"


def _why(entry: Entry) -> str:
    return headline(entry.reason, 100)
