"""An agent's role, its MCP servers, and the tools that they add."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from overnight.agent.coder.role import UNATTENDED
from overnight.agent.mcp.toolbox import Offered, Toolbox, tools_for_listing
from overnight.agent.role import AgentRole
from overnight.closing import closing
from overnight.runs.job import Job
from overnight.runs.trades import TRAITS
from overnight.sandbox.types import Sandbox
from overnight.store.ledger import Transaction
from overnight.store.tables import Toolset


async def discover(job: Job, sandbox: Sandbox) -> None:
    if not job.toolset:
        return
    async with closing(Toolbox(job.servers, sandbox, await job.platform.allowed_hosts())) as toolbox:
        offered, problems = await toolbox.discover()

    def record(tx: Transaction) -> Toolset:
        toolset = tx.session.get_one(Toolset, tx.agent.id)
        toolset.offered = tx.redactor.within([each.model_dump(mode="json") for each in offered])
        for problem in problems:
            tx.emit("notice", code="mcp_unavailable", message=problem)
            tx.tell_model(tx.redactor.text(problem))
        return toolset

    job.toolset = await job.ledger.write(record)


def listed_role(job: Job) -> AgentRole:
    """For opening a conversation."""
    role = _role(job)
    return replace(role, tools=(*role.tools, *tools_for_listing(_offered(job))))


@asynccontextmanager
async def working_role(job: Job, sandbox: Sandbox) -> AsyncIterator[AgentRole]:
    if not (offered := _offered(job)):
        yield listed_role(job)
        return
    async with closing(Toolbox(job.servers, sandbox, await job.platform.allowed_hosts())) as toolbox:
        role = _role(job)
        yield replace(role, tools=(*role.tools, *toolbox.tools(offered)))


def _role(job: Job) -> AgentRole:
    return UNATTENDED if job.agent.is_swept else TRAITS[job.agent.trade].role


def _offered(job: Job) -> Sequence[Offered]:
    return list(map(Offered.model_validate, job.toolset.offered if job.toolset else ()))
