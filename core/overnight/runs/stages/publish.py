"""Push the commit that was judged, open its pull request, and put the receipt on it."""

from collections.abc import Callable

from overnight.closing import closing
from overnight.context.template import load_template
from overnight.contracts import Stage
from overnight.errors import FencedError, OvernightError, TransientError
from overnight.forge.base import Forge
from overnight.runs import artifacts, objections, pull_request
from overnight.runs.job import Job
from overnight.store import queries, threads
from overnight.store.ledger import Transaction
from overnight.verify.receipt import Receipt
from overnight.workspace.location import locate
from overnight.workspace.origin import Authorization, Origin


async def publish(job: Job, vet: Callable[[Job], None] = lambda _: None) -> None:
    """`vet` may refuse a change to which there is no objection."""
    if job.run.head_commit and (objection := await objections.find(job, job.run.head_commit)):
        fix = f"Send a follow-up that {objection.fix}; `overnight patch` has the work"
        raise OvernightError(objection.code, f"Nothing was pushed, since the change {objection.fault}. {fix}.")
    if job.run.head_commit:
        vet(job)
    if forge := await job.platform.forges.open(job.agent.repo_url, job.settings):
        async with closing(forge):
            await _push(job, forge.git_authorization)
            if job.agent.auto_create_pr:
                await _propose(job, forge)
            await _show_receipt(job, forge)
    elif job.agent.auto_create_pr:
        raise await job.platform.forges.not_connected(job.agent.repo_url, job.settings)
    else:
        await _push(job, None)
    await job.ledger.write(lambda tx: tx.advance(Stage.CLOSE))


async def _push(job: Job, authorization: Authorization | None) -> None:
    agent, commit = job.agent, job.run.head_commit
    # Pushing again would bring back a branch that was deleted after its merge.
    if not commit or (agent.pushed_commit == commit and agent.pr_url):
        return
    receipt = Receipt.model_validate(job.run.verification)
    if agent.branch == agent.base_branch and receipt.verdict in ("failed", "flagged"):
        fix = "Send a follow-up that mends it; `overnight patch` has the work"
        message = f"A change that is `{receipt.verdict}` is not pushed straight to {agent.branch}. {fix}."
        raise OvernightError("push_withheld", message)
    if agent.untrusted and not agent.vouched_for:
        go = f"`overnight publish {job.run.id}`, or write `@{job.settings.handle} publish`"
        risk = f"The repository's CI would run the fork's commits, up to {job.run.start_commit[:12]}, with its secrets"
        raise OvernightError("fork_not_read", f"Nothing was pushed. {risk}. Read them, then run {go}.")
    origin = Origin(locate(agent.repo_url), job.mirror, authorization)
    await origin.push(commit, agent.branch, expected=agent.pushed_commit)

    def record(tx: Transaction) -> None:
        tx.agent.pushed_commit, tx.agent.unpublished_commit, tx.agent.conflicts = commit, None, []

    await job.ledger.write(record)


async def _propose(job: Job, forge: Forge) -> None:
    runs = await job.platform.database.read(lambda session: queries.all_runs(session, job.agent.id))
    evidence, template = await artifacts.evidence(job), await job.mirror.examine(job.agent.base_commit, load_template)
    wanted = pull_request.compose(job.agent, runs, evidence, job.ledger.redactor, has_template=bool(template))
    pull = await forge.propose(wanted)
    repository = await forge.repository()

    def record(tx: Transaction) -> None:
        known = threads.repository(tx.session, forge.site, repository.id, repository.full_name)
        thread = threads.thread(tx.session, known, pull.number)
        thread.agent_id, thread.head, thread.base_branch = tx.agent.id, tx.agent.pushed_commit, tx.agent.base_branch
        thread.task_at = thread.task_at or (None if tx.agent.adopted else tx.agent.created_at)
        tx.agent.pr_url, tx.agent.pull, tx.agent.draft = pull.url, thread.id, wanted.draft
        if pull.state != "open":
            message = f"The pull request is {pull.state}, and stays so. The work is on the branch {tx.agent.branch}."
            tx.emit("notice", code="pull_request_closed", message=message)

    await job.ledger.write(record)


async def _show_receipt(job: Job, forge: Forge) -> None:
    receipt = Receipt.model_validate(job.run.verification)
    assert receipt.commit, "only a run with a change reaches this stage"
    report = pull_request.report(receipt, job.agent.pr_url)
    try:
        await forge.report(receipt.commit, report)
    except (TransientError, FencedError):
        raise
    except OvernightError as error:
        # The work is published without it.
        message = f"The receipt is not shown on the commit. {error.message}"
        await job.ledger.emit("notice", code="forge_refused", message=message)
