"""Push the commit that was judged, and open its pull request."""

from overnight.closing import closing
from overnight.contracts import Stage
from overnight.errors import OvernightError
from overnight.forge.hosts import missing_token, open_forge
from overnight.runs import artifacts
from overnight.runs.job import Job
from overnight.runs.proposal import proposal
from overnight.store import queries
from overnight.store.ledger import Transaction
from overnight.workspace.location import locate
from overnight.workspace.origin import Origin


async def publish(job: Job) -> None:
    pull = None
    if job.run.head_commit and (leaks := await job.leaks(job.run.head_commit)):
        fix = "Send a follow-up that takes them out; `overnight patch` has the work"
        raise OvernightError(
            "secret_in_change", f"Nothing was pushed, since the change holds secrets: {', '.join(leaks[:20])}. {fix}."
        )
    runs = await job.platform.database.read(lambda session: queries.all_runs(session, job.agent.id))
    if forge := open_forge(job.agent.repo_url, job.settings):
        async with closing(forge):
            await _push(job, await forge.git_authorization())
            if job.agent.auto_create_pr:
                pull = await forge.propose(
                    proposal(job.agent, runs, await artifacts.evidence(job), job.ledger.redactor)
                )
    elif job.agent.auto_create_pr:
        variable = missing_token(job.agent.repo_url, job.settings) or "the forge's address and token"
        raise OvernightError("integration_not_connected", f"A pull request needs a token. Set {variable}.")
    else:
        await _push(job, None)

    def record(tx: Transaction) -> None:
        if pull:
            tx.agent.pr_url = pull.url
        if pull and pull.state != "open":
            message = f"The pull request is {pull.state}, and stays so. The work is on the branch {tx.agent.branch}."
            tx.emit("notice", code="pull_request_closed", message=message)
        tx.advance(Stage.CLOSE)

    await job.ledger.write(record)


async def _push(job: Job, authorization: str | None) -> None:
    commit = job.run.head_commit
    assert commit, "only a run with a change reaches this stage"
    # Pushing again would bring back a branch that was deleted after its merge.
    if job.agent.pushed_commit == commit and job.agent.pr_url:
        return
    await Origin(locate(job.agent.repo_url), job.mirror, authorization).push(commit, job.agent.branch)

    def record(tx: Transaction) -> None:
        tx.agent.pushed_commit, tx.agent.unpublished_commit = commit, None

    await job.ledger.write(record)
