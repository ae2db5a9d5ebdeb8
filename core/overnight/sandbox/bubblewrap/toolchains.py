"""Which of the host's folders hold the programs on its PATH."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

SYSTEM = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")))

_MANAGERS = {
    ".pyenv": "PYENV_ROOT",
    ".rbenv": "RBENV_ROOT",
    ".nodenv": "NODENV_ROOT",
    ".goenv": "GOENV_ROOT",
    ".asdf": "ASDF_DATA_DIR",
    ".volta": "VOLTA_HOME",
    ".local/share/mise": "MISE_DATA_DIR",
}
_NAMED_FOLDERS = ("JAVA_HOME", "GOROOT", "MAVEN_HOME", "M2_HOME", "GRADLE_HOME", "DOTNET_ROOT", "ASDF_DIR")
_CHOICES = ("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN")
_STORES = tuple(map(Path, ("/nix/store", "/home/linuxbrew/.linuxbrew")))
_SIGNS_OF_AN_INSTALLATION = (
    *("pyvenv.cfg", "conda-meta", "lib/python3*", "lib/node_modules", "lib/jvm.cfg"),
    *("pkg/tool", "bin/m2.conf", "lib/gradle-*", "lib/rustlib", "lib/ruby"),
)
_MAX_LINKS = 10


def search_path(environ: Mapping[str, str]) -> list[Path]:
    entries = [Path(os.path.normpath(entry)) for entry in environ.get("PATH", "").split(":") if entry.startswith("/")]
    return [entry for entry in dict.fromkeys(entries) if os.access(entry, os.X_OK) and entry.is_dir()]


def variables(environ: Mapping[str, str], home: Path) -> dict[str, str]:
    """Tells version managers where they are, since the sandbox has another home."""
    path = search_path(environ)
    found = {name: environ[name] for name in (*_NAMED_FOLDERS, *_CHOICES) if environ.get(name)}
    for default, name in _MANAGERS.items():
        root = Path(environ.get(name) or home / default)
        if any(entry.is_relative_to(root) for entry in path):
            found[name] = str(root)
    if any((entry / "rustup").exists() for entry in path):
        found["RUSTUP_HOME"] = environ.get("RUSTUP_HOME") or str(home / ".rustup")
    return found


def folders(environ: Mapping[str, str], home: Path) -> Iterator[Path]:
    yield from (Path(value) for name, value in variables(environ, home).items() if name not in _CHOICES)
    installation = functools.cache(_installation)
    for entry in search_path(environ):
        yield from installation(entry, home) or [entry]
        for target in _link_targets(entry):
            yield from installation(target.parent, home) or [target]


def _installation(programs: Path, home: Path) -> list[Path]:
    """What the programs in a folder need. A project's own `bin` must not bring the whole project."""
    prefix = programs.parent
    if prefix in (home, home / ".local", Path("/"), Path("/usr"), Path("/usr/local")):
        return []
    if stores := [store for store in _STORES if programs.is_relative_to(store)]:
        return [*stores, programs]
    is_bin = programs.name in ("bin", "sbin", "condabin")
    if is_bin and any(next(prefix.glob(sign), None) for sign in _SIGNS_OF_AN_INSTALLATION):
        return [prefix, *_base_python(prefix, home)]
    package = Path(*programs.parts[:3])
    if package.parent == Path("/opt") and not home.is_relative_to(package):
        return [package]
    return [programs, prefix / "lib", prefix / "libexec"] if is_bin else []


def _base_python(prefix: Path, home: Path) -> list[Path]:
    with contextlib.suppress(OSError, ValueError):
        found = re.search(r"(?m)^home *= *(/.*)", (prefix / "pyvenv.cfg").read_text())
        if found and not Path(found[1]).with_name("pyvenv.cfg").exists():
            return _installation(Path(found[1]), home)
    return []


def _link_targets(folder: Path) -> Iterator[Path]:
    """Every hop of the links to programs in a folder, as pipx, uv and update-alternatives make them."""
    # The system has hundreds, which lead through a few folders. `Path` would make this several times slower.
    real = functools.cache(os.path.realpath)
    hops: dict[str, None] = {}
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for path in [entry.path for entry in entries if entry.is_symlink() and os.access(entry, os.X_OK)]:
            for _ in range(_MAX_LINKS):
                if not (os.path.islink(path) and os.path.isfile(path)):  # noqa: PTH113, PTH114
                    break
                parent, target = real(os.path.dirname(path)), os.readlink(path)  # noqa: PTH115, PTH120
                path = os.path.normpath(os.path.join(parent, target))  # noqa: PTH118
                hops[path] = None
    return map(Path, hops)
