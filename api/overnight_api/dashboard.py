"""Serving the dashboard's built files. Its router runs in the browser, so every page is the same file."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Scope

from overnight_api import errors

FOLDER = Path(__file__).with_name("static")
_NOT_PAGES = ("v1", "auth", "webhooks", "artifacts", "github", "assets")


class _Pages(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        first = path.partition("/")[0]
        if scope["method"] not in ("GET", "HEAD") or "\0" in path or (first in _NOT_PAGES and first != "assets"):
            raise HTTPException(404)
        try:
            response = await super().get_response(path, scope)
        except HTTPException:
            if first in _NOT_PAGES:
                raise
            if not (FOLDER / "index.html").exists():
                return errors.respond(
                    404, "not_built", "The dashboard is not built. Run `npm ci && npm run build` in web/."
                )
            response = await super().get_response("index.html", scope)
        # An asset's name holds a hash of its content.
        response.headers["Cache-Control"] = "max-age=31536000, immutable" if first == "assets" else "no-cache"
        return response

    async def check_config(self) -> None:
        """The API works without the folder."""


def pages() -> ASGIApp:
    return GZipMiddleware(_Pages(directory=FOLDER, check_dir=False), compresslevel=4)
