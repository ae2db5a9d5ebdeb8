"""The receipt for one of a run's commits."""

from collections.abc import Sequence
from dataclasses import replace

from overnight.runs import workplace
from overnight.runs.job import Job
from overnight.verify import verifier
from overnight.verify.receipt import Receipt
from overnight.verify.verifier import Known
from overnight.workspace.recipe import Check


async def judge(
    job: Job, head: str, against: str | None = None, known: Known | None = None, also: Sequence[Check] = ()
) -> Receipt:
    await workplace.ensure_image(job)
    await job.environment.clear_checks()
    environment = job.environment
    if also:
        others = (check for check in environment.recipe.checks if check.command not in {each.command for each in also})
        environment = replace(environment, recipe=environment.recipe.model_copy(update={"checks": (*others, *also)}))
    receipt = await verifier.verify(
        environment,
        head,
        job.run.checks,
        timeout=job.settings.check_timeout,
        save_log=job.save_log,
        on_progress=job.ledger.progress,
        against=against,
        known=known,
    )
    # Tests' names and messages come from report files, which no command printed.
    return Receipt.model_validate(job.ledger.redactor.within(receipt.model_dump(mode="json")))
