"""Routes about the installation itself."""

from contextlib import suppress
from datetime import datetime

from pydantic import Field

from overnight.errors import InputError
from overnight.models.catalog import check_model
from overnight.sandbox.addresses import parse_host
from overnight.schema import Schema
from overnight.store import hosts, queries
from overnight_api.auth import TheCaller, TheKey, ThePlatform
from overnight_api.routing import new_router
from overnight_api.schemas import Body, Items

router = new_router("installation")


class Me(Schema):
    api_key_name: str
    created_at: datetime


class ModelInfo(Schema):
    id: str
    display_name: str
    description: str


class Host(Body):
    host: str = Field(max_length=300, description="A name or address, or `*.example.com`, with an optional `:port`.")


@router.get("/me")
async def get_me(key: TheKey) -> Me:
    return Me(api_key_name=key.name, created_at=key.created_at)


@router.get("/models")
async def list_models(platform: ThePlatform, caller: TheCaller) -> Items[ModelInfo]:
    """The default first. Any other model of a provider that has a key may be named too."""
    settings = platform.settings.overridden(caller.overrides)
    used = await platform.database.read(queries.recent_models)
    named = [(settings.model, "The default."), (settings.fallback_model, "The fallback.")]
    named += [("recorded:demo", "Recorded replies for the demo."), *((name, "Used lately.") for name in used)]
    items: dict[str, ModelInfo] = {}
    for name, description in named:
        with suppress(InputError):
            id = check_model(name, settings)
            items.setdefault(id, ModelInfo(id=id, display_name=id.partition(":")[2], description=description))
    return Items(items=list(items.values()))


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
