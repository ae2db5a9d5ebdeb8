"""Routes about the installation itself: what it is connected to, its models, and the demo."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from fastapi import Request
from pydantic import Field, StrictBool
from sqlmodel import Session, select

from overnight import __version__
from overnight.errors import InputError
from overnight.forge.hosts import ForgeKind
from overnight.models.catalog import check_model
from overnight.models.jobs import CONVERSATIONS, Purpose, fallbacks_for, model_for, models_for, setting_of
from overnight.runs import model_connection
from overnight.runs.platform import Platform
from overnight.runs.submission import Task, submit
from overnight.schema import Schema
from overnight.setting_types import Price
from overnight.settings import variable
from overnight.states import Role
from overnight.store import queries, spending, tables
from overnight_api import auditing, auth
from overnight_api.auth import TheCaller, ThePlatform, ThePrincipal
from overnight_api.routing import admin_router, new_router
from overnight_api.schemas import Body, Created, Items, Word

Demo = Callable[[], Task]
"""Makes a sample repository on this machine, and gives the task for it."""

_DEMO_MODEL = "recorded:demo"

router = new_router("installation")
for_admins = admin_router("installation")


class Forge(Schema):
    kind: ForgeKind
    url: str
    via: Literal["app", "token"]


class Installation(Schema):
    version: str
    model: str | None
    model_problem: str | None = Field(description="Why no run could start with the default model.")
    forges: list[Forge]
    github_app_slug: str | None
    has_agents: bool
    has_tasks: bool = Field(description="Whether an agent other than the demo exists.")
    demo_available: bool
    accepts_paths: bool = Field(description="Whether a repository may be a folder on the server.")
    paused: bool


class ModelInfo(Schema):
    id: str
    display_name: str
    description: str


class JobModel(Schema):
    purpose: Purpose
    model: str | None
    fallbacks: list[str]
    setting: str = Field(description="The variable that changes them.")


class ConnectionRequest(Body):
    model: Word
    api_key: Word | None = Field(default=None, repr=False)
    base_url: Word | None = None
    input_price: Price | None = Field(default=None, description="US dollars for a million tokens.")
    output_price: Price | None = None
    context_window: int | None = Field(default=None, ge=1024, le=10**9)
    sees_images: StrictBool | None = Field(default=None, description="By default, all but compatible servers do.")


class Connection(Schema):
    model: str | None
    source: Literal["dashboard", "server"]
    has_api_key: bool
    base_url: str | None
    input_price: float | None
    output_price: float | None
    context_window: int | None
    sees_images: bool | None


@router.get("/installation")
async def get_installation(request: Request, platform: ThePlatform, principal: ThePrincipal) -> Installation:
    def read(session: Session) -> tuple[bool, bool, bool]:
        agent = select(tables.Agent.id).limit(1)
        task = agent.where(tables.Agent.model != _DEMO_MODEL)
        return bool(session.exec(agent).first()), bool(session.exec(task).first()), spending.is_paused(session)

    has_agents, has_tasks, paused = await platform.database.read(read)
    apps = [(site, await platform.forges.app(site)) for site in await platform.forges.connected()]
    try:
        model, problem = check_model(model_for(platform.settings, Purpose.CODE), platform.settings), None
    except InputError as error:
        model, problem = None, error.message
    return Installation(
        version=__version__,
        model=model,
        model_problem=problem,
        forges=[Forge(kind=site.kind, url=site.address, via="app" if app else "token") for site, app in apps],
        github_app_slug=next((app.slug for _, app in apps if app), None),
        has_agents=has_agents,
        has_tasks=has_tasks,
        demo_available=request.app.state.demo is not None and principal.role == Role.ADMIN,
        accepts_paths=platform.embedded,
        paused=paused,
    )


@router.get("/models")
async def list_models(platform: ThePlatform, caller: TheCaller) -> Items[ModelInfo]:
    """The default first. Any other model of a provider that has a key may be named too."""
    settings = platform.settings.overridden(caller.overrides)
    used = await platform.database.read(queries.recent_models)
    named = [(model_for(settings, Purpose.CODE), "The default.")]
    named += [(model_for(settings, purpose), f"The {purpose} model.") for purpose in CONVERSATIONS]
    named += [(name, "The fallback.") for name in fallbacks_for(settings, Purpose.CODE)]
    named += [(_DEMO_MODEL, "Recorded replies for the demo.")] if platform.embedded else []
    named += [(name, "Used lately.") for name in used]
    items: dict[str, ModelInfo] = {}
    for name, description in named:
        with suppress(InputError):
            id = check_model(name, settings)
            items.setdefault(id, ModelInfo(id=id, display_name=id.partition(":")[2], description=description))
    return Items(items=list(items.values()))


@router.get("/models/jobs")
async def list_job_models(platform: ThePlatform, caller: TheCaller) -> Items[JobModel]:
    """Which model does each job."""
    settings = platform.settings.overridden(caller.overrides)
    items = [
        JobModel(
            purpose=purpose,
            model=model_for(settings, purpose),
            fallbacks=list(models_for(settings, purpose)[1:]),
            setting=variable(setting_of(purpose)),
        )
        for purpose in Purpose
    ]
    return Items(items=items)


@for_admins.get("/model-connection")
async def get_model_connection(platform: ThePlatform) -> Connection:
    return _connection(platform)


@for_admins.put("/model-connection")
async def connect_model(body: ConnectionRequest, request: Request, platform: ThePlatform) -> Connection:
    """Try a model, and make it the default. Its key is stored encrypted."""
    more = body.model_dump(include={"input_price", "output_price", "context_window"}, by_alias=False)
    more["model_sees_images"] = body.sees_images
    await model_connection.connect(platform, body.model, body.api_key or None, body.base_url or None, more)
    auditing.note(request, body.model)
    return _connection(platform)


@for_admins.delete("/model-connection")
async def disconnect_model(platform: ThePlatform) -> Connection:
    """Go back to the server's own settings."""
    await model_connection.disconnect(platform)
    return _connection(platform)


@for_admins.post("/demo", status_code=201)
async def start_demo(request: Request, platform: ThePlatform, caller: TheCaller) -> Created:
    """Fix a bug in a sample, with recorded model replies."""
    if not (demo := request.app.state.demo):
        raise InputError("feature_unavailable", "The demo's repository is a folder, so it needs `overnight up`.")
    agent, run = await submit(platform, await asyncio.to_thread(demo), caller)
    return Created.of(agent, run, auth.base_url(request))


def _connection(platform: Platform) -> Connection:
    settings = platform.settings
    provider = model_connection.provider_of(settings.model or "")
    return Connection(
        model=settings.model,
        source="dashboard" if platform.stored else "server",
        has_api_key=getattr(settings, f"{provider}_api_key") is not None,
        base_url=getattr(settings, f"{provider}_base_url"),
        input_price=settings.input_price,
        output_price=settings.output_price,
        context_window=settings.context_window,
        sees_images=settings.model_sees_images,
    )
