"""Routes about the installation itself."""

from datetime import datetime

from pydantic import Field

from overnight.sandbox.addresses import parse_host
from overnight.schema import Schema
from overnight.store import hosts
from overnight_api.auth import TheCaller, TheKey, ThePlatform
from overnight_api.routing import new_router
from overnight_api.schemas import Body, Items

router = new_router("installation")


class Me(Schema):
    api_key_name: str
    created_at: datetime


class Host(Body):
    host: str = Field(max_length=300, description="A name or address, or `*.example.com`, with an optional `:port`.")


@router.get("/me")
async def get_me(key: TheKey) -> Me:
    return Me(api_key_name=key.name, created_at=key.created_at)


@router.get("/hosts")
async def list_hosts(platform: ThePlatform) -> Items[Host]:
    """The hosts that every sandbox may reach."""
    return Items(items=[Host(host=host) for host in sorted(await platform.allowed_hosts())])


@router.post("/hosts")
async def allow_host(body: Host, platform: ThePlatform, caller: TheCaller) -> Host:
    """Let every sandbox reach a host from now on, even at a private address."""
    host = parse_host(body.host)
    await platform.database.write(lambda session: hosts.allow(session, host, caller.name))
    return Host(host=host)


@router.delete("/hosts/{host}")
async def disallow_host(host: str, platform: ThePlatform) -> Host:
    parsed = parse_host(host)
    await platform.database.write(lambda session: hosts.disallow(session, parsed))
    return Host(host=parsed)
