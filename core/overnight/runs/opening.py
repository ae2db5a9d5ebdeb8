"""Gathering the first message of a conversation from the records."""

from collections.abc import Sequence
from dataclasses import replace

from overnight.agent.window import Window
from overnight.context.briefing import Briefing, pictures_of
from overnight.context.parts import Prompt, fit
from overnight.context.rules import load_rules
from overnight.context.template import load_template
from overnight.runs import objections
from overnight.runs.job import Job
from overnight.runs.learning.briefing import learned_rules
from overnight.states import InputState, Trade
from overnight.store.tables import Input
from overnight.verify.receipt import Receipt
from overnight.verify.render import as_lines, repair_request
from overnight.verify.verifier import checks_for
from overnight.workspace.packing import MAX_CHANGES_LISTED
from overnight.workspace.recorder import latest_snapshot

_OLD_NEWS = ("overnight", InputState.DONE)


async def compose(
    job: Job, window: Window, inputs: Sequence[Input], summary: str = "", summaries: int = 0, hints: str = ""
) -> Prompt:
    environment, run = job.environment, job.run
    receipt = Receipt.model_validate(run.verification) if run.verification else None
    paths = await job.mirror.paths(run.start_commit)
    if job.agent.project_id and inputs:
        # A planner hears of thousands of tasks, and `graph` has what became of them.
        later = [given for given in inputs[1:] if (given.author, given.state) != _OLD_NEWS]
        # Its task stands until it has landed, and a goal until the project ends.
        inputs = [Input.model_validate(inputs[0], update={"state": InputState.OPEN}), *later]
    checks = checks_for(environment.recipe, run.checks)
    briefing = Briefing(
        inputs=inputs,
        paths=paths,
        rules=await job.mirror.examine(job.trusted_commit, load_rules),
        recipe=environment.recipe,
        checks=[check.command for check in checks if check.source != "goal"],
        goals=[check.command for check in checks if check.source == "goal"],
        setup_problem=environment.setup.problem,
        secrets=list(job.secrets.everywhere),
        planning=run.planning,
        plan=run.plan,
        notes=job.agent.notes,
        changed_files=await _changed_files(job),
        check_results=(repair_request(receipt) or "\n".join(as_lines(receipt))) if receipt else "",
        summary=summary,
        summaries=summaries,
        hints=hints,
        protected=_worth_naming(job, paths),
        template=await job.mirror.examine(environment.base, load_template) if job.agent.auto_create_pr else "",
        context_characters=window.context_characters,
    )
    # Rules may have been learned from the real fix, and whoever is given them joins their trial.
    if job.agent.trade != Trade.EXAMINEE:
        briefing = replace(briefing, learned=await learned_rules(job))
    pictures = pictures_of([given for given in inputs if given.state != InputState.DONE])
    return replace(fit(briefing.parts(), window.opening_budget), pictures=pictures)


def _worth_naming(job: Job, paths: Sequence[str]) -> Sequence[str]:
    """Every request pays for it, so defaults for a forge that the repository does not use are left out."""
    patterns = objections.protected(job)
    if patterns != objections.WORKFLOWS:
        return patterns
    return [each for each in patterns if any(f"/{path}".startswith(each) for path in paths)]


async def _changed_files(job: Job) -> str:
    snapshot = await latest_snapshot(job.ledger)
    earlier = [] if job.agent.project_id else await job.mirror.changes(job.agent.base_commit, job.run.start_commit)
    committed = [f"{change.kind[0].upper()}\t{change.path} (committed)" for change in earlier[:MAX_CHANGES_LISTED]]
    return "\n".join([*committed, snapshot.changes if snapshot else ""]).strip()
