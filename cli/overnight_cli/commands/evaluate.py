"""Commands that score a model before a team relies on it."""

from pathlib import Path
from typing import Annotated

import typer

from overnight.errors import InputError
from overnight_cli.commands.options import AsJson, Model, limits
from overnight_cli.commands.review import CostOption, ModelOption, StrategyOption

_MOST_USD = 1_000_000

evaluate = typer.Typer(help="Score a model on work whose answers are known.", no_args_is_help=True)


@evaluate.command()
def tasks(
    file: Annotated[
        Path | None, typer.Argument(metavar="[TASKS]", help="JSON Lines: repo, base, fix, statement.")
    ] = None,
    history: Annotated[
        int | None, typer.Option(min=1, max=500, metavar="N", help="Mine up to N tasks from --repo's history.")
    ] = None,
    repo: Annotated[Path, typer.Option(metavar="PATH")] = Path(),
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the mined tasks here.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Only try the tasks. No model is called.")] = False,
    model: Model = None,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="Runs of each task.")] = 1,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N tasks.")] = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Runs at once.")] = 4,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that all runs may cost.")] = None,
    max_cost: Annotated[float | None, typer.Option(metavar="USD", help="Of one run.")] = None,
    max_steps: Annotated[int | None, typer.Option(min=1, help="Of one run.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="Of one run.")] = None,
    online: Annotated[bool, typer.Option("--online", help="Let the agent reach the hosts that set-up used.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The results. If it exists, go on with it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Pass rate and cost of a model, on tasks with hidden tests. Nothing is published."""
    import asyncio

    from overnight.evaluation import mining, results, scores
    from overnight.evaluation import tasks as files
    from overnight.evaluation.conducting import Conductor
    from overnight.settings import load
    from overnight_cli import evaluation_report
    from overnight_cli.client import connected
    from overnight_cli.exams import Exams
    from overnight_cli.terminal import note

    _require_sense(file, history, save, out, {"--budget": budget, "--max-cost": max_cost})
    settings, wanted = load(), min(history or files.MAX_TASKS, limit or files.MAX_TASKS)
    if file:
        listed = files.load(file, settings.github_url)[:wanted]
    else:
        listed = asyncio.run(mining.candidates(repo.expanduser().absolute(), wanted))
    caps = {"max_cost": max_cost, "max_steps": max_steps, "max_tokens": max_tokens}
    conditions = results.conditions(settings, caps | {"model": model, "online": online or None})
    with connected(for_work=True, settings=settings) as client:
        client.be_patient()
        with results.journal(out or results.new_path(settings.home), conditions) as journal:
            note(f"Results go to {journal.path}. After a stop, go on by giving it as --out.", "dim")
            exams = Exams(client, model, limits(max_steps, None, max_tokens, None), online)
            cap = max_cost or (budget and settings.max_cost)
            conductor = Conductor(exams, journal, jobs, cap, budget, evaluation_report.show_progress)
            conductor.recover()
            if history:
                note(f"Trying up to {len(listed)} commits, to keep {wanted}.", "dim")
                listed = conductor.sift(listed, wanted)
                if save and listed and not conductor.stopped:
                    files.save(listed, save)
            elif check:
                conductor.check(listed)
            if not (check := check or not listed or bool(history and conductor.stopped)):
                conductor.score(listed, repeats)
    score = scores.score(journal, checks=check)
    evaluation_report.show_score(score, conductor.stopped, as_json=as_json)
    if conductor.stopped or score.outcomes.keys() & {"unfinished", "running"}:
        note(f"{conductor.stopped or 'Some runs did not finish.'} To go on, give --out {journal.path}", "yellow")
        raise SystemExit(3)
    raise SystemExit(1 if not listed or (file and "broken" in score.outcomes) else 0)


def _require_sense(
    file: Path | None, history: int | None, save: Path | None, out: Path | None, sums: dict[str, float | None]
) -> None:
    if (file is None) == (history is None):
        raise InputError("usage_error", "Give a file of tasks, or --history N. See `overnight eval tasks --help`.")
    if save and file:
        raise InputError("usage_error", "--save writes mined tasks, so it needs --history. Results go to --out.")
    if save and (save == out or not save.parent.is_dir() or (save.exists() and not (out and out.exists()))):
        raise InputError("usage_error", f"--save needs a new file of its own in a folder that exists, not {save}.")
    for name, usd in sums.items():
        if usd is not None and not 0 < usd <= _MOST_USD:
            raise InputError("usage_error", f"{name} must be above 0 and at most {_MOST_USD:,}.")


@evaluate.command()
def show(file: Annotated[Path, typer.Argument(metavar="RESULTS")], as_json: AsJson = False) -> None:
    """The scores in a file that `eval tasks` wrote, or is writing."""
    from overnight.evaluation import results, scores
    from overnight_cli import evaluation_report

    read = results.read(file)
    checks = all(each.repeat == results.CHECK for each in read.entries)
    evaluation_report.show_score(scores.score(read, checks=checks), None, as_json=as_json)


@evaluate.command()
def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="Results of `eval tasks`.")],
    second: Annotated[Path, typer.Argument(metavar="B")],
    as_json: AsJson = False,
) -> None:
    """Two evaluations, task by task."""
    from overnight.evaluation import results, scores
    from overnight_cli import evaluation_report

    evaluation_report.show_comparison(scores.compare(results.read(first), results.read(second)), as_json=as_json)


@evaluate.command()
def review(
    file: Annotated[Path | None, typer.Argument(metavar="[CASES]", help="JSON Lines: repo, base, head, bugs.")] = None,
    history: Annotated[
        int | None, typer.Option(min=1, max=500, metavar="N", help="Take up to N commits from --repo's history.")
    ] = None,
    repo: Annotated[Path, typer.Option(metavar="PATH")] = Path(),
    strategy: StrategyOption = None,
    model: ModelOption = None,
    max_cost: CostOption = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Reviews at once.")] = 4,
    as_json: AsJson = False,
) -> None:
    """Precision, recall and cost of a reviewer. Nothing is posted."""
    import asyncio

    from overnight.review import cases
    from overnight.review.history import mine
    from overnight_cli import review_trials
    from overnight_cli.client import connected

    if (file is None) == (history is None):
        raise InputError("usage_error", "Give a file of cases, or --history N. See `overnight eval review --help`.")
    wanted = cases.load(file) if file else asyncio.run(mine(repo.expanduser().absolute(), history or 0))
    with connected(for_work=True) as client:
        reviews = review_trials.review_all(client, wanted, jobs, strategy, model, max_cost)
    review_trials.show(list(zip(wanted, reviews, strict=False)), len(wanted), as_json=as_json)
    raise SystemExit(0 if len(reviews) == len(wanted) and not any("problem" in each for each in reviews) else 3)
