"""A request in the same words for every protocol, and the rules that all of them share."""

import base64
import hashlib
import io
import json
import re
from dataclasses import dataclass, field

from PIL import Image


class Refusal(Exception):
    """A request that the real provider would answer with 400."""


@dataclass(frozen=True)
class SeenCall:
    id: str
    name: str
    arguments: dict


@dataclass(frozen=True)
class Seen:
    role: str
    """`user`, `assistant` or `tool`."""
    text: str = ""
    calls: tuple[SeenCall, ...] = ()
    call_id: str | None = None
    is_error: bool = False
    """Only Anthropic's protocol says."""
    thinking: str | None = None
    pictures: tuple[tuple[int, int], ...] = field(default=(), repr=False)
    """The size of each."""


@dataclass
class Received:
    protocol: str
    body: dict
    headers: dict
    connection: int
    """The client's port, which stays the same while a connection is kept alive."""
    arrived: float
    """`time.monotonic()` when the whole request had been read."""
    answered: float | None = None
    """`time.monotonic()` just before the answer's last bytes were sent."""
    system: str = ""
    tools: dict[str, dict] = field(default_factory=dict)
    """Each tool's description and parameters, by name."""
    messages: list[Seen] = field(default_factory=list)
    tokens: int = 0
    chain: str = ""
    """A hash of everything that the thinking in the answer is bound to."""

    @property
    def last_results(self):
        """The text of each tool result since the model last spoke."""
        start = max((i for i, message in enumerate(self.messages) if message.role == "assistant"), default=0)
        return [message.text for message in self.messages[start:] if message.role == "tool"]

    @property
    def text(self):
        """The system prompt and every message's text."""
        return "\n".join([self.system, *(message.text for message in self.messages)])


@dataclass(frozen=True)
class Counts:
    fresh: int
    cached: int
    output: int


def require(condition, message):
    if not condition:
        raise Refusal(message)


def digest(*values):
    return hashlib.sha256(repr(values).encode(errors="backslashreplace")).hexdigest()[:32]


def pieces(text):
    """Up to three pieces, so that a client must put a stream together."""
    size = len(text) // 3 + 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def text_of(content, picture_type=None):
    """A part that is neither text nor a picture of the protocol's own type is refused."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or () if not picture_type or part.get("type") != picture_type)


def pictures_of(content, picture_type, url_of):
    parts = [part for part in content or () if isinstance(part, dict) and part.get("type") == picture_type]
    return tuple(_size(url_of(part)) for part in parts)


def _size(url):
    kind, data = re.fullmatch(r"data:(image/\w+);base64,(.*)", url).groups()
    require(len(data) <= 5 * 1024**2, "image exceeds 5 MB maximum")
    picture = Image.open(io.BytesIO(base64.b64decode(data, validate=True)))
    picture.load()
    require(picture.get_format_mimetype() == kind, "Image does not match the provided media type")
    require(max(picture.size) <= 2000, "image dimensions exceed max allowed size for many-image requests")
    return picture.size


def seen_call(call_id, name, arguments):
    require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"invalid tool name {name!r}")
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        parsed = None
    require(isinstance(parsed, dict), f"the arguments of {call_id} are not a JSON object")
    return SeenCall(call_id, name, parsed)


def check_conversation(messages):
    require(messages and messages[0].role == "user", "the conversation must start with a user message")
    require(messages[-1].role != "assistant", "the conversation must not end with an assistant message")
    waiting, used = set(), set()
    for message in messages:
        if message.role == "tool":
            require(message.call_id in waiting, f"the result for {message.call_id} follows no such call")
            waiting.remove(message.call_id)
            continue
        require(not waiting, f"calls without a result straight after them: {sorted(waiting)}")
        require(message.text.strip() or message.calls or message.pictures, f"an empty {message.role} message")
        for call in message.calls:
            require(call.id and call.id not in used, f"the call id {call.id!r} is empty or repeated")
            used.add(call.id)
            waiting.add(call.id)
    require(not waiting, f"calls without a result straight after them: {sorted(waiting)}")
