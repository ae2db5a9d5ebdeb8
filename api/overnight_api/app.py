"""The application."""

from collections.abc import Callable

from fastapi import Depends, FastAPI
from fastapi.responses import JSONResponse

from overnight import __version__
from overnight.runs.platform import Platform
from overnight.threads.intake import Intake
from overnight_api import (
    agents,
    artifacts,
    checkpoints,
    errors,
    forges,
    installation,
    messages,
    notices,
    runs,
    secrets,
    stream,
    webhooks,
)
from overnight_api.auth import caller
from overnight_api.body_limit import BodyLimit
from overnight_api.observing import Observing


def create_app(platform: Platform, is_ready: Callable[[], bool]) -> FastAPI:
    # The interactive pages load scripts from other people's servers.
    app = FastAPI(title="Overnight", version=__version__, docs_url=None, redoc_url=None)
    app.state.platform, app.state.intake = platform, Intake(platform)
    app.add_middleware(BodyLimit)
    app.add_middleware(Observing)
    errors.install(app)
    # Routes are tried in order, and deliveries come in bursts.
    for routes in (webhooks, artifacts, forges):
        app.include_router(routes.public, responses=errors.RESPONSES)
    for routes in (
        agents,
        runs,
        messages,
        checkpoints,
        stream,
        artifacts,
        secrets,
        installation,
        forges,
        webhooks,
        notices,
    ):
        app.include_router(routes.router, prefix="/v1", dependencies=[Depends(caller)], responses=errors.RESPONSES)

    @app.get("/healthz", responses={503: {"model": errors.ErrorBody}})
    async def health() -> JSONResponse:
        """200 once the server can take work."""
        if is_ready():
            return JSONResponse({"status": "ok"})
        return errors.respond(503, "starting", "The server is starting or stopping. Try again in a moment.")

    return app
