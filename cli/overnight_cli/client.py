"""The API as the commands use it: at `OVERNIGHT_URL`, else on the home's stack."""

import json
import re
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx2

from overnight.errors import InputError, OvernightError
from overnight.settings import Settings, load
from overnight_cli import ids
from overnight_cli.stack.home import Home
from overnight_cli.stack.launch import Stack
from overnight_cli.terminal import note, waiting

Json = dict[str, Any]

_TRIES = 5
# An upgrade, or a database's fail-over, can take minutes.
_PATIENCE_SECONDS, _LONGEST_REST = 300, 2
_AWAY = (502, 503, 504)
_PAGE = 100
_LENT = re.compile(r"\b(OVERNIGHT_MODEL|(ANTHROPIC|OPENAI)_API_KEY|(GITHUB|GITEA)_TOKEN)\b")
ON_THE_SERVER = "These are settings of the server, not of this shell."
# Creating an agent fetches its repository. A stream is never silent for more than ten seconds.
_TIMEOUT = httpx2.Timeout(3600, connect=10)
_STREAM_TIMEOUT = httpx2.Timeout(60, connect=10)


@dataclass(frozen=True)
class Event:
    id: str | None
    type: str
    data: Json


class Client:
    def __init__(self, settings: Settings, stack: Stack | None, *, for_work: bool) -> None:
        self._settings = settings
        self._stack = stack
        self._for_work = for_work
        self._is_patient = self._has_answered = self._is_missed = False
        self._lost_at = 0.0
        # A proxy could not reach our loopback, and must not see the keys.
        self._http = httpx2.Client(timeout=_TIMEOUT, trust_env=stack is None, verify=stack is None)

    def connect(self) -> None:
        if self._stack:
            with waiting() as show:
                self._http.base_url = httpx2.URL(self._stack.wait(for_work=self._for_work, on_progress=show))
            key = self._stack.home.key()
            # A stack that another command started has that shell's settings, which were not meant for this run.
            by_a_command = bool((state := self._stack.home.state()) and state.exits_when_idle)
            self._http.headers["Overnight-Settings"] = json.dumps(self._settings.overrides(with_defaults=by_a_command))
        elif self._settings.api_key:
            self._http.base_url = httpx2.URL(self._settings.url or "")
            key = self._settings.api_key.get_secret_value()
        else:
            raise InputError("unauthorized", "OVERNIGHT_URL is set, so set OVERNIGHT_API_KEY to a key of that server.")
        self._http.headers["Authorization"] = f"Bearer {key}"

    def be_patient(self) -> None:
        """From now on, wait for a server that has answered before and is away."""
        self._is_patient = self._stack is None

    def request(self, method: str, path: str, body: Json | None = None, **options: Any) -> httpx2.Response:
        """Tried again after a lost connection, so every request must be safe to repeat."""
        headers = {"Content-Type": "application/json"} | options.pop("headers", {})
        content = None if body is None else json.dumps(body)
        failures = 0
        while True:
            try:
                return self._heard(
                    self._http.request(method, f"/v1{path}", content=content, headers=headers, **options)
                )
            except httpx2.TransportError as error:
                failures += 1
                self._recover(error, failures)

    def json(self, method: str, path: str, body: Json | None = None, **options: Any) -> Json:
        response = self.request(method, path, body, **options)
        try:
            answer: Json = response.json()
        except ValueError:
            raise _not_overnight(response) from None
        return answer

    def once(self, path: str, body: Json | None) -> Json:
        """A POST that takes effect once, however often a lost connection has it sent."""
        return self.json("POST", path, body, headers={"Idempotency-Key": str(uuid.uuid4())})

    def download(self, link: str) -> bytes:
        """From this server, whatever public address the link names."""
        try:
            return _checked(self._http.get(link[link.index("/artifacts/") :])).content
        except httpx2.TransportError as error:
            raise OvernightError("server_unreachable", f"The download broke off ({error}). Try again.") from None

    def lines(self, path: str, **params: str) -> Iterator[str]:
        """Of an answer that may be too long to hold."""
        try:
            with self._http.stream("GET", f"/v1{path}", params=params) as reply:
                yield from _checked(reply).iter_lines()
        except httpx2.TransportError as error:
            raise OvernightError("server_unreachable", f"The download broke off ({error}). Try again.") from None

    def pages(self, path: str, limit: int = sys.maxsize, **filters: str) -> Iterator[Json]:
        """A list's first `limit` items."""
        page: Json = {"nextCursor": None}
        while "nextCursor" in page and limit > 0:
            page = self.json("GET", path, params={"limit": min(_PAGE, limit), "cursor": page["nextCursor"], **filters})
            limit -= len(page["items"])
            yield from page["items"]

    def events(self, run: Json, *, after: str | None = None, follow: bool = True) -> Iterator[Event]:
        """Each event once, across lost connections and restarts."""
        failures = 0
        while True:
            try:
                for event in self._stream(run, after, follow):
                    after, failures = event.id or after, 0
                    yield event
                    if event.type == "done":
                        return
                if not follow:
                    return
            except httpx2.TransportError as error:
                failures += 1
                self._recover(error, failures)

    def find_run(self, given: str | None) -> Json:
        """By the start of its id or its agent's. The latest when none is given."""
        ids.require(given)
        prefix = given if not given or given.startswith(("run-", "bc-")) else f"run-{given}"
        runs: list[Json] = self.json("GET", "/runs", params={"limit": 100 if given else 1, "idPrefix": prefix})["items"]
        if not runs:
            cause = f"No run's id starts with {given!r}. `overnight ls` lists them."
            raise InputError("run_not_found", cause if given else "There are no runs yet. Start with `overnight demo`.")
        if len({run["id" if str(prefix).startswith("run-") else "agentId"] for run in runs}) > 1:
            raise InputError("run_not_found", f"Several ids start with {given!r}. Give more of it.")
        return runs[0]

    def require_lasting(self, reason: str) -> None:
        if self._stack and (state := self._stack.home.state()) and state.exits_when_idle:
            raise InputError("stack_not_up", f"{reason}. Start `overnight up` first, or set OVERNIGHT_URL.")

    def has_work(self) -> bool:
        with suppress(httpx2.HTTPError, httpx2.InvalidURL, ValueError, KeyError):
            return bool(self._http.get("/v1/runs", params={"active": True, "limit": 1}, timeout=10).json()["items"])
        return True

    def _stream(self, run: Json, after: str | None, follow: bool) -> Iterator[Event]:
        headers = {"Last-Event-ID": after} if after else {}
        url = f"/v1{path_of(run)}/stream"
        with self._http.stream(
            "GET", url, headers=headers, params={"follow": follow}, timeout=_STREAM_TIMEOUT
        ) as reply:
            fields: dict[str, str] = {}
            for line in self._heard(reply).iter_lines():
                name, _, value = line.partition(": ")
                fields[name] = value
                if not line and "event" in fields:
                    yield Event(fields.get("id"), fields["event"], json.loads(fields["data"]))
                    fields = {}

    def _heard(self, response: httpx2.Response) -> httpx2.Response:
        self._has_answered = True
        if self._is_patient and response.status_code in _AWAY:
            raise httpx2.ReadError(f"HTTP {response.status_code}")
        if self._is_missed:
            self._is_missed = False
            note("The server is back.")
        try:
            return _checked(response)
        except InputError as error:
            # The home's stack takes these from the shell, so it is natural to expect a server to.
            if self._stack or not _LENT.search(error.message):
                raise
            raise InputError(error.code, f"{error.message} ({ON_THE_SERVER})") from None

    def _recover(self, error: httpx2.TransportError, failures: int) -> None:
        waits = self._is_patient and self._has_answered
        if failures == 1:
            self._lost_at = time.monotonic()
            if waits:
                self._is_missed = True
                note(f"The server is away ({error}). Waiting up to five minutes for it.")
        if failures >= _TRIES and not (waits and time.monotonic() - self._lost_at < _PATIENCE_SECONDS):
            fix = f"Its log is {self._stack.home.log}" if self._stack else "Check OVERNIGHT_URL, and that it is up."
            kind = OvernightError if self._stack else InputError
            raise kind("server_unreachable", f"Overnight at {self._http.base_url} does not answer ({error}). {fix}")
        time.sleep(min(0.1 * 2**failures, _LONGEST_REST))
        self.connect()


def path_of(run: Json) -> str:
    return f"/agents/{run['agentId']}/runs/{run['id']}"


@contextmanager
def connected(*, for_work: bool = False, settings: Settings | None = None) -> Iterator[Client]:
    settings = settings or load()
    stack = None if settings.url else Stack(Home(settings.home))
    client = Client(settings, stack, for_work=for_work)
    try:
        client.connect()
        yield client
    finally:
        if stack:
            stack.leave(has_work=client.has_work)


def _checked(response: httpx2.Response) -> httpx2.Response:
    if response.is_success:
        return response
    try:
        error = json.loads(response.read())["error"]
        kind = InputError if response.is_client_error else OvernightError
        raise kind(error["code"], error["message"])
    except (ValueError, KeyError, TypeError):
        raise _not_overnight(response) from None


def _not_overnight(response: httpx2.Response) -> InputError:
    fix = "Check OVERNIGHT_URL."
    if response.has_redirect_location:
        fix = f"It redirects to {response.headers['Location'].partition('/v1/')[0][:200]}. {fix}"
    elif response.status_code == 413:
        fix = "A proxy in front of it refuses a request of this size. Raise that proxy's limit."
    elif response.status_code in _AWAY:
        fix = f"A proxy got no answer from it, so it may be down, starting or slow. Read its log. {fix}"
    return InputError(
        "server_unreachable", f"{response.url} answered {response.status_code}, but not as Overnight. {fix}"
    )
