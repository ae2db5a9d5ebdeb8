"""How a user describes an MCP server, in a request or in a file."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic_core import PydanticCustomError

from overnight import documents
from overnight.errors import InputError
from overnight.redaction import has_login
from overnight.sandbox.hosts import WEB_PORTS, split
from overnight.sandbox.types import HOME, WORKSPACE
from overnight.schema import Schema
from overnight.text import from_document, headline, storable

MAX_SERVERS = 50
MAX_FILE_BYTES = 64 * 1024
_MAX_ENTRIES = 50
_MAX_ARGUMENTS = 100
_MAX_VALUE = 8192
_MAX_LAUNCH_BYTES = 100_000

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,255}")
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,254}")
_OUR_HEADERS = re.compile(
    r"host|connection|keep-alive|upgrade|te|trailer|expect|content-length|(transfer|content|accept)-encoding"
    r"|proxy-.*|mcp-session-id",
    re.IGNORECASE,
)
_PUBLIC_HEADER = re.compile(r"accept.*|content-type|user-agent|origin|referer|.*-(version|toolsets)", re.IGNORECASE)
_SECRET_NAME = re.compile(r"key|token|secret|passw|credential|cookie|(^|[_-])(auth|pass|pat|dsn|sig)$", re.IGNORECASE)
_SECRET_OPTION = re.compile(r"--[\w-]*(key|token|secret|password)", re.IGNORECASE)
_LIKE_A_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\w[\w+/=.-]{23,}")
_PLACEHOLDER = re.compile(r"\$\{(?:env:(\w+)|(workspaceFolder|userHome))\}")
_FILE_SHAPE = 'Write it as {"mcpServers": {"NAME": {"url": "…"}}}, or with "command" and "args" in place of "url".'


def _passable(text: str) -> str:
    if storable(text) != text:
        raise ValueError("it holds NUL or a broken character, which no program can be given")
    return text


_Value = Annotated[str, Field(max_length=_MAX_VALUE), AfterValidator(_passable)]


class McpServer(Schema):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    name: str = Field(min_length=1, max_length=100)
    type: Literal["http", "sse", "stdio"] | None = None
    """Never None once validated: `stdio` for a command, `sse` for an address that ends in /sse, else `http`."""
    url: _Value | None = Field(default=None, repr=False)
    headers: dict[str, _Value] = Field(default={}, max_length=_MAX_ENTRIES, repr=False)
    auth: Any = Field(default=None, exclude=True, repr=False)
    command: _Value | None = None
    args: list[_Value] = Field(default=[], max_length=_MAX_ARGUMENTS, repr=False)
    env: dict[str, _Value] = Field(default={}, max_length=_MAX_ENTRIES, repr=False)

    def secrets(self) -> dict[str, str]:
        """By label. Not every variable: to hide `production` would spoil each file that has the word."""
        query = parse_qsl(urlsplit(self.url or "").query)
        found = {name: value for name, value in (*query, *self.env.items()) if _is_secret(name, value)}
        for number, (before, word) in enumerate(pairwise(["", *self.args]), 1):
            option, value = word.partition("=")[::2] if word.startswith("-") else (before, word)
            if has_login(value) or (_SECRET_OPTION.fullmatch(option) and _is_secret(option, value)):
                found[f"argument {number}"] = value
        for name, value in self.headers.items():
            if not _PUBLIC_HEADER.fullmatch(name):
                # A server that quotes a token leaves the scheme out.
                found[name] = re.sub(r"(?i)^(bearer|basic|token) +", "", value)
        return {f"{name} of MCP server {self.name}": value for name, value in found.items() if value}

    @field_validator("name")
    @classmethod
    def _one_line(cls, name: str) -> str:
        if not name.isprintable() or not name.strip():
            raise ValueError("must be one line of text without control characters")
        return name.strip()

    @field_validator("auth")
    @classmethod
    def _no_oauth(cls, auth: object) -> None:
        if auth not in (None, {}):
            raise PydanticCustomError("feature_unavailable", "OAuth is not supported; send a token in `headers`")

    @field_validator("url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        try:
            parts = urlsplit(url)
            split(parts.netloc)
            is_valid = parts.scheme in WEB_PORTS and url.isprintable() and " " not in url
        except ValueError:
            is_valid = False
        if not is_valid:
            raise ValueError("write it as https://HOST/PATH, and put any login in `headers`")
        return url

    @field_validator("headers")
    @classmethod
    def _sendable(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError("a header's name must be up to 255 letters, digits and hyphens, with no colon")
            if _OUR_HEADERS.fullmatch(name):
                raise ValueError(f"Overnight sets the header {name} itself. Leave it out")
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"the value of {name} must be one line of printable ASCII")
        if len({name.lower() for name in headers}) < len(headers):
            raise ValueError("two headers have the same name. Keep one")
        return {name: value.strip() for name, value in headers.items()}

    @field_validator("env")
    @classmethod
    def _variables(cls, env: dict[str, str]) -> dict[str, str]:
        if not all(map(_VARIABLE_NAME.fullmatch, env)):
            raise ValueError("a variable's name must be up to 255 letters, digits and _, and not start with a digit")
        return env

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.type is None and self.url:
            self.type = "sse" if urlsplit(self.url).path.rstrip("/").endswith("/sse") else "http"
        elif self.type is None:
            self.type = "stdio"
        if self.type != "stdio":
            if not self.url or self.command or self.args or self.env:
                raise ValueError(f"an {self.type} server needs `url`, and takes no `command`, `args` or `env`")
        elif not (self.command or "").strip() or self.url or self.headers:
            raise ValueError("give `command` (with `args` and `env`) for a stdio server, or `url` (with `headers`)")
        if len("".join([*self.args, *self.env.values()]).encode()) > _MAX_LAUNCH_BYTES:
            raise ValueError(f"`args` and `env` are over {_MAX_LAUNCH_BYTES:,} bytes together. Put the rest in a file")
        return self


def _unique(servers: list[McpServer]) -> list[McpServer]:
    for name, times in Counter(server.name for server in servers).items():
        if times > 1:
            raise ValueError(f"two servers are named `{name}`. Rename one")
    return servers


McpServers = Annotated[list[McpServer], Field(max_length=MAX_SERVERS), AfterValidator(_unique)]


def from_file(data: bytes, environ: Mapping[str, str] | None = None) -> list[McpServer]:
    """Cursor's `mcp.json`. `${env:NAME}` is taken from `environ`, and refused if it is not there."""
    entries = _entries(data)
    if len(entries) > MAX_SERVERS:
        raise _invalid(f"it has over {MAX_SERVERS} servers. Keep those that the task needs.")
    servers = []
    for name, entry in entries.items():
        if not isinstance(entry, dict):
            raise _invalid(f"the server `{headline(name, 80)}` is not an object. {_FILE_SHAPE}")
        if entry.pop("disabled", False) is not True:
            servers.append(_from_entry(name, entry, environ or {}))
    try:
        return _unique(servers)
    except ValueError as error:
        raise _invalid(f"{error}.") from None


def _entries(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_FILE_BYTES:
        raise _invalid(f"it is over {MAX_FILE_BYTES // 1024} KB. Keep the servers that the task needs.")
    try:
        table = documents.parse_json5(from_document(data))
    except ValueError as error:
        line = re.match(r"line \d+", str(error))
        raise _invalid(f"it is not valid JSON{f', at {line[0]}' if line else ''}. {_FILE_SHAPE}") from None
    entries = table.get("mcpServers") if isinstance(table, dict) else None
    if not isinstance(entries, dict):
        raise _invalid(f"it has no `mcpServers` object. {_FILE_SHAPE}")
    return entries


def _from_entry(name: str, entry: dict[str, Any], environ: Mapping[str, str]) -> McpServer:
    if entry.get("type") in ("streamable-http", "streamableHttp"):
        entry["type"] = "http"
    try:
        return McpServer.model_validate(_filled(entry, environ, depth=2) | {"name": name})
    except ValidationError as error:
        problem = error.errors()[0]
        field = headline(".".join([name, *map(str, problem["loc"])]), 160)
        said = "Overnight has no such setting. Leave it out" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise _invalid(f"`{field}`: {said.removeprefix('Value error, ')}.") from None


def _filled(value: Any, environ: Mapping[str, str], depth: int) -> Any:
    def fill(found: re.Match[str]) -> str:
        if found[2]:
            return WORKSPACE if found[2] == "workspaceFolder" else HOME
        if found[1] not in environ:
            raise _invalid(f"it uses the variable {found[1][:80]}, which is not set. Set it, or write its value.")
        return environ[found[1]]

    if isinstance(value, dict) and depth:
        return {key: _filled(item, environ, depth - 1) for key, item in value.items()}
    if isinstance(value, list) and depth:
        return [_filled(item, environ, depth - 1) for item in value]
    return _PLACEHOLDER.sub(fill, value) if isinstance(value, str) else value


def _is_secret(name: str, value: str) -> bool:
    is_path = value.startswith(("./", "~/")) or bool(re.fullmatch(r"(/[a-z0-9_.-]+)+/?", value))
    return not is_path and bool(_SECRET_NAME.search(name) or has_login(value) or _LIKE_A_KEY.fullmatch(value))


def _invalid(problem: str) -> InputError:
    return InputError("invalid_mcp_file", f"The MCP file cannot be used: {problem}")
