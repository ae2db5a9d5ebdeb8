"""One shape for every error: `{"error": {"code", "message"}}`."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from overnight.errors import (
    NO_ROOM,
    ConflictError,
    ForbiddenError,
    GoneError,
    InputError,
    NotFoundError,
    OvernightError,
    UnavailableError,
    UnreachableError,
    disk_full,
)
from overnight.runs.views import Problem
from overnight.schema import Schema
from overnight.text import clip, storable


class ErrorBody(Schema):
    error: Problem


class UnauthorizedError(OvernightError):
    pass


class TooManyError(OvernightError):
    pass


RESPONSES: dict[int | str, dict[str, Any]] = {"4XX": {"model": ErrorBody}, "5XX": {"model": ErrorBody}}

_STATUSES = (
    (UnauthorizedError, 401),
    (ForbiddenError, 403),
    (TooManyError, 429),
    (NotFoundError, 404),
    (ConflictError, 409),
    (GoneError, 410),
    (InputError, 400),
    (UnreachableError, 400),
    (UnavailableError, 503),
)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "60"}}
_MAX_MESSAGE_CHARACTERS = 4000


def respond(status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    problem = Problem(code=code, message=storable(clip(message, _MAX_MESSAGE_CHARACTERS)))
    return JSONResponse(ErrorBody(error=problem).model_dump(), status, headers)


def install(app: FastAPI) -> None:
    @app.exception_handler(OvernightError)
    async def ours(_: Request, error: OvernightError) -> JSONResponse:
        status = next((status for kind, status in _STATUSES if isinstance(error, kind)), 502)
        return respond(status, error.code, error.message, _HEADERS.get(status))

    @app.exception_handler(OSError)
    async def without_room(request: Request, error: OSError) -> JSONResponse:
        if error.errno not in NO_ROOM:
            raise error
        return await ours(request, disk_full())

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return respond(400, *_explain(error.errors()[0]))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> JSONResponse:
        code = "validation_error" if error.status_code == 400 else HTTPStatus(error.status_code).name.lower()
        message = f"{request.method} {request.url.path}: {error.detail}. /openapi.json describes every route."
        return respond(error.status_code, code, message, error.headers)

    @app.exception_handler(Exception)
    async def unexpected(_: Request, __: Exception) -> JSONResponse:
        return respond(500, "internal_error", "Overnight failed unexpectedly. The server's log has the details.")


def _explain(problem: Mapping[str, Any]) -> tuple[str, str]:
    field = ".".join(map(str, problem["loc"][1:]))
    match problem["type"]:
        case "json_invalid":
            return "validation_error", f"The body is not valid JSON, at character {field}."
        case "missing" if not field:
            return "missing_body", "The request has no body. Send a JSON object."
        case _ if not field:
            return "validation_error", "The body must be a JSON object, sent with `Content-Type: application/json`."
        case "feature_unavailable":
            return "feature_unavailable", f"`{field}` is not supported by this version of Overnight. Leave it out."
        case "extra_forbidden":
            return "validation_error", f"`{field}` is not a field of this request. /openapi.json lists them."
        case _:
            return "validation_error", f"`{field}`: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."
