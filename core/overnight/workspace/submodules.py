"""Submodules. The worker fetches them and sends them in as bundles, so no credential enters a sandbox."""

import os
import posixpath
import re
import shlex
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from overnight.errors import InputError, OvernightError, TransientError
from overnight.sandbox.types import STATE, Sandbox
from overnight.workspace.checkout import run_git
from overnight.workspace.git import git_line
from overnight.workspace.mirror import Mirror

MAX_DEPTH = 5
MAX_SUBMODULES = 200
_BUNDLE = f"{STATE}/submodule.bundle"
_GITLINK = "160000 commit "

Fetch = Callable[[str, str], Awaitable[Mirror]]
"""From a repository's URL and a commit to a mirror that has it."""


class ForbiddenSubmoduleError(InputError):
    """Leaving it empty would not do: a result of set-up that others' runs made may hold it."""


@dataclass(frozen=True)
class Submodule:
    path: str
    url: str
    commit: str
    mirror: Mirror | None
    problem: str = ""


async def gather(mirror: Mirror, url: str, trusted: str, commit: str, fetch: Fetch) -> list[Submodule]:
    """Outer ones first. The repository's own are those that `trusted` lists, so a change cannot add one."""
    found: list[Submodule] = []
    waiting = [("", 1, mirror, url, trusted, commit)]
    while waiting:
        prefix, depth, parent, parent_url, listed_in, linked_in = waiting.pop(0)
        addresses = await _addresses(parent, listed_in)
        for path, identity in (await parent.objects(linked_in)).items() if addresses else ():
            if not identity.startswith(_GITLINK) or path not in addresses:
                continue
            address, pinned = resolve(parent_url, addresses[path]), identity.removeprefix(_GITLINK)
            try:
                if depth > MAX_DEPTH or len(found) >= MAX_SUBMODULES:
                    raise OvernightError("", f"The limit is {MAX_SUBMODULES} submodules, {MAX_DEPTH} deep.")
                own = await fetch(address, pinned)
            except (TransientError, ForbiddenSubmoduleError):
                raise
            except OvernightError as error:
                found.append(Submodule(prefix + path, address, pinned, None, error.message))
            else:
                found.append(Submodule(prefix + path, address, pinned, own))
                waiting.append((f"{prefix}{path}/", depth + 1, own, address, pinned, pinned))
    return found


async def check_out(sandbox: Sandbox, submodules: list[Submodule]) -> None:
    for each in submodules:
        inside = f"git --git-dir={shlex.quote(f'{each.path}/.git')} --work-tree={shlex.quote(each.path)}"
        if not each.mirror or each.commit in await run_git(sandbox, f"{inside} rev-parse HEAD 2> /dev/null || :"):
            continue
        with tempfile.TemporaryDirectory(dir=each.mirror.folder) as scratch:
            await each.mirror.write_bundle(Path(scratch, "bundle"), each.commit)
            await sandbox.upload(Path(scratch, "bundle"), _BUNDLE)
        await run_git(
            sandbox,
            f"""
            git init -q --template= -- {shlex.quote(each.path)}
            {inside} bundle unbundle {_BUNDLE} > /dev/null
            rm {_BUNDLE}
            {inside} checkout -qf --detach {each.commit}
            """,
        )


def resolve(parent_url: str, address: str) -> str:
    if not address.startswith(("./", "../")):
        return address
    root = re.match(r"\w+://[^/]*|[^/:]+:|", parent_url)
    start = root[0] if root else ""
    return start + posixpath.normpath(f"{parent_url[len(start) :]}/{address}")


async def _addresses(mirror: Mirror, commit: str) -> dict[str, str]:
    """By path."""
    if not await mirror.holds(commit, ".gitmodules"):
        return {}
    listing = await git_line(
        mirror.folder, "config", "-z", "--no-includes", "--list", "--blob", f"{commit}:.gitmodules"
    )
    values = dict(entry.partition("\n")[::2] for entry in (listing or "").split("\0"))
    names = [key.removesuffix(".path") for key in values if key.endswith(".path")]
    return {
        os.path.normpath(values[f"{name}.path"]): values[f"{name}.url"]
        for name in names
        if f"{name}.url" in values and values.get(f"{name}.update") != "none"
    }
