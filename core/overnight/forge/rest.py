"""A small REST client: it keeps a token to one origin and turns refusals into errors that name the fix."""

import asyncio
import email.utils
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from overnight import __version__
from overnight.errors import InputError, OvernightError, TransientError
from overnight.text import headline

TIMEOUT = httpx2.Timeout(60, connect=15)
MAX_REDIRECTS = 5
RATE_LIMIT_WAIT = 60.0
"""What GitHub asks for when a refusal gives no time."""
MAX_WAIT = 3600.0

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Api:
    """How to reach a forge, and the words for saying what is wrong with that."""

    name: str
    url: str
    url_variable: str
    token: str = field(repr=False)
    token_variable: str
    permissions: str
    headers: Mapping[str, str]


class RefusedError(OvernightError):
    """The forge understood a request, and objects to what it asks for."""

    def __init__(self, forge: str, reason: str) -> None:
        super().__init__(
            "pull_request_refused", f"{forge} refused the pull request: {reason}. Mend that, then publish again."
        )
        self.reason = reason


class Client:
    """Speaks about one repository. It never retries: that is the workflow's job."""

    def __init__(self, api: Api, repository: str) -> None:
        self._api = api
        self._repository = repository
        self._http: httpx2.AsyncClient | None = None
        self._opening = asyncio.Lock()

    async def call(
        self,
        model: type[Model],
        method: str,
        path: str,
        *,
        query: Mapping[str, str | int] | None = None,
        body: Mapping[str, object] | None = None,
    ) -> Model:
        """`path` is below the API's address, unless it is a whole URL on the same origin."""
        url = httpx2.URL(self._api.url + path if path.startswith("/") else path, params=query)
        response = await self._send(method, url, body)
        if not response.is_success:
            raise self._refusal(response)
        try:
            return model.model_validate_json(response.content)
        except ValidationError:
            raise self._misconfigured(f"does not answer as {self._api.name}'s API does") from None

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()
            self._http = None

    def forbidden(self, reason: str) -> InputError:
        api = self._api
        return InputError(
            "forge_forbidden",
            f"{api.name} does not let {api.token_variable} do this on {self._repository}: {reason}. "
            f"The token needs {api.permissions}.",
        )

    def unavailable(self, reason: str, retry_after: float | None = None) -> TransientError:
        message = f"{self._api.name} at {self._api.url} is not available: {reason}. Try again later."
        return TransientError("forge_unavailable", message, retry_after=retry_after)

    async def _send(self, method: str, url: httpx2.URL, body: Mapping[str, object] | None) -> httpx2.Response:
        # As ASCII, because Gitea garbles a character whose bytes straddle the end of its read buffer.
        content, headers = (None, {}) if body is None else (json.dumps(body), {"Content-Type": "application/json"})
        # Redirects are followed here because the library would turn a POST into a GET and carry
        # the token from http to https.
        http = await self._open()
        for _ in range(MAX_REDIRECTS + 1):
            if origin(url) != origin(httpx2.URL(self._api.url)):
                raise self._misconfigured(f"redirects to {url.scheme}://{url.netloc.decode()}, where no token is sent")
            try:
                response = await http.request(method, url, content=content, headers=headers)
            except httpx2.RequestError as error:
                raise self.unavailable(self._shown(str(error)) or type(error).__name__) from None
            if not response.next_request:
                return response
            url = response.next_request.url
        raise self._misconfigured("redirects without end")

    async def _open(self) -> httpx2.AsyncClient:
        async with self._opening:
            if not self._http:
                headers = {"Authorization": f"Bearer {self._api.token}", "User-Agent": f"overnight/{__version__}"}
                # Making one reads the machine's certificates from disk.
                self._http = await asyncio.to_thread(
                    httpx2.AsyncClient, headers={**self._api.headers, **headers}, timeout=TIMEOUT
                )
            return self._http

    def _refusal(self, response: httpx2.Response) -> OvernightError:
        api, status = self._api, response.status_code
        reason = self._shown(_reason(response))
        wait = _requested_wait(response.headers)
        if status == 429 or (status == 403 and (wait is not None or "rate limit" in reason.lower())):
            return self.unavailable(reason, RATE_LIMIT_WAIT if wait is None else wait)
        if status >= 500 or status == 408:
            return self.unavailable(reason, wait)
        if status == 401:
            return InputError(
                "forge_unauthorized",
                f"{api.name} does not accept {api.token_variable}: {reason}. "
                f"It is wrong or has expired. Set it to a token with {api.permissions}.",
            )
        if status == 403:
            return self.forbidden(reason)
        if status == 404:
            return InputError(
                "forge_not_found",
                f"{api.name} at {api.url} has no repository {self._repository} that {api.token_variable} can see. "
                f"Check the repository's URL, and that the token has {api.permissions}.",
            )
        return RefusedError(api.name, reason)

    def _misconfigured(self, symptom: str) -> InputError:
        return InputError("invalid_setting", f"{self._api.url} {symptom}. Correct {self._api.url_variable}.")

    def _shown(self, text: str) -> str:
        """Errors are stored and displayed, and a proxy may quote the request that it refuses."""
        return headline(" ".join(text.replace(self._api.token, "…").split()), 400).rstrip(".")


def origin(url: httpx2.URL) -> tuple[str, str, int]:
    return url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80)


class _Detail(BaseModel):
    message: str | None = None
    field: str = ""
    code: str = ""

    def __str__(self) -> str:
        return self.message or f"{self.field} {self.code}".strip()


class _Problem(BaseModel):
    message: str
    errors: list[str | _Detail] | None = None


def _reason(response: httpx2.Response) -> str:
    with suppress(ValidationError):
        problem = _Problem.model_validate_json(response.content)
        if reason := "; ".join(map(str, problem.errors or [])) or problem.message:
            return reason
    return f"HTTP {response.status_code} {response.reason_phrase}"


def _requested_wait(headers: httpx2.Headers) -> float | None:
    try:
        if after := headers.get("retry-after"):
            seconds = int(after) if after.isdigit() else _seconds_until(after)
        elif headers.get("x-ratelimit-remaining") == "0":
            seconds = int(headers.get("x-ratelimit-reset", "")) - time.time()
        else:
            return None
    except ValueError:
        return RATE_LIMIT_WAIT
    return min(max(seconds, 1.0), MAX_WAIT)


def _seconds_until(http_date: str) -> float:
    return email.utils.parsedate_to_datetime(http_date).timestamp() - time.time()
