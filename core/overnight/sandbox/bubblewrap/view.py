"""What a sandbox sees of the host, all of it read-only."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from overnight.errors import InputError
from overnight.sandbox import environment, mirrors
from overnight.sandbox.bubblewrap import toolchains
from overnight.sandbox.bubblewrap.toolchains import SYSTEM
from overnight.sandbox.types import HOME, JOURNAL, STATE, WORKSPACE
from overnight.settings import Settings

PLATFORM = Path("/run/overnight")

_ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "os-release", "debian_version", "localtime"),
    *("protocols", "services", "mime.types", "magic", "terminfo", "fonts", "locale.alias", "xml", "perl", "R"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/ca-trust", "pki/java", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf"),
    *("python3*", "java*", "maven/m2.conf", "maven/logging", "m2.conf", "php"),
)
_CREDENTIALS = (
    *("credentials", "credentials.toml", ".env", ".netrc", ".npmrc", ".pypirc", ".condarc", ".git/config"),
    *("etc/npmrc", "etc/pip.conf", "etc/gitconfig", "pip.conf", "conf/settings.xml", "conda-meta/state"),
)
# After `pip install`, pyenv would fail the command because it cannot rewrite its shims.
_HOOKS = ("pyenv.d/exec/pip-rehash.bash",)
_RESERVED = tuple(map(Path, (WORKSPACE, STATE, JOURNAL, str(PLATFORM), "/proc", "/dev", "/sys")))
_SHARED = tuple(map(Path, (HOME, "/tmp", "/var/tmp", "/etc")))
_PRIVATE = (".ssh", ".gnupg", ".aws", ".config", ".local/share", ".cache")


@dataclass(frozen=True)
class View:
    shown: tuple[Path, ...]
    """Each at its own path, since toolchains have theirs built in."""
    hidden: tuple[Path, ...]
    """Private folders within those, which show only what is named above."""
    files: dict[str, str]
    """Read-only files of our own making, some in place of the host's."""
    home_files: dict[str, str]
    """What a new sandbox's home starts with."""
    ripgrep: Path | None
    """Its installation, if Overnight had to provide it."""
    variables: dict[str, str]
    tunnels: list[tuple[int, str]]


def interpreter() -> Path:
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def survey(settings: Settings, environ: Mapping[str, str], ripgrep: Path, user: int) -> View:
    home = Path(environ.get("HOME") or Path.home())
    configured = mirrors.configured(environ)
    authorities = environment.authorities(environ)
    wanted = [
        *(path for pattern in _ETC for path in Path("/etc").glob(pattern)),
        *toolchains.folders(environ, home),
        *(interpreter(), Path(sys.base_prefix, "lib"), Path(sys.base_prefix, sys.platlibdir)),
        *map(Path, [*authorities.values(), *configured.paths()]),
    ]
    never_whole = [home, home.resolve(), *(home / name for name in _PRIVATE), *_SHARED, *_RESERVED]
    too_wide = {folder for whole in never_whole for folder in (whole, *whole.parents)}
    allowed = [path for path in dict.fromkeys(wanted) if _may_show(path, too_wide, settings.home)]
    allowed += [_chosen(path, too_wide, settings.home) for path in settings.sandbox_paths]
    allowed += [path.resolve() for path in allowed]
    shown = _outermost([*SYSTEM, *allowed])
    # Containers keep their application in /usr/src, and a service's home can be anywhere.
    private = [path for path in (settings.home, home, Path("/usr/src")) if path.is_dir() and path not in SYSTEM]
    real = {root: root.resolve() for root in shown}
    hidden = _outermost(alias for path in private for alias in _aliases(path, real))
    shown += _outermost(path for path in allowed if _is_within(path, hidden))
    real |= {root: root.resolve() for root in shown if root not in real}

    search = [entry for entry in toolchains.search_path(environ) if _is_within(entry, shown)]
    provided = ripgrep.parents[1] if ripgrep.is_relative_to(settings.cache) else None
    path = [*environment.USER_PATH, *map(str, search)]
    path += ["/usr/local/bin", "/usr/bin", "/bin", *([f"{PLATFORM}/ripgrep/bin"] if provided else [])]
    variables = environment.VARIABLES | toolchains.variables(environ, home) | authorities | configured.variables

    prefixes = {*shown, Path("/usr/local"), *(entry.parent for entry in search), *map(Path, _folders(variables))}
    files = _blanks(prefixes, real) | _identity(user) | environment.settings_files(configured)
    home_files = {".m2/settings.xml": environment.maven_settings(configured)}
    if "ASDF_DATA_DIR" in variables and (home / ".tool-versions").is_file():
        home_files[".tool-versions"] = (home / ".tool-versions").read_text(errors="replace")
    return View(
        shown=shown,
        hidden=hidden,
        files=files,
        home_files=home_files,
        ripgrep=provided,
        variables=variables | {"PATH": ":".join(dict.fromkeys(path))},
        tunnels=environment.tunnels(configured),
    )


def _may_show(path: Path, too_wide: set[Path], overnight_home: Path) -> bool:
    if not path.is_absolute() or not os.access(path, os.F_OK):
        return False
    return not any(
        form in too_wide or _is_within(form, [overnight_home, *_RESERVED]) for form in (path, path.resolve())
    )


def _chosen(path: Path, too_wide: set[Path], overnight_home: Path) -> Path:
    path = path.expanduser().absolute()
    if not _may_show(path, too_wide, overnight_home):
        raise InputError(
            "invalid_setting",
            f"OVERNIGHT_SANDBOX_PATHS names {path}, which does not exist or cannot be shown to a sandbox. "
            "Name a toolchain's own folder: not a home, Overnight's state, or a folder that sandboxes have themselves.",
        )
    return path


def _is_within(path: Path, folders: Iterable[Path]) -> bool:
    # `is_relative_to` is far slower, and this is asked thousands of times.
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)


def _outermost(paths: Iterable[Path]) -> tuple[Path, ...]:
    kept: list[Path] = []
    for path in sorted(set(paths)):
        if not (kept and path.is_relative_to(kept[-1])) and path.exists():
            kept.append(path)
    return tuple(kept)


def _aliases(path: Path, shown: Mapping[Path, Path]) -> list[Path]:
    """Everywhere that a sandbox would see something of the host's. `shown` says where each folder really is."""
    real = path.resolve()
    return [root / real.relative_to(target) for root, target in shown.items() if _is_within(real, [target])]


def _folders(variables: Mapping[str, str]) -> list[str]:
    return [value for name, value in variables.items() if name.endswith(("_HOME", "_ROOT", "_DIR"))]


def _blanks(prefixes: Iterable[Path], shown: Mapping[Path, Path]) -> dict[str, str]:
    """Empty stand-ins for the files in which toolchains keep credentials."""
    candidates = [prefix / name for prefix in prefixes for name in (*_CREDENTIALS, *_HOOKS)]
    found = [path for path in candidates if os.access(path, os.F_OK) and path.is_file()]
    blanks = {str(alias): "" for path in found for alias in _aliases(path, shown)}
    # Debian's Maven links to this file, and Maven needs it to be well formed.
    return {name: "<settings/>" if name.endswith(".xml") else "" for name in [*blanks, "/etc/maven/settings.xml"]}


def _identity(user: int) -> dict[str, str]:
    return environment.accounts(user) | {
        "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    }
