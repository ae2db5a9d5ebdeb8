"""A small REST client: it keeps a token to one origin and turns refusals into errors that name the fix."""

import asyncio
import json
import re
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from overnight import __version__, answers
from overnight.errors import InputError, OvernightError, TransientError
from overnight.forge.pace import Pace
from overnight.retry_after import requested_wait
from overnight.text import headline

TIMEOUT = httpx2.Timeout(60, connect=15)
MAX_REDIRECTS = 5
RATE_LIMIT_WAIT = 60.0
"""What GitHub asks for when a refusal gives no time."""
MAX_WAIT = 3600.0
MAX_PAGES = 100

Model = TypeVar("Model", bound=BaseModel)
Query = Mapping[str, str | int]


class Token:
    """One that never changes."""

    def __init__(self, value: str) -> None:
        self.value = value

    async def get(self) -> str:
        return self.value

    def renew(self) -> bool:
        """Whether the next one will be new."""
        return False

    async def close(self) -> None:
        return None


@dataclass(frozen=True)
class Api:
    """How to reach a forge, and the words for saying what is wrong with that."""

    name: str
    url: str
    url_variable: str
    token: Token
    token_variable: str
    permissions: str
    headers: Mapping[str, str]
    links_pages: bool = True
    """Gitea leaves `Link` out of some lists, and may shorten a page, so only an empty one is the end."""
    pace: Pace | None = None
    before_write: Callable[[], Awaitable[None]] | None = None
    """Raises if whoever is asking has lost the right to."""


class RefusedError(OvernightError):
    """The forge understood a request, and objects to what it asks for."""

    def __init__(self, forge: str, reason: str) -> None:
        super().__init__("forge_refused", f"{forge} refused the request: {reason}. Mend that, then try again.")
        self.reason = reason


class MissingError(InputError):
    """The forge has no such thing, or hides it from the token."""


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
        query: Query | None = None,
        body: Mapping[str, object] | None = None,
    ) -> Model:
        return self.parse(model, await self.send(method, path, query=query, body=body))

    async def list(
        self, model: type[Model], path: str, query: Query | None = None, *, field: str = "", pages: int = MAX_PAGES
    ) -> list[Model]:
        return [item async for item in self.each(model, path, query, field=field, pages=pages)]

    async def each(
        self, model: type[Model], path: str, query: Query | None = None, *, field: str = "", pages: int = MAX_PAGES
    ) -> AsyncIterator[Model]:
        """`field`: the one that holds the items, where a page is an object."""
        first = {**(query or {}), **({"per_page": 100} if self._api.links_pages else {"limit": 50, "page": 1})}
        response = await self.send("GET", path, query=first)
        for page in range(2, pages + 2):
            for item in (items := self.parse_list(model, response, field)):
                yield item
            if self._api.links_pages and (following := response.links.get("next")):
                response = await self.send("GET", following["url"])
            elif not self._api.links_pages and items:
                response = await self.send("GET", path, query=first | {"page": page})
            else:
                return

    async def send(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: Mapping[str, object] | None = None,
        may_leave: bool = False,
    ) -> httpx2.Response:
        """`path` is below the API's address, unless it is a whole URL on the same origin.

        `may_leave`: a redirect to a download is the answer, and is returned.
        """
        url, pace = httpx2.URL(self._api.url + path if path.startswith("/") else path), self._api.pace
        url = url.copy_merge_params(query) if query else url
        if pace and (wait := await pace.admit(method)):
            raise self.unavailable("its rate limit is used up", wait)
        response = await self._send(method, url, body, may_leave)
        if response.status_code == 401 and self._api.token.renew():
            response = await self._send(method, url, body, may_leave)
        if pace and (pause := _limit_reached(response)):
            await pace.back_off(pause)
        if not (response.is_success or (may_leave and response.has_redirect_location)):
            raise self._refusal(response)
        return response

    def parse(self, model: type[Model], response: httpx2.Response) -> Model:
        try:
            return model.model_validate_json(response.content)
        except ValidationError:
            raise self._misconfigured(f"does not answer as {self._api.name}'s API does") from None

    def parse_list(self, model: type[Model], response: httpx2.Response, field: str = "") -> Sequence[Model]:
        try:
            items = response.json()[field] if field else response.json()
            return [model.model_validate(item) for item in items or ()]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise self._misconfigured(f"does not answer as {self._api.name}'s API does") from None

    async def close(self) -> None:
        await self._api.token.close()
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

    async def _send(
        self, method: str, url: httpx2.URL, body: Mapping[str, object] | None, may_leave: bool
    ) -> httpx2.Response:
        # As ASCII, because Gitea garbles a character whose bytes straddle the end of its read buffer.
        content, headers = (None, {}) if body is None else (json.dumps(body), {"Content-Type": "application/json"})
        # Redirects are followed here because the library would turn a POST into a GET and carry
        # the token from http to https.
        http = await self._open()
        if token := await self._api.token.get():
            headers["Authorization"] = f"Bearer {token}"
        for _ in range(MAX_REDIRECTS + 1):
            if origin(url) != origin(httpx2.URL(self._api.url)):
                raise self._misconfigured(f"redirects to {url.scheme}://{url.netloc.decode()}, where no token is sent")
            # As late as can be: the pace and a new token may each have taken many seconds.
            if method != "GET" and self._api.before_write:
                await self._api.before_write()
            try:
                response = await http.request(method, url, content=content, headers=headers)
            except answers.TooLargeError as error:
                raise RefusedError(self._api.name, str(error)) from None
            except httpx2.RequestError as error:
                raise self.unavailable(self._shown(str(error)) or type(error).__name__) from None
            if not response.next_request or (may_leave and response.status_code == 302):
                return response
            url = response.next_request.url
        raise self._misconfigured("redirects without end")

    async def _open(self) -> httpx2.AsyncClient:
        async with self._opening:
            if not self._http:
                headers = {**self._api.headers, "User-Agent": f"overnight/{__version__}"}
                trust = await asyncio.to_thread(_certificates)
                self._http = httpx2.AsyncClient(
                    headers=headers, timeout=TIMEOUT, verify=trust, event_hooks={"response": [answers.cap]}
                )
            return self._http

    def _refusal(self, response: httpx2.Response) -> OvernightError:
        api, status = self._api, response.status_code
        reason = self._shown(_reason(response))
        if status in (403, 429) and (wait := _limit_reached(response)):
            return self.unavailable(reason, wait)
        if status >= 500 or status == 408:
            return self.unavailable(reason, _requested_wait(response.headers))
        if status == 401:
            return InputError(
                "forge_unauthorized",
                f"{api.name} does not accept {api.token_variable}: {reason}. "
                f"It is wrong or has expired. Set it to a token with {api.permissions}.",
            )
        if status == 403:
            return self.forbidden(reason)
        if status in (404, 410):
            return MissingError(
                "forge_not_found",
                f"{api.name} at {api.url} has no repository {self._repository} that {api.token_variable} can see. "
                f"Check the repository's URL, and that the token has {api.permissions}.",
            )
        return RefusedError(api.name, reason)

    def _misconfigured(self, symptom: str) -> InputError:
        return InputError("invalid_setting", f"{self._api.url} {symptom}. Correct {self._api.url_variable}.")

    def _shown(self, text: str) -> str:
        """Errors are stored and displayed, and a proxy may quote the request that it refuses."""
        hidden = text.replace(token, "…") if (token := self._api.token.value) else text
        return headline(" ".join(hidden.split()), 400).rstrip(".")


@cache
def _certificates() -> ssl.SSLContext:
    """They are read from disk, which takes longer than most requests."""
    return httpx2.create_ssl_context()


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


def _limit_reached(response: httpx2.Response) -> float | None:
    """For how long nothing more may be asked. The last request that is allowed says so too."""
    wait, status = _requested_wait(response.headers), response.status_code
    if status == 429 or (status == 403 and "rate limit" in _reason(response).lower()):
        return wait or RATE_LIMIT_WAIT
    return wait if status == 403 or response.is_success else None


def _requested_wait(headers: httpx2.Headers) -> float | None:
    if headers.get("retry-after"):
        seconds = requested_wait(headers, MAX_WAIT)
    elif headers.get("x-ratelimit-remaining") == "0":
        reset = headers.get("x-ratelimit-reset", "")
        seconds = int(reset) - time.time() if re.fullmatch("[0-9]{1,12}", reset) else None
    else:
        return None
    return RATE_LIMIT_WAIT if seconds is None else min(max(seconds, 1.0), MAX_WAIT)
