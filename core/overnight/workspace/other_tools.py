"""Environments that were written for other tools: Cursor's, and development containers'.

Those tools decide what their files may hold, so what cannot be used here is a notice, and never refuses a task.
"""

import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from overnight import documents
from overnight.errors import InputError
from overnight.sandbox.hosts import parse_host
from overnight.sandbox.types import WORKSPACE
from overnight.setting_types import container_image
from overnight.text import from_document, headline, storable
from overnight.workspace.mirror import Read
from overnight.workspace.recipe import MAX_COMMANDS, MAX_ITEMS, MAX_SERVICES, MAX_VARIABLE_CHARACTERS, Service

MAX_FILE_BYTES = 64 * 1024
CURSOR = ".cursor/environment.json"
_DEVCONTAINER = re.compile(
    r"\.devcontainer/devcontainer\.json|\.devcontainer\.json|\.devcontainer/[^/]+/devcontainer\.json"
)
_START_SECONDS = 15
_ONLY_INSTALLS = re.compile(
    r"((npm (ci|i|install)|(pnpm|bun) (i|install)|yarn( install)?|uv sync|poetry install|bundle install|go mod download"
    r"|cargo fetch|corepack enable|pre-commit install)( -[\w=-]+)*"
    r"|(python3? -m |uv )?pip3? install( (-[re] [^\s`$-][^\s`$]*|-(?![re] )[\w-]+|pip))+|git config [^`$]*)"
)
_MANIFESTS = (
    "package.json",
    "*.lock",
    "*-lock.*",
    "*.toml",
    "setup.py",
    "setup.cfg",
    "*requirements*",
    "go.mod",
    "go.sum",
    "Gemfile",
    ".npmrc",
)
# The sandbox's own are its only way out, and its only writable home.
_KEPT_VARIABLES = re.compile(r"HOME|USER|(https?|all|no)_proxy", re.IGNORECASE)
_BUILD_IT = "build an image and name it as `image` in .overnight.toml"
_NOT_DONE = {
    "build": f"Dockerfiles are not built; {_BUILD_IT}",
    "dockerFile": f"Dockerfiles are not built; {_BUILD_IT}",
    "features": f"features are not installed; {_BUILD_IT}",
    "snapshot": f"only Cursor has that disk; {_BUILD_IT}",
    "dockerComposeFile": "Compose is not run; give `image` and `services` in .overnight.toml",
}


@dataclass
class Translation:
    given: dict[str, Any] = field(default_factory=dict)
    """In the keys of `.overnight.toml`."""
    notices: list[tuple[str, str]] = field(default_factory=list)
    """Each with the key of `.overnight.toml` that makes it needless."""
    is_whole_setup: bool = False
    """Cursor's `install` is all that an agent needs. A development container's commands often only add a touch."""

    def inputs(self, detected: tuple[str, ...]) -> tuple[str, ...] | None:
        """Of the set-up. Only commands that just install dependencies are known not to read the source."""
        commands = [part.strip() for command in self.given.get("setup", ()) for part in re.split(r"&&|;|\n", command)]
        if not all(map(_ONLY_INSTALLS.fullmatch, filter(None, commands))):
            return None
        return (*detected, *_MANIFESTS, *re.findall(r"-r +(?:\./)?(\S+)", " ".join(commands)))


def load(paths: Collection[str], read: Read) -> Translation:
    """Cursor's file goes first, key by key."""
    translation = Translation()
    lowered = {path.lower(): path for path in paths if path.lower().endswith(".json") and path.startswith(".")}
    containers = sorted(
        filter(_DEVCONTAINER.fullmatch, lowered), key=lambda name: (name.count("/") != 1, len(name), name)
    )
    for name, translate in ((next(iter(containers), ""), _devcontainer), (CURSOR, _cursor)):
        if path := lowered.get(name):
            try:
                table = _parse(read(path))
                given = {key: value for key, value in translate(table).items() if value}
            except ValueError as error:
                translation.notices.append(("setup", f"{path} is ignored: {headline(str(error), 300).rstrip('.')}."))
                continue
            translation.given |= given
            translation.is_whole_setup = name == CURSOR and "setup" in given
            translation.notices += [("image", f"In {path}, {why}.") for key, why in _NOT_DONE.items() if table.get(key)]
    return translation


def _parse(data: bytes | None) -> dict[str, Any]:
    if data is None or len(data) > MAX_FILE_BYTES:
        raise ValueError(f"it is over {MAX_FILE_BYTES // 1024} KB, or is a link to nothing")
    try:
        table = documents.parse_json5(from_document(data))
    except ValueError as error:
        raise ValueError(f"it is not valid JSON ({error})") from None
    if not isinstance(table, dict):
        raise ValueError("it must be one JSON object")
    return table


def _cursor(table: dict[str, Any]) -> dict[str, Any]:
    terminals = [
        each for entry in _list(table, "terminals") for each in (entry if isinstance(entry, list) else [entry])
    ]
    commands = {"start": _text(table.get("start"), "start")}
    for number, terminal in enumerate(terminals, 1):
        if not isinstance(terminal, dict):
            raise ValueError("each of `terminals` must be an object with a `command`")
        name = re.sub(r"[^a-z0-9]+", "-", str(terminal.get("name") or "").lower()).strip("-")[:40]
        commands[name if name and name not in commands else f"terminal-{number}"] = _text(
            terminal.get("command"), "command"
        )
    return {
        "image": _image(table),
        "setup": tuple(filter(None, [_text(table.get("install"), "install")])),
        "services": _services(commands, terminals=commands.keys() - {"start"}),
        "hosts": tuple(filter(None, map(_host, _list(table, "egressAllowlist")))),
    }


def _host(value: object) -> str | None:
    """One that is left out is refused when it is used, with the command that allows it."""
    with suppress(InputError):
        return parse_host(str(value))
    return None


def _devcontainer(table: dict[str, Any]) -> dict[str, Any]:
    steps = ("onCreateCommand", "updateContentCommand", "postCreateCommand")
    setup = tuple(command for key in steps for command in _commands(table.get(key), key))
    if len(setup) > MAX_COMMANDS:
        raise ValueError(f"it has over {MAX_COMMANDS} commands")
    started = list(_commands(table.get("postStartCommand"), "postStartCommand"))
    services = {f"post-start-{number}": command for number, command in enumerate(started, 1)}
    variables: dict[str, str] = {}
    for key in ("containerEnv", "remoteEnv"):
        given = table.get(key) or {}
        if not isinstance(given, dict) or len(given) > MAX_ITEMS:
            raise ValueError(f"`{key}` must be an object of at most {MAX_ITEMS} variables")
        for name, value in given.items():
            needs_host = value is None or re.search(r"\$\{(localEnv|env):\w+\}", str(value))
            if not needs_host and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and not _KEPT_VARIABLES.fullmatch(name):
                text = str(value).lower() if isinstance(value, bool) else _text(str(value), name)
                variables[name] = _substituted(text, earlier=variables.get(name), name=name)
    return {"image": _image(table), "setup": setup, "services": _services(services), "env": variables}


def _commands(value: object, key: str) -> Iterator[str]:
    """A shell command, the words of one, or several of those by name."""
    for each in value.values() if isinstance(value, dict) else [value]:
        command = shlex.join(_text(word, key) for word in each) if isinstance(each, list) else _text(each, key)
        if command:
            yield _placed(command)


def _placed(text: str) -> str:
    return re.sub(
        r"\$\{(?:container|local)WorkspaceFolder(Basename)?\}",
        lambda found: WORKSPACE[1:] if found[1] else WORKSPACE,
        text,
    )


def _substituted(text: str, earlier: str | None, name: str) -> str:
    """The host's variables stay out of sandboxes, so `localEnv` gives its default."""

    def replace(found: re.Match[str]) -> str:
        if not found["name"]:
            return "$$"
        if found["kind"] == "localEnv":
            return (found["default"] or "").replace("$", "$$")
        return earlier if earlier is not None and found["name"] == name else f"${{{found['name']}}}"

    return re.sub(
        r"\$(?:\{(?P<kind>containerEnv|localEnv):(?P<name>\w+)(?::(?P<default>[^}]{0,1000}))?\})?",
        replace,
        _placed(text),
    )


def _services(commands: dict[str, str], terminals: Collection[str] = ()) -> tuple[Service, ...]:
    services = tuple(
        Service(name=name, command=command, kind="terminal" if name in terminals else "start", timeout=_START_SECONDS)
        for name, command in commands.items()
        if command
    )
    if len(services) > MAX_SERVICES:
        raise ValueError(f"it starts over {MAX_SERVICES} commands")
    return services


def _image(table: dict[str, Any]) -> str | None:
    name = _text(table.get("image"), "image")
    try:
        return container_image(name) if name else None
    except ValueError as error:
        raise ValueError(f"`image` {error}") from None


def _list(table: dict[str, Any], key: str) -> list[Any]:
    items = table.get(key) or []
    if not isinstance(items, list) or len(items) > MAX_ITEMS:
        raise ValueError(f"`{key}` must be a list of at most {MAX_ITEMS} items")
    return items


def _text(value: object, key: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str) or storable(value) != value:
        raise ValueError(f"`{key}` must be text")
    if len(value) > MAX_VARIABLE_CHARACTERS:
        raise ValueError(f"`{key}` is over {MAX_VARIABLE_CHARACTERS:,} characters")
    return value.strip()
