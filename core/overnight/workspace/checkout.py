"""Moving commits into and out of a sandbox, as bundles.

The platform keeps its own git folder beside the workspace's, so an agent may commit, switch branches, change git's
configuration or delete `.git` without harming the work that is taken out.
"""

import os
import re
import tempfile
from pathlib import Path

from overnight.errors import OvernightError
from overnight.sandbox.types import STATE, WORKSPACE, FileError, Sandbox
from overnight.text import clip, from_output
from overnight.workspace.mirror import Mirror

MAX_WORK_BYTES = 1024**3
GIT_DIR = f"{STATE}/git"
_TIMEOUT = 1800
_BUNDLE = f"{STATE}/transfer.bundle"
_PRELUDE = f"""set -euo pipefail
export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=Overnight GIT_AUTHOR_EMAIL=overnight@localhost
export GIT_COMMITTER_NAME=Overnight GIT_COMMITTER_EMAIL=overnight@localhost
ours() {{ git --git-dir={GIT_DIR} --work-tree={WORKSPACE} -c gc.auto=0 -c core.safecrlf=false "$@"; }}
"""
# What running tests leaves behind, for repositories whose .gitignore does not say so.
_LITTER = (
    "__pycache__/",
    "*.py[co]",
    "*.egg-info/",
    ".coverage",
    ".coverage.*",
    ".hypothesis/",
    ".mypy_cache/",
    ".nyc_output/",
    ".pytest_cache/",
    ".ruff_cache/",
    ".tox/",
    ".venv/",
    "node_modules/",
)
# Litter only where the repository keeps nothing of its own under that name.
_LITTER_FOLDERS = ("coverage", "htmlcov", "target", "venv")


async def clone(sandbox: Sandbox, mirror: Mirror, commit: str) -> None:
    """Fill an empty workspace."""
    await _send(sandbox, mirror, commit, after=None)
    if boundary := mirror.shallow_commits():
        await sandbox.write_file(f"{STATE}/shallow", boundary)
    await run_git(
        sandbox,
        f"""
        git init -q --bare --template= {GIT_DIR}
        git init -q --template= -b work
        echo {GIT_DIR}/objects > .git/objects/info/alternates
        if [ -e {STATE}/shallow ]; then cp {STATE}/shallow {GIT_DIR}; cp {STATE}/shallow .git; fi
        ours bundle unbundle {_BUNDLE} |
            while read -r id ref; do if [[ $ref = refs/tags/* ]]; then echo "update $ref $id"; fi; done |
            git update-ref --stdin
        rm {_BUNDLE}
        git reset -q --hard {commit}
        cp -p .git/index {GIT_DIR}/index
        """,
    )


async def settle(sandbox: Sandbox, mirror: Mirror, base: str) -> None:
    """Mark everything that set-up wrote as not being the agent's work."""
    listing = f"{STATE}/untracked"
    await run_git(
        sandbox,
        f"""
        ours ls-files -z --others --directory --no-empty-directory --exclude-standard > {listing}
        ours add -u
        ours update-ref refs/settled "$(ours commit-tree "$(ours write-tree)" -p {base} -m Set-up)"
        """,
    )
    made = os.fsdecode(await sandbox.read_file(listing, limit=64 * 1024**2)).split("\0")
    tracked = {path.split("/", 1)[0] for path in await mirror.paths(base)}
    patterns = [
        *_LITTER,
        *(f"/{name}/" for name in _LITTER_FOLDERS if name not in tracked),
        *("/" + re.sub(r"([*?\[\\ ])", r"\\\1", path) for path in made if path and "\n" not in path),
    ]
    for git_dir in (GIT_DIR, ".git"):
        await sandbox.write_file(f"{git_dir}/info/exclude", os.fsencode("\n".join(patterns) + "\n"))


async def switch(sandbox: Sandbox, mirror: Mirror, base: str, commit: str) -> None:
    """Move a workspace from `base` to a descendant, keeping what set-up wrote where the two agree."""
    await _send(sandbox, mirror, commit, after=base)
    await run_git(
        sandbox,
        f"""
        ours bundle unbundle {_BUNDLE}
        rm {_BUNDLE}
        git checkout -q -B work {commit} || git checkout -qf -B work {commit}
        """,
    )


async def start_from(sandbox: Sandbox, mirror: Mirror, base: str, start: str) -> None:
    """Move a workspace that `settle` left at `base` to a descendant, from which work is then counted."""
    await switch(sandbox, mirror, base, start)
    # A folder that was litter at `base` may be the repository's own by now.
    await run_git(sandbox, f"ours read-tree {start}\nrm {GIT_DIR}/info/exclude")
    await settle(sandbox, mirror, start)


async def reapply(sandbox: Sandbox, mirror: Mirror, commit: str, *, has_parent: bool = False) -> list[str]:
    """Make a commit's changes again, uncommitted. Returns the paths in conflict, which are left with markers."""
    await _send(sandbox, mirror, commit, after=f"{commit}^" if has_parent else None)
    conflicts = await run_git(
        sandbox,
        f"""
        ours bundle unbundle {_BUNDLE} > /dev/null
        rm {_BUNDLE}
        git reset -q --hard
        git cherry-pick --no-commit {commit} > /dev/null 2>&1 || test -n "$(git ls-files --unmerged)"
        git diff -z --name-only --diff-filter=U | while IFS= read -rd '' path; do printf '%s\\n' "$path"; done
        git reset -q
        """,
    )
    return conflicts.splitlines()


async def take_work(sandbox: Sandbox, mirror: Mirror, base: str) -> str | None:
    """Commit, in the mirror, what changed in the workspace since set-up. None when nothing did."""
    await run_git(
        sandbox,
        f"""
        rm -f {GIT_DIR}/index.lock {GIT_DIR}/refs/work.lock
        # A repository inside the workspace would be committed as a broken submodule.
        ours ls-files -z --others --exclude-standard |
            while IFS= read -rd '' path; do if [[ $path = */ ]]; then printf ':!%s\\0' "$path"; fi; done |
            ours add -A --pathspec-from-file=- --pathspec-file-nul
        ours update-ref refs/work "$(ours commit-tree "$(ours write-tree)" -p refs/settled -m Work)"
        ours bundle create -q {_BUNDLE} refs/work ^{base}
        """,
    )
    with tempfile.TemporaryDirectory(dir=mirror.folder) as scratch:
        try:
            await sandbox.download(_BUNDLE, Path(scratch, "work"), limit=MAX_WORK_BYTES)
        except FileError as error:
            raise OvernightError("workspace_failed", f"The changes could not be taken out: {error.message}") from None
        work = await mirror.read_bundle(Path(scratch, "work"))
    commit = await mirror.graft(base, work, [change.path for change in await mirror.changes(f"{work}^", work)])
    if not await mirror.changes(base, commit):
        return None
    await mirror.keep(commit)
    return commit


async def run_git(sandbox: Sandbox, script: str) -> str:
    """Run a script in which `ours` is git on the platform's own folder."""
    result = await sandbox.run(_PRELUDE + script, timeout=_TIMEOUT)
    output = from_output(result.head + result.tail)
    if not result.ok:
        reason = clip(output.strip(), 1000)
        raise OvernightError("workspace_failed", f"git failed in the sandbox ({result.ending}): {reason}")
    return output


async def _send(sandbox: Sandbox, mirror: Mirror, commit: str, after: str | None) -> None:
    with tempfile.TemporaryDirectory(dir=mirror.folder) as scratch:
        await mirror.write_bundle(Path(scratch, "bundle"), commit, after=after)
        await sandbox.upload(Path(scratch, "bundle"), _BUNDLE)
