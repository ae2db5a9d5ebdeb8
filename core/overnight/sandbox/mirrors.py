"""Where the host's own package managers fetch from. Only addresses are taken from their settings, never credentials."""

import asyncio
import configparser
import contextlib
import functools
import re
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

from overnight import documents
from overnight.sandbox.hosts import WEB_PORTS, normalize
from overnight.text import from_document

Environ = Mapping[str, str]

_URL = re.compile(r"https?://[^\s,|\"'<>)]+")
_PIP_KEYS = ("index-url", "extra-index-url", "find-links", "trusted-host", "cert")
_PACKAGES = ("files", "packages")
_NPM_KEYS = re.compile(r"(@[\w.-]+:)?registry|cafile|nodedir|omit-lockfile-registry-resolved")
_GO_VARIABLES = ("GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY", "GOPRIVATE")
_VARIABLES = (
    *("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"),
    *("COREPACK_NPM_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "CONDA_CHANNEL_ALIAS", "CONDA_CHANNELS"),
)
_QUESTIONS = (
    (("python3", "-m", "pip", "install", "--help"), r"(?s)--index-url.*?default:?\s+(http[^\s)]+)"),
    (("npm", "config", "get", "registry"), r"(http\S+)"),
    (("go", "env", "GOPROXY"), r"(http\S+)"),
)


@dataclass(frozen=True)
class Mirrors:
    """Each tool's settings in its own words."""

    variables: dict[str, str]
    pip: dict[str, str]
    npm: dict[str, str]
    cargo: dict[str, str]
    """Dotted keys."""
    maven: dict[str, str]
    """`mirrorOf` to address."""
    conda: tuple[str, ...]

    def endpoints(self) -> frozenset[tuple[str, int]]:
        tables = (self.variables, self.pip, self.npm, self.cargo, self.maven)
        return _endpoints([*self.conda, *(value for table in tables for value in table.values())])

    def paths(self) -> list[str]:
        """Indexes and certificates that are files on the host."""
        words = [*" ".join(self.pip.values()).split(), self.npm.get("cafile", "")]
        paths = [word.removeprefix("file://") for word in words if word.startswith(("/", "file:///"))]
        # The pages of an index on disk link to files in a folder beside it.
        siblings = [Path(path).with_name(name) for path in paths if Path(path).name == "simple" for name in _PACKAGES]
        return [*paths, *map(str, siblings)]


def configured(environ: Environ) -> Mirrors:
    home = Path(environ.get("HOME") or Path.home())
    config = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
    go = _assignments(config / "go/env")
    variables = _uv(config) | {name: go[name] for name in _GO_VARIABLES if name in go}
    variables |= {name: environ[name] for name in (*_VARIABLES, *_GO_VARIABLES) if environ.get(name)}
    conda = " ".join(_text(path) for path in (Path("/etc/conda/.condarc"), home / ".condarc", home / ".mambarc"))
    return Mirrors(
        variables=_cleaned(variables),
        pip=_cleaned(_pip(environ, home, config)),
        npm=_cleaned(_npm(environ, home)),
        cargo=_cleaned(_cargo(Path(environ.get("CARGO_HOME") or home / ".cargo"))),
        maven=_cleaned(_maven(home)),
        conda=tuple(map(without_credentials, _URL.findall(re.sub(r"(?m)#.*|^[ \t]+https?:\s.*", "", conda)))),
    )


async def endpoints(environ: Environ) -> frozenset[tuple[str, int]]:
    """Configured mirrors, and the registries that the tools name as their defaults. Asked once: it takes a second."""
    return await asyncio.to_thread(_discover, frozenset(environ.items()))


def without_credentials(text: str) -> str:
    """Drops the login and the query of every address, and conda's `/t/TOKEN`."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return _URL.sub(lambda url: re.sub(r"[?#].*|/t/[^/]+", "", url[0]), text)


@functools.lru_cache(maxsize=4)
def _discover(variables: frozenset[tuple[str, str]]) -> frozenset[tuple[str, int]]:
    environ = dict(variables)
    answers = []
    for command, pattern in _QUESTIONS:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            done = subprocess.run(
                command,
                cwd="/",  # Not a repository, whose own settings the tools would read.
                env=environ | {"COLUMNS": "1000"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=30,
            )
            answers += re.findall(pattern, from_document(done.stdout))[:1]
    return configured(environ).endpoints() | _endpoints(answers)


def _endpoints(texts: Iterable[str]) -> frozenset[tuple[str, int]]:
    found = set()
    for address in _URL.findall(" ".join(texts)):
        with contextlib.suppress(ValueError):
            url = urlsplit(address)
            found.add((normalize(url.hostname or ""), url.port or WEB_PORTS[url.scheme]))
    return frozenset(found)


def _pip(environ: Environ, home: Path, config: Path) -> dict[str, str]:
    paths = [Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf"), home / ".pip/pip.conf", config / "pip/pip.conf"]
    parser = configparser.RawConfigParser(strict=False)
    for path in [*paths, *_named(environ, "PIP_CONFIG_FILE")]:
        with contextlib.suppress(configparser.Error):
            parser.read_string(_text(path))
    sections = [parser[name] for name in ("global", "install") if name in parser]
    values = {key.replace("_", "-"): value for section in sections for key, value in section.items()}
    values |= _prefixed(environ, "pip_")
    return {key: " ".join(values[key].split()) for key in _PIP_KEYS if values.get(key)}


def _uv(config: Path) -> dict[str, str]:
    table = _toml(Path("/etc/uv/uv.toml")) | _toml(config / "uv/uv.toml")
    indexes = [index for index in table.get("index", []) if isinstance(index, dict) and "url" in index]
    default = [index["url"] for index in indexes if index.get("default")] or [table.get("index-url", "")]
    others = [index["url"] for index in indexes if not index.get("default") and not index.get("explicit")]
    variables = {"UV_DEFAULT_INDEX": default[0], "UV_INDEX": " ".join([*others, *table.get("extra-index-url", [])])}
    return {name: value for name, value in variables.items() if value}


def _npm(environ: Environ, home: Path) -> dict[str, str]:
    values: dict[str, str] = {}
    system = [Path(folder, "npmrc") for folder in ("/etc", "/usr/etc", "/usr/local/etc")]
    for path in [*system, home / ".npmrc", *_named(environ, "NPM_CONFIG_USERCONFIG")]:
        values |= _assignments(path)
    return {
        key: value for key, value in (values | _prefixed(environ, "npm_config_")).items() if _NPM_KEYS.fullmatch(key)
    }


def _cargo(cargo_home: Path) -> dict[str, str]:
    table = _toml(cargo_home / "config") | _toml(cargo_home / "config.toml")
    return {
        f'{section}."{name}".{key}': entry[key]
        for section in ("source", "registries")
        for name, entry in table.get(section, {}).items()
        for key in ("replace-with", "registry", "index")
        if isinstance(entry, dict) and isinstance(entry.get(key), str)
    }


def _maven(home: Path) -> dict[str, str]:
    found = {}
    for path in (Path("/etc/maven/settings.xml"), home / ".m2/settings.xml"):
        with contextlib.suppress(ElementTree.ParseError, ValueError):
            for mirror in ElementTree.fromstring(_text(path)).iterfind("{*}mirrors/{*}mirror"):
                if mirror.findtext("{*}blocked", "").strip() != "true":
                    found[mirror.findtext("{*}mirrorOf", "*").strip()] = mirror.findtext("{*}url", "").strip()
    return found


def _cleaned(values: dict[str, str]) -> dict[str, str]:
    return {key: without_credentials(value) for key, value in values.items()}


def _prefixed(environ: Environ, prefix: str) -> dict[str, str]:
    names = [name for name in environ if name.lower().startswith(prefix) and environ[name]]
    return {name[len(prefix) :].lower().replace("_", "-"): environ[name] for name in names}


def _named(environ: Environ, variable: str) -> list[Path]:
    return [Path(environ[variable])] if environ.get(variable) else []


def _assignments(path: Path) -> dict[str, str]:
    pairs = (line.partition("=") for line in _text(path).splitlines())
    return {key.strip(): value.strip().strip("\"'") for key, _, value in pairs if value.strip()}


def _toml(path: Path) -> dict[str, Any]:
    try:
        return documents.parse_toml(_text(path))
    except ValueError:
        return {}


def _text(path: Path) -> str:
    """Another tool's missing or unreadable file is no reason to refuse work."""
    try:
        return from_document(path.read_bytes()) if path.is_file() else ""
    except OSError:
        return ""
