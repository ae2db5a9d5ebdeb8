"""What a reviewer is told, besides its instructions."""

from collections.abc import Sequence

from overnight.agent.window import Window
from overnight.context.briefing import context_part, progress_part
from overnight.context.parts import BYTES_PER_TOKEN, Part, Prompt, fit
from overnight.context.rules import load_rules
from overnight.review import rules
from overnight.review.scope import Block
from overnight.runs.learning.briefing import learned_rules
from overnight.runs.reviewing.desk import Desk
from overnight.states import FindingState
from overnight.text import clip, count, storable
from overnight.verify.verifier import checks_for
from overnight.workspace.environment import Environment

_MOST_PART_CHARACTERS = 80_000
_MOST_FILES_NAMED = 200
_EARLIER = "People already have these. Do not report one again, unless its line has changed and the bug remains."
_INCREMENTAL = "Earlier reviews have read the rest of the change. The diff below is only what is new."


def part_characters(window: Window) -> int:
    """Code takes more tokens than prose, and the rules need room too."""
    return min(window.opening_budget * BYTES_PER_TOKEN // 2, _MOST_PART_CHARACTERS)


async def guidance(desk: Desk, window: Window, blocks: Sequence[Block]) -> list[Part]:
    """What both strategies get."""
    room, inputs = part_characters(window) // 2, await desk.job.inputs()
    return [
        Part("review_rules", rules.render(desk.review.rules, {block.path for block in blocks}, room)),
        await learned_rules(desk.job),
        *(context_part(given, room) for given in inputs),
        *(Part("task", given.text) for given in inputs),
    ]


async def compose(desk: Desk, window: Window, part: int, summary: str = "") -> Prompt:
    job, blocks = desk.job, await desk.blocks(part)
    checks = [check.command for check in checks_for(job.environment.recipe, ())]
    own = [f"{each.id} {each.path}:{each.line} {each.title}" for each in desk.reports]
    parts = [
        Part("repository_rules", await job.mirror.examine(job.agent.base_commit, load_rules), priority=20),
        Part("set_up", _setup(job.environment), priority=40),
        Part("repository_checks", "\n".join(f"$ {clip(each, 400)}" for each in checks), priority=30),
        *await guidance(desk, window, blocks),
        Part("change", _overview(desk, part)),
        Part("changed_files", _files(desk, blocks), priority=50),
        Part("earlier_findings", await _earlier(desk), priority=60, note=_EARLIER),
        Part("your_reports", "\n".join(own), priority=70),
        Part("diff", "\n\n".join(block.text for block in blocks), note="The margin has the head's line numbers."),
        progress_part(summary),
    ]
    return fit(parts, window.opening_budget)


def _setup(environment: Environment) -> str:
    if problem := environment.setup.problem:
        return f"Set-up failed:\n{problem}"
    done = "\n".join(f"$ {clip(command, 400)}" for command in environment.recipe.setup) or "(nothing)"
    variables = f"\nIt sets {', '.join(environment.recipe.env)}." * bool(environment.recipe.env)
    return f"A reproduction has only what this installed:\n{done}{variables}"


def _overview(desk: Desk, part: int) -> str:
    review, change = desk.review, desk.change
    lines = [f"BASE is {change.base}, and the head is {change.head}."]
    if review.parts > 1:
        lines.append(f"The diff is too long to show at once. Review only this, part {part + 1} of {review.parts}.")
    return "\n".join(lines + [_INCREMENTAL] * bool(review.seen))


def _files(desk: Desk, blocks: Sequence[Block]) -> str:
    shown = {block.path for block in blocks}
    others = [storable(file.path) for file in desk.change.files if storable(file.path) not in shown]
    more = f", and {count(len(others) - _MOST_FILES_NAMED, 'other')}" if len(others) > _MOST_FILES_NAMED else ""
    return f"Changed, and not shown below: {', '.join(others[:_MOST_FILES_NAMED])}{more}" if others else ""


async def _earlier(desk: Desk) -> str:
    standings, lines = desk.earlier, []
    for each in await desk.findings():
        if (now := standings.get(each.id)) and now.verdict != "fixed":
            if each.state == FindingState.DISMISSED:
                state = "dismissed by a person"
            elif now.verdict == "stands":
                state = "still reproduces"
            elif now.is_intact or each.reproduced:
                state = "name it in `resolved` if it is fixed"
            else:
                state = "its line has changed, so it counts as fixed unless you report it"
            lines.append(f"{each.id} {now.path}:{now.line} {each.title} ({state})")
    return "\n".join(lines)
