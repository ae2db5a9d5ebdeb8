"""A workspace as git objects, and back. All of it runs in the sandbox, so the host never parses a pack.

A git folder of its own turns off line-end conversion and filters, which would alter files' bytes.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from overnight.errors import OvernightError
from overnight.sandbox.types import STATE, WORKSPACE, Sandbox
from overnight.workspace.checkout import GIT_DIR, run_git

MAX_PACK_BYTES = 512 * 1024**2
MAX_CHANGES_LISTED = 200
_MAX_BRANCHES = 200
_MAX_IGNORED_FOLDERS = 300
_RULES = {".gitignore", ".git"}
"""A change to one of these changes what git makes of other paths."""
DIR = f"{STATE}/snapshots"
_PACK = f"{DIR}/transfer.pack"
RAW = f"""
raw() {{
    GIT_OBJECT_DIRECTORY={GIT_DIR}/objects git --git-dir={DIR} --work-tree={WORKSPACE} -c core.quotePath=false "$@"
}}
# Status 1 is for what cannot be added: a file without read permission, or a repository without a commit.
add_all() {{ raw add -A --ignore-errors 2> {DIR}/errors || [ $? = 1 ] || {{ cat {DIR}/errors; false; }}; }}
"""
_SHOW_REFS = (
    '{ read -r head < .git/HEAD && echo "$head" && git --git-dir=.git show-ref --head --heads; } 2> /dev/null || :'
)
_HEAP_STEP = 64 * 1024**2
_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_REF = re.compile(rf"(?m)^(?:ref: refs/heads/\S+|{_ID} (?:HEAD|refs/heads/\S+))$")


@dataclass(frozen=True)
class State:
    tree: str
    refs: str
    """The agent's own HEAD and branches, one on each line."""

    @property
    def objects(self) -> list[str]:
        return [self.tree, *re.findall(rf"(?m)^{_ID}", self.refs)]


async def begin(sandbox: Sandbox, start: str) -> None:
    """Note the files as they are, before any work."""
    await run_git(
        sandbox,
        f"""{RAW}
        git init -q --bare --template= {DIR}
        # Then a step writes only the entries that it changed, and not the whole index.
        printf '[core]\\nsplitIndex = true\\n' >> {DIR}/config
        mkdir {DIR}/info
        echo '* -text -eol -filter -ident -working-tree-encoding' > {DIR}/info/attributes
        cp {GIT_DIR}/info/exclude {DIR}/info/
        if [ -e {GIT_DIR}/shallow ]; then cp {GIT_DIR}/shallow {DIR}; fi
        raw read-tree {start}
        add_all
        raw write-tree > {DIR}/baseline
        """,
    )


class Lookout:
    """As `look`, but git sees only the paths that the runner says have changed. The first look is a whole one."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._state: State | None = None
        self._can_watch = True

    async def look(self) -> State:
        # The runner tells of a change once, so after a look that failed the next must be whole.
        earlier, self._state = self._state, None
        changed = await self._sandbox.changes() if earlier and self._can_watch else None
        paths = [path for path in changed or () if path.partition("/")[0] != ".git"]
        if changed is None or any(_RULES.intersection(path.split("/")) for path in paths):
            self._can_watch = self._can_watch and await self._sandbox.watch(await _ignored_folders(self._sandbox))
            self._state = await look(self._sandbox)
        elif earlier and changed:
            has_same_refs = paths == changed and "." not in paths
            self._state = await look(self._sandbox, paths, earlier.refs if has_same_refs else None)
        else:
            self._state = earlier
        assert self._state, "only a watched workspace is said to be unchanged"
        return self._state


async def _ignored_folders(sandbox: Sandbox) -> list[str]:
    # The first command also lists a folder that merely holds nothing but ignored files so far.
    listing = await run_git(
        sandbox,
        f"""{RAW}
        {{ raw ls-files --others --ignored --exclude-standard --directory | sed -n 's|/$||p' |
            raw check-ignore --no-index --stdin | sed -n 1,{_MAX_IGNORED_FOLDERS}p; }} 2> /dev/null || :
        """,
    )
    return listing.split("\n")[:-1]


async def look(sandbox: Sandbox, only: Sequence[str] | None = None, refs: str | None = None) -> State:
    """`refs`: if they are known already."""
    add = "add_all"
    if only is not None:
        # Threads pay only for a whole look.
        git = "raw --literal-pathspecs" if "." in only else "raw --literal-pathspecs -c core.preloadIndex=false"
        # Git refuses some paths, such as an ignored file that is gone.
        some = f"{git} add -A --ignore-errors -- {shlex.join(only)} 2> /dev/null"
        add = f"{some} || [ $? = 1 ] || add_all" if only else ""
    output = await run_git(
        sandbox,
        f"""{RAW}
        # A third of the time that git takes with a large index is page faults.
        export GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad={_HEAP_STEP}
        if [ -e {DIR}/index.lock ]; then rm {DIR}/index.lock; fi
        {add}
        raw write-tree
        {_SHOW_REFS if refs is None else ""}
        """,
    )
    if not (tree := re.match(_ID, output)):
        raise OvernightError("workspace_failed", "git gave no tree for the workspace.")
    return State(tree[0], "\n".join(_REF.findall(output)[:_MAX_BRANCHES]) if refs is None else refs)


async def pack(sandbox: Sandbox, state: State, start: str, after: State | None) -> tuple[bytes, str]:
    """The objects that `start` and `after` lack, and the list of changed files."""
    known = [start, f"{start}^{{tree}}", *(after.objects if after else ())]
    revisions = shlex.join([*state.objects, *(f"^{each}" for each in known)])
    changes = await run_git(
        sandbox,
        f"""{RAW}
        # Neither command needs the index, and both would read it.
        export GIT_INDEX_FILE={DIR}/no-index
        if [ -d .git/objects ]; then export GIT_ALTERNATE_OBJECT_DIRECTORIES={WORKSPACE}/.git/objects; fi
        printf '%s\\n' {revisions} | raw pack-objects -q --revs --stdout > {_PACK}
        raw diff-tree -r --name-status "$(< {DIR}/baseline)" {state.tree} | sed -n 1,{MAX_CHANGES_LISTED}p
        """,
    )
    return await sandbox.read_file(_PACK, limit=MAX_PACK_BYTES), changes


async def unpack(sandbox: Sandbox, data: bytes) -> None:
    piece = 64 * 1024**2
    names = [f"{_PACK}.{offset}" for offset in range(0, len(data), piece)]
    for index, name in enumerate(names):
        await sandbox.write_file(name, data[index * piece : (index + 1) * piece])
    await run_git(sandbox, f"cat {' '.join(names)} | ours index-pack --stdin\nrm {' '.join(names)}")


async def check_out(sandbox: Sandbox, state: State) -> None:
    """Make a workspace that `begin` has just seen match a state whose objects are unpacked."""
    lines = [line.split() for line in state.refs.splitlines()]
    updates = [["git", "update-ref", "--no-deref", ref, commit] for commit, ref in lines if commit != "ref:"]
    updates += [["git", "symbolic-ref", "HEAD", ref] for mark, ref in lines if mark == "ref:"]
    # The agent may have left its refs in a state that git refuses to recreate; the files matter more.
    refs = "".join(f"{shlex.join(words)} || :\n" for words in updates)
    await run_git(sandbox, f"{RAW}\nraw read-tree --reset -u {state.tree}\n{refs}git reset -q || :")
