"""The things that a script can tell the server to do with a request."""

import json
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    id: str | None = None

    def written(self, arguments):
        """The same call with this text for its arguments, well formed or not."""
        return replace(self, arguments=arguments)

    def with_id(self, call_id):
        """An empty id is left out."""
        return replace(self, id=call_id)


@dataclass(frozen=True)
class Turn:
    calls: tuple[Call, ...] = ()
    text: str = ""
    thinking: str | None = None
    redacted: bool = False
    """Anthropic sends the thinking encrypted."""
    stop: str = "complete"
    """Or `cut_off`, `refused`, `none` (the stream just ends), or a reason in the protocol's own words."""
    usage: bool = True
    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    code: str | None = None
    headers: dict = field(default_factory=dict)
    mid_stream: bool = False


@dataclass(frozen=True)
class Stall:
    text: str | None
    hang_up: bool


@dataclass(frozen=True)
class Raw:
    body: str
    content_type: str
    status: int


def call(tool, /, **arguments):
    return Call(tool, json.dumps(arguments))


def turn(*calls, **options):
    return Turn(calls, **options)


def failure(status, message="The script says no.", *, code=None, retry_after=None, headers=None, mid_stream=False):
    """An error in the protocol's shape: as the response, or in the middle of a stream that began with 200."""
    wait = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Failure(status, message, code, wait | (headers or {}), mid_stream)


def stall(text=None, *, hang_up=False):
    """Go silent until the client leaves, or hang up: at once, or after streaming `text`."""
    return Stall(text, hang_up)


def raw(body, content_type="application/json", status=200):
    return Raw(body, content_type, status)
