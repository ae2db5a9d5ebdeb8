"""Push the commit that was judged, and open its pull request."""

from overnight.closing import closing
from overnight.contracts import Stage
from overnight.errors import OvernightError
from overnight.forge.hosts import missing_token, open_forge
from overnight.runs.job import Job
from overnight.runs.proposal import proposal
from overnight.store.ledger import Transaction
from overnight.workspace.location import locate
from overnight.workspace.origin import Origin


async def publish(job: Job) -> None:
    pr_url = job.agent.pr_url
    if forge := open_forge(job.agent.repo_url, job.settings):
        async with closing(forge):
            await _push(job, await forge.git_authorization())
            if job.agent.auto_create_pr:
                pr_url = (await forge.propose(proposal(job.agent, job.run))).url
    elif job.agent.auto_create_pr:
        variable = missing_token(job.agent.repo_url, job.settings) or "the forge's address and token"
        raise OvernightError("integration_not_connected", f"A pull request needs a token. Set {variable}.")
    else:
        await _push(job, None)

    def record(tx: Transaction) -> None:
        tx.agent.pr_url = pr_url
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
        tx.agent.pushed_commit = commit

    await job.ledger.write(record)
