"""The dry run of triage on exported issues."""

import asyncio
import os
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from overnight import documents
from overnight.errors import OvernightError
from overnight.text import count, headline, printable
from overnight_cli.terminal import note, progress_bar, say, say_json

if TYPE_CHECKING:
    from overnight.triage.dry_run import Ranking
    from overnight.triage.exports import Exported

_WORTH_SHOWING = 0.4
_MOST_SHOWN = 3


def perform(path: str, limit: int, day_first: bool | None, judge: int, *, as_json: bool) -> None:
    # NumPy's threads would spin on every core for products that take microseconds.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from overnight.index.encoders.choice import encoders_for
    from overnight.settings import load
    from overnight.triage import dry_run, exports

    export = exports.read(
        documents.read_file(path, exports.MAX_BYTES, "Export fewer issues, or leave comments out."), day_first=day_first
    )
    bar = progress_bar("Comparing", len(export.issues)) if sys.stderr.isatty() else nullcontext(lambda _: None)
    with bar as advance:
        ranking = dry_run.rank(export, encoders_for(load()), limit, progress=advance)
    judged = asyncio.run(_judge(export.oldest_first()[::-1][:judge], ranking)) if judge else {}
    for each in ranking.notes:
        print(printable(each), file=sys.stderr)
    found = [(issue, ranking.similar[issue.id]) for issue in export.issues]
    if as_json:
        issues = [
            {"id": issue.id, "title": issue.title}
            | {"similar": [other.id for other, _ in matches], "likeness": [likeness for _, likeness in matches]}
            | ({"judgements": judged[issue.id]} if issue.id in judged else {})
            for issue, matches in found
        ]
        return say_json({"issues": issues, "embedder": ranking.embedder, "notes": ranking.notes})
    repeats = 0
    for issue, matches in found:
        close = [(old, likeness) for old, likeness in matches if likeness >= _WORTH_SHOWING][:_MOST_SHOWN]
        lines = [f"  {likeness:4.0%}  {old.id}  {headline(old.title, 100)}" for old, likeness in close]
        lines += [
            f"  {name}: {each['value']} ({each['confidence']:.0%}). {each['reason']}"
            for name, each in judged.get(issue.id, {}).items()
            if each["value"] not in (None, [])
        ]
        repeats += bool(close)
        if lines:
            say(f"{issue.id}  {headline(issue.title, 100)}", "bold")
            say("\n".join(lines))
    total = f"Of {count(len(found), 'issue')}, {repeats:,} may repeat an earlier one"
    return note(f"{total}. Nothing was changed. --json has every issue's candidates.")


async def _judge(issues: "list[Exported]", ranking: "Ranking") -> dict[str | int, dict[str, Any]]:
    """What has been paid for is kept if a later request fails."""
    from overnight.agent.triager.dry_run import judge
    from overnight.closing import closing
    from overnight.models.catalog import check_model, open_model, settings_of
    from overnight.models.jobs import Purpose, model_for
    from overnight.settings import load

    judged: dict[str | int, dict[str, Any]] = {}
    costs: list[float | None] = []
    name = check_model(model_for(settings := load(), Purpose.TRIAGE), settings)
    async with closing(await open_model(name, settings_of(name, settings), Purpose.TRIAGE)) as model:
        with progress_bar("Asking the model", len(issues)) as advance:
            for issue in issues:
                try:
                    answer, usage = await judge(model, issue, [old for old, _ in ranking.similar[issue.id]])
                except OvernightError as error:
                    if not costs:
                        raise
                    ranking.notes.append(f"The model stopped at {issue.id}. {error.message}")
                    break
                judged |= {issue.id: answer} if answer else {}
                costs.append(usage.cost_usd)
                advance(len(costs))
    cost = "an unknown cost" if None in costs else f"${sum(filter(None, costs)):.2f}"
    ranking.notes.append(f"{name} judged {len(judged):,} of {count(len(issues), 'issue')}, at {cost}.")
    return judged
