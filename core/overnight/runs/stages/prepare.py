"""Set the repository up, start the agent's sandbox, and open the conversation."""

from overnight.agent import transcript
from overnight.agent.coder.role import CODER
from overnight.context.briefing import Briefing
from overnight.context.rules import load_rules
from overnight.contracts import Stage
from overnight.models.types import UserMessage
from overnight.runs.job import Job
from overnight.store.ledger import Transaction
from overnight.verify.verifier import checks_for
from overnight.workspace.environment import SetupError

SETUP_LOG = "setup.log"


async def prepare(job: Job) -> None:
    environment = job.environment
    try:
        log = await environment.prepare(job.ledger.progress)
    except SetupError as error:
        await job.save_log(SETUP_LOG, error.log)
        raise
    if log:
        await job.save_log(SETUP_LOG, log)
    sandbox = await environment.start(job.sandbox_name, epoch=job.ledger.epoch)
    await sandbox.close()

    briefing = Briefing(
        task=job.run.prompt,
        paths=await job.mirror.paths(environment.base),
        rules=await job.mirror.examine(environment.base, load_rules),
        recipe=environment.recipe,
        checks=[check.command for check in checks_for(environment.recipe, job.run.checks)],
        setup_problem=environment.setup.problem,
    )
    opening = transcript.Entry(UserMessage(briefing.render()))

    def record(tx: Transaction) -> None:
        tx.run.setup = environment.setup.model_dump(mode="json")
        if problem := environment.setup.problem:
            tx.emit("notice", code="setup_failed", message=f"The detected set-up failed; going on without. {problem}")
        transcript.begin(tx, CODER.system, [tool.spec() for tool in CODER.tools], opening)
        tx.advance(Stage.WORK)

    await job.ledger.write(record)
