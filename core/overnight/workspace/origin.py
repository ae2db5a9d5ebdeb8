"""Fetching from and pushing to the repository that a person named."""

import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from overnight.errors import InputError, OvernightError, TransientError, UnreachableError
from overnight.workspace.git import GitError, git, git_line
from overnight.workspace.location import Location
from overnight.workspace.mirror import Mirror

_NETWORK_TROUBLE = re.compile(
    r"could not resolve|failed to connect|unable to connect|connection (refused|reset|closed)|timed out|early eof"
    r"|empty reply|(error:|http) (5\d\d|429)|cannot lock ref.*\.lock",
    re.IGNORECASE,
)
_NOT_ALLOWED = re.compile(r"authentication|could not read username|permission|error: 40[13]", re.IGNORECASE)
_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_CREDENTIALS_FIX = (
    "Check that the GitHub App is installed on it, or GITHUB_TOKEN or GITEA_TOKEN, or else git's own credentials."
)

Authorization = Callable[[], Awaitable[str | None]]
"""Asked before each transfer, because tokens expire."""


@dataclass(frozen=True)
class Start:
    commit: str
    branch: str | None
    """What a pull request targets: the ref if it is a branch, else the default branch."""
    branches: frozenset[str]
    default: str | None = None
    is_checked_out: bool = False


class Origin:
    def __init__(
        self, location: Location, mirror: Mirror, authorization: Authorization | None = None, *, anonymous: bool = False
    ) -> None:
        """`anonymous`: this machine's own credentials are not for this repository."""
        self.mirror = mirror
        self._location = location
        self._authorization = authorization
        self._anonymous = anonymous

    async def fetch(self, ref: str | None) -> Start:
        """Bring the commit that work starts from into the mirror."""
        try:
            async with self.mirror.lock:
                start = await (self._fetch_local(ref) if self._location.is_local else self._fetch_remote(ref))
        except GitError as error:
            is_down = _NETWORK_TROUBLE.search(error.output)
            fix = "Check that the server is up." if is_down else _CREDENTIALS_FIX
            raise (UnreachableError if is_down else InputError)(
                "repository_access",
                f"Could not read {self._location.url}. Check the address. {fix} git said: {error.output}",
            ) from None
        await self.mirror.keep(start.commit)
        return start

    async def recover(self, commit: str) -> None:
        """Fetch a commit that another mirror has seen, even if no branch leads to it any longer."""
        url = self._location.url
        try:
            async with self.mirror.lock:
                if not self._location.is_local:
                    await self._transfer("fetch", "-q", "--prune", "--update-shallow", url, *_BRANCHES_AND_TAGS)
                await self._transfer("fetch", "-q", "--update-shallow", url, f"+{commit}:refs/overnight/{commit}")
        except GitError as error:
            self._raise_if_passing(error)
            message = f"Could not fetch {commit[:12]} from {url}. {_CREDENTIALS_FIX} git said: {error.output}"
            raise OvernightError("repository_access", message) from None

    async def fetch_pull(self, number: int, head: str) -> None:
        """By number, since a fork's branch is not here, and may have the name of one that is."""
        if await self.mirror.has(head):
            return
        try:
            async with self.mirror.lock:
                await self._transfer("fetch", "-q", self._location.url, f"refs/pull/{number}/head")
            await self.mirror.keep(head)
        except GitError as error:
            message = f"The pull request's head, {head[:12]}, cannot be fetched. Try again. git said: {error.output}"
            raise UnreachableError("pr_resolution_failed", message) from None

    async def push(self, commit: str, branch: str, expected: str | None = None) -> None:
        """Only ever forward, so commits that a person added stay. With `expected`, so do those that they removed."""
        ref, is_step = f"refs/heads/{branch}", expected and expected != commit
        is_step = is_step and await self.mirror.merge_base(commit, expected or "") == expected
        lease = [f"--force-with-lease={ref}:{expected}"] if is_step else []
        try:
            await self._transfer("push", "--no-follow-tags", *lease, self._location.url, f"{commit}:{ref}")
        except GitError as error:
            self._raise_if_passing(error)
            # Curl sends a push again if its answer is lost, and the server then refuses it because of the first.
            if "rejected]" not in error.output or not await self._has(commit, branch):
                fix = f" {_CREDENTIALS_FIX}" if _NOT_ALLOWED.search(error.output) else ""
                if "[rejected]" in error.output:
                    fix = (
                        " A person has moved or deleted the branch. A follow-up applies the work to what is there now."
                    )
                message = f"The push of {branch} was refused.{fix} git said: {error.output}"
                raise OvernightError("push_refused", message) from None

    async def tip(self, branch: str) -> str | None:
        """Fetch one branch. None if it is gone."""
        ref = f"refs/heads/{branch}"
        try:
            async with self.mirror.lock:
                await self._transfer("fetch", "-q", self._location.url, f"+{ref}:{ref}")
                return await git_line(self.mirror.folder, "rev-parse", ref)
        except GitError as error:
            if "couldn't find remote ref" in error.output:
                return None
            self._raise_if_passing(error)
            message = f"Could not read {self._location.url}. {_CREDENTIALS_FIX} git said: {error.output}"
            raise OvernightError("repository_access", message) from None

    async def _has(self, commit: str, branch: str) -> bool:
        tip = await self.tip(branch)
        return tip is not None and await self.mirror.merge_base(commit, tip) == commit

    def _raise_if_passing(self, error: GitError) -> None:
        if _NETWORK_TROUBLE.search(error.output) and "[remote rejected]" not in error.output:
            raise TransientError(
                "repository_unreachable", f"Could not reach {self._location.url}: {error.output}"
            ) from None

    async def _fetch_local(self, ref: str | None) -> Start:
        folder = Path(self._location.url)
        words = ("for-each-ref", "--format=%(HEAD)%(objectname) %(refname)", "refs/heads", "refs/tags")
        listed = os.fsdecode(await git(folder, *words, as_user=True))
        branches = frozenset(re.findall(r"(?m)^.\w+ refs/heads/(.+)$", listed))
        head = re.search(r"(?m)^\*(\w+) refs/heads/(.+)$", listed)
        current = head[2] if head else await git_line(folder, "symbolic-ref", "--short", "HEAD", as_user=True)
        commit = head[1] if head and not ref else await self._resolve(folder, ref, branches, "HEAD")
        # A fetch also brings the tags, and the history that a shallow clone has gained.
        wanted = (commit, re.findall(r"(?m)^.\w+ refs/tags/.+$", listed))
        if wanted != self.mirror.last_fetched or self.mirror.shallow_commits():
            await self._transfer("fetch", "-q", "--update-shallow", str(folder), f"+{commit}:refs/overnight/{commit}")
            self.mirror.last_fetched = wanted
        branch = ref if ref in branches else current
        trees = await git_line(folder, "worktree", "list", "--porcelain", as_user=True) or ""
        return Start(commit, branch, branches, current, f"branch refs/heads/{branch}" in trees.splitlines())

    async def _fetch_remote(self, ref: str | None) -> Start:
        url = self._location.url
        listed = os.fsdecode(await self._transfer("ls-remote", "--symref", url, "HEAD", "refs/heads/*"))
        branches = frozenset(re.findall(r"^\w+\trefs/heads/(\S+)$", listed, re.MULTILINE))
        default = next(iter(re.findall(r"^ref: refs/heads/(\S+)\tHEAD$", listed, re.MULTILINE)), None)
        if branches:
            await self._transfer("fetch", "-q", "--prune", "--update-shallow", url, *_BRANCHES_AND_TAGS)
        ref = None if ref == "HEAD" else ref
        commit = await self._resolve(self.mirror.folder, ref, branches, f"refs/heads/{default}")
        return Start(commit, ref if ref in branches else default, branches, default)

    async def _resolve(self, folder: Path, ref: str | None, branches: frozenset[str], default: str) -> str:
        # Git would prefer a tag to a branch of the same name.
        name = f"refs/heads/{ref}" if ref in branches else ref or default
        words = ("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")
        commit = await git_line(folder, *words, as_user=True)
        if commit and commit.isalnum():
            return commit
        url = self._location.url
        if not branches:
            raise InputError("repository_empty", f"{url} has no commits. Make a first commit, then try again.")
        cause = f"has no branch, tag or commit {ref!r}" if ref else "has no commit at HEAD"
        some = ", ".join(sorted(branches)[:8])
        raise InputError("invalid_branch_name", f"{url} {cause}. Start from one of its branches, such as: {some}")

    async def _transfer(self, *words: str) -> bytes:
        # The user's hooks are meant for their own clones. A stalled transfer should fail, not hang.
        config = ["-c", f"core.hooksPath={os.devnull}", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=300"]
        env = {"GIT_DIR": str(self.mirror.folder)}
        if self._anonymous:
            config += ("-c", "credential.helper=")
            env["GIT_ALLOW_PROTOCOL"] = "http:https:git"
        if self._authorization and (authorization := await self._authorization()):
            # In the environment, because anyone on the machine can read a process's arguments.
            index = int(os.environ.get("GIT_CONFIG_COUNT", "0"))
            env |= {
                "GIT_CONFIG_COUNT": str(index + 1),
                f"GIT_CONFIG_KEY_{index}": f"http.{self._location.url}.extraHeader",
                f"GIT_CONFIG_VALUE_{index}": f"Authorization: {authorization}",
            }
        return await git(self.mirror.folder, *config, *words, env=env, as_user=True)


async def repository_root(folder: Path) -> Path:
    """The repository that a folder is in."""
    fix = "Give the path of a git repository, or run `git init` there and make a commit."
    if not os.path.isdir(folder):
        raise InputError("repository_access", f"There is no folder {folder}. {fix}")
    try:
        git_dir = await git(folder, "rev-parse", "--absolute-git-dir", as_user=True)
    except GitError as error:
        cause = "is not a git repository" if "not a git repository" in error.output else f"is closed: {error.output}"
        raise InputError("repository_access", f"{folder} {cause}. {fix}") from None
    top = await git_line(folder, "rev-parse", "--show-toplevel", as_user=True)
    return Path(top or os.fsdecode(git_dir).removesuffix("\n"))


async def uncommitted_paths(folder: Path) -> list[str]:
    # Without that option, `status` would rewrite the user's index.
    words = ("--no-optional-locks", "-c", "core.fsmonitor=false", "status", "--porcelain", "-z", "--no-renames")
    listing = await git_line(folder, *words, as_user=True) or ""
    return [entry[3:] for entry in listing.split("\0") if entry]
