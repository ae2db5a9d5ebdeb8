"""What is added to an image to make it a sandbox: the runner, an interpreter and tools that need only glibc 2.17.

`python -m overnight.sandbox.containers.kit FOLDER` builds one, as the platform's Dockerfile does.
"""

import asyncio
import hashlib
import py_compile
import re
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from overnight import programs
from overnight.sandbox import environment, runner
from overnight.sandbox.containers.layout import USER, WRITABLE

# Bytecode is compiled here, where the kit's own interpreter may not run, so the two must be of one version.
_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
_SOURCE = programs.Program(f"kit-python{_VERSION}", f"python={_VERSION} ripgrep tar zstd", for_containers=True)
_PROGRAMS = {f"bin/python{_VERSION}": "bin/python3", "bin/tar": "bin/tar", "bin/zstd": "bin/zstd", "bin/rg": "tools/rg"}
_PACKAGES = (
    *("asyncio", "collections", "compression", "concurrent", "ctypes", "encodings", "importlib", "json", "logging"),
    *("pathlib", "re", "string", "sysconfig", "urllib"),
)
_UNUSED_MODULES = re.compile(
    r"_(ssl|hashlib|sqlite3|tkinter|curses|test|codecs_|decimal|bz2|lzma|uuid|zstd)|readline|pyex"
)
_LIBRARY = re.compile(rb"lib[\w+-]+\.so[.\d]*(?=\0)")
_RUNNER = Path(runner.__file__).parent


async def provide(cache: Path) -> Path:
    """Built once for each version of the runner."""
    sources = b"".join(path.read_bytes() for path in [Path(__file__), *sorted(_RUNNER.glob("*.py"))])
    folder = cache / "kits" / f"{_VERSION}-{hashlib.sha256(sources).hexdigest()[:16]}"
    if not folder.exists():
        prefix = (await programs.provide(_SOURCE, cache)).parents[1]
        await asyncio.to_thread(_assemble, prefix, folder)
    return folder


def _assemble(prefix: Path, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "kit")
        _copy_binaries(prefix, draft / "runtime")
        _compile_modules(prefix, draft / "runtime" / "lib" / f"python{_VERSION.replace('.', '')}.zip")
        for name in WRITABLE:
            (draft / name).mkdir()
        for path, text in environment.accounts(USER).items():
            (draft / Path(path).name).write_text(text)
        for part in [draft, *draft.rglob("*")]:
            part.chmod(0o755 if part.is_dir() or part.parent.name in ("bin", "tools") else 0o644)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():
                raise


def _copy_binaries(prefix: Path, target: Path) -> None:
    modules = (
        path for path in prefix.glob(f"lib/python{_VERSION}/lib-dynload/*") if not _UNUSED_MODULES.match(path.name)
    )
    wanted = _PROGRAMS | {str(path.relative_to(prefix)): str(path.relative_to(prefix)) for path in modules}
    pending = list(wanted.items())
    while pending:
        source, name = pending.pop()
        if (prefix / source).is_file() and not (target / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            data = (prefix / source).read_bytes()
            (target / name).write_bytes(data)
            # The interpreter is linked statically, and only mentions its shared twin.
            libraries = {f"lib/{found.decode()}" for found in _LIBRARY.findall(data) if b"python" not in found}
            pending += [(library, library) for library in libraries]


def _compile_modules(prefix: Path, archive: Path) -> None:
    """One file, since it is copied for every sandbox. The interpreter looks for it by this name."""
    library = prefix / "lib" / f"python{_VERSION}"
    found = [*library.glob("*.py"), *(p for name in _PACKAGES for p in library.glob(f"{name}/**/*.py"))]
    sources = {path.relative_to(library): path for path in found}
    sources |= {path.relative_to(_RUNNER.parent): path for path in _RUNNER.glob("*.py")}
    compiled = archive.with_suffix(".pyc")
    with zipfile.ZipFile(archive, "w") as modules:
        for name, source in sorted(sources.items()):
            py_compile.compile(str(source), str(compiled), str(name), doraise=True)
            modules.write(compiled, name.with_suffix(".pyc"))
    compiled.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as downloads:
        shutil.copytree(asyncio.run(provide(Path(downloads))), sys.argv[1])
