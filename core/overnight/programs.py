"""Programs that pip cannot install: taken from PATH, else from conda-forge into the user's cache."""

import asyncio
import fcntl
import platform
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from overnight.errors import InputError


@dataclass(frozen=True)
class Program:
    name: str
    package: str
    """conda-forge package specifications, separated by spaces."""
    for_containers: bool = False
    """For the oldest Linux that conda-forge supports, whatever this machine runs."""


TEMPORAL = Program("temporal", "temporalio-cli")
BWRAP = Program("bwrap", "bubblewrap")
RIPGREP = Program("rg", "ripgrep")


def find(program: Program, cache: Path) -> Path | None:
    if on_path := shutil.which(program.name):
        return Path(on_path).absolute()
    prefix = _prefix(program, cache)
    return prefix / "bin" / program.name if (prefix / ".complete").exists() else None


async def provide(program: Program, cache: Path, on_progress: Callable[[str], None] = lambda _: None) -> Path:
    if found := find(program, cache):
        return found
    prefix = _prefix(program, cache)
    on_progress(f"Installing {program.name} from conda-forge (first use only)")
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        async with _locked(prefix.parent / f"{program.name}.lock"):
            if not find(program, cache):
                await _install(program, prefix, cache)
    except Exception as error:  # rattler's errors share no base class
        raise InputError(
            "program_missing",
            f"`{program.name}` is not on PATH, and installing it from conda-forge into {prefix} failed: "
            f"{str(error).rstrip('.')}. Check the network, or install {program.package} yourself.",
        ) from error
    return prefix / "bin" / program.name


def _prefix(program: Program, cache: Path) -> Path:
    return cache / "programs" / program.name


@asynccontextmanager
async def _locked(path: Path) -> AsyncIterator[None]:
    with path.open("w") as lock:
        await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)
        yield


async def _install(program: Program, prefix: Path, cache: Path) -> None:
    import rattler

    shutil.rmtree(prefix, ignore_errors=True)
    target, present = rattler.Subdir.current(), rattler.VirtualPackage.detect()
    generic = [package.into_generic() for package in present]
    if program.for_containers:
        target = rattler.Subdir("linux-aarch64" if platform.machine() in ("arm64", "aarch64") else "linux-64")
        generic = [
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
            for name, version in (("__unix", "0"), ("__linux", "3.10"), ("__glibc", "2.17"))
        ]
    records = await rattler.solve(
        ["conda-forge"],
        program.package.split(),
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        platforms=[target, "noarch"],
        virtual_packages=generic,
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", platform=target, show_progress=False)
    (prefix / ".complete").touch()
