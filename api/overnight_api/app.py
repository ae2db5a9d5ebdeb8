"""The application."""

from collections.abc import Callable

from fastapi import FastAPI
from fastapi.responses import JSONResponse

from overnight.runs.platform import Platform
from overnight.threads.intake import Intake
from overnight_api import (
    agents,
    artifacts,
    checkpoints,
    dashboard,
    errors,
    exams,
    forges,
    frame,
    hosts,
    insights,
    installation,
    learning,
    messages,
    notices,
    projects,
    reviews,
    runs,
    search,
    secrets,
    stream,
    sweeps,
    triage,
    webhooks,
)
from overnight_api.team import account, audit, budgets, members, sign_in

_WORK = (
    agents,
    runs,
    messages,
    checkpoints,
    stream,
    artifacts,
    search,
    insights,
    reviews,
    triage,
    sweeps,
    projects,
    learning,
    exams,
)
_SETTINGS = (secrets, hosts, installation, forges, webhooks, notices, account, members, budgets, audit)


def create_app(platform: Platform, is_ready: Callable[[], bool], demo: installation.Demo | None = None) -> FastAPI:
    app = frame.without_routes(platform)
    app.state.intake, app.state.demo = Intake(platform), demo
    # Routes are tried in order, and deliveries come in bursts.
    for routes in (webhooks, artifacts, forges, sign_in):
        app.include_router(routes.public, responses=errors.RESPONSES)
    for_admins = (installation.for_admins, sweeps.for_admins, learning.for_admins)
    for router in (*(routes.router for routes in _WORK + _SETTINGS), *for_admins):
        app.include_router(router, prefix="/v1", responses=errors.RESPONSES)
    app.router.default = dashboard.pages()

    @app.get("/healthz", responses={503: {"model": errors.ErrorBody}})
    async def health() -> JSONResponse:
        """200 once the server can take work."""
        if is_ready():
            return JSONResponse({"status": "ok"})
        return errors.respond(503, "starting", "The server is starting or stopping. Try again in a moment.")

    # FastAPI builds a route when it first tries it, which would add a third of a second to someone's request.
    for route in app.routes:
        route.matches({"type": "http", "method": "GET", "path": "/", "headers": []})
    return app
