"""Routes for the hosts that sandboxes may reach."""

from fastapi import Request
from pydantic import Field

from overnight.errors import ConflictError
from overnight.sandbox.addresses import parse_host
from overnight.store import hosts
from overnight_api import auditing
from overnight_api.auth import TheCaller, ThePlatform
from overnight_api.routing import admin_router
from overnight_api.schemas import Body, Items

router = admin_router("hosts")


class Host(Body):
    host: str = Field(max_length=300, description="A name or address, or `*.example.com`, with an optional `:port`.")


@router.get("/hosts")
async def list_hosts(platform: ThePlatform) -> Items[Host]:
    """The hosts that every sandbox may reach."""
    return Items(items=[Host(host=host) for host in sorted(await platform.allowed_hosts())])


@router.post("/hosts")
async def allow_host(body: Host, request: Request, platform: ThePlatform, caller: TheCaller) -> Host:
    """Let every sandbox reach a host from now on, even at a private address."""
    host = parse_host(body.host)
    await platform.database.write(lambda session: hosts.allow(session, host, caller.name))
    auditing.note(request, host)
    return Host(host=host)


@router.delete("/hosts/{host}")
async def disallow_host(host: str, platform: ThePlatform) -> Host:
    parsed = parse_host(host)
    await platform.database.write(lambda session: hosts.disallow(session, parsed))
    if parsed in platform.settings.allowed_hosts:
        fix = "Take it out there, and restart the server"
        raise ConflictError("host_in_settings", f"OVERNIGHT_ALLOWED_HOSTS still allows {parsed}. {fix}.")
    return Host(host=parsed)
