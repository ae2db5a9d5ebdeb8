"""A repository's background services, such as a database for its tests."""

from collections.abc import Sequence

from overnight.sandbox.types import Progress, Sandbox
from overnight.text import clip, from_output, headline
from overnight.workspace.recipe import Service

LOGS = "/tmp/services"

# The outer shell stays, so that a server which detaches itself still belongs to it, and is not counted as the agent's.
_START = f"""
bash -c "$SERVICE_COMMAND" > {LOGS}/$SERVICE.log 2>&1
echo $? > {LOGS}/$SERVICE.status
while :; do sleep 86400; done
"""
_AWAIT = f"""
until bash -c "$SERVICE_READY" > {LOGS}/$SERVICE.ready 2>&1; do
    if grep -qsvx 0 {LOGS}/$SERVICE.status; then exit 1; fi
    sleep 0.2
done
"""
_REPORT = f"""
exec 2> /dev/null
cat {LOGS}/$SERVICE.status || echo
tail -qn 40 {LOGS}/$SERVICE.log {LOGS}/$SERVICE.ready
"""


async def start(sandbox: Sandbox, services: Sequence[Service], on_progress: Progress) -> str | None:
    """Start those that are not running, each once the one before is ready. Returns what went wrong, if anything."""
    for service in services:
        ready = f"test -s {LOGS}/$SERVICE.status" if service.kind == "start" else service.ready
        env = {"SERVICE": service.name, "SERVICE_COMMAND": service.command, "SERVICE_READY": ready or ""}
        await sandbox.run(f"mkdir -p {LOGS}; rm -f {LOGS}/$SERVICE.status", timeout=60, env=env)
        if not await sandbox.start(_START, id=service.name, env=env) or not ready:
            continue
        await on_progress(f"Starting the service {service.name}")
        if (await sandbox.run(_AWAIT, timeout=service.timeout, env=env)).ok and service.kind == "service":
            continue
        report = await sandbox.run(_REPORT, timeout=60, env=env)
        status, _, log = from_output(report.head + report.tail).partition("\n")
        failed = status.isdigit() and status != "0"
        ending = (
            f"exited with {status}"
            if failed
            else f"was not ready within {service.timeout:g} s (`{headline(ready, 200)}`)"
        )
        problem = f"The service {service.name} {ending}.\n{clip(log.strip(), 2000)}".strip()
        if service.kind == "service":
            return problem
        if failed:
            await on_progress(problem)
    return None
