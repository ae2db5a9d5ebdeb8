"""What surrounds all routes, and an application that begins with only those that a run needs."""

import asyncio
import importlib
import warnings
from collections.abc import Callable

from fastapi import FastAPI
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send

from overnight import __version__
from overnight.runs.platform import Platform
from overnight.runs.submission import Task
from overnight_api import agents, errors, runs, stream
from overnight_api.body_limit import BodyLimit
from overnight_api.browsers import SameSiteOnly
from overnight_api.observing import Observing

# FastAPI silences this while it builds a route, and another thread that imports a library can undo that.
warnings.filterwarnings("ignore", message="The 'alias' attribute with value")


def without_routes(platform: Platform) -> FastAPI:
    # The interactive pages load scripts from other people's servers.
    app = FastAPI(title="Overnight", version=__version__, docs_url=None, redoc_url=None)
    app.state.platform = platform
    app.add_middleware(BodyLimit)
    app.add_middleware(SameSiteOnly, platform=platform)
    app.add_middleware(Observing)
    errors.install(app)
    return app


def runs_first(platform: Platform, is_ready: Callable[[], bool], demo: Callable[[], Task]) -> ASGIApp:
    """As `create_app`, for a stack that a person is waiting for. The other routes take half a second to load."""
    first, whole = without_routes(platform), None
    first.router.routes.clear()
    for routes in (agents, runs, stream):
        first.include_router(routes.router, prefix="/v1")

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal whole
        if not whole and all(route.matches(dict(scope))[0] != Match.FULL for route in first.routes):
            module = await asyncio.to_thread(importlib.import_module, "overnight_api.app")
            whole = whole or module.create_app(platform, is_ready, demo)
        await (whole or first)(scope, receive, send)

    return app
