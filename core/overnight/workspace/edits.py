"""What an agent has changed in its sandbox so far, committed or not, as git lists and prints it."""

from overnight.sandbox.types import Sandbox
from overnight.workspace.checkout import run_git
from overnight.workspace.packing import DIR, RAW

MAX_BYTES = 32 * 1024**2
_HEADING_BYTES = 100


async def read(sandbox: Sandbox, max_file_bytes: int) -> tuple[bytes, bytes]:
    """The output of `diff-index -z`, and of `cat-file --batch` for as many of the new contents as fit."""
    await run_git(
        sandbox,
        f"""{RAW}
        rm -f {DIR}/index.lock
        add_all
        changes() {{ raw diff-index --cached --no-renames "$@" "$(< {DIR}/baseline)"; }}
        changes -z > {DIR}/changes
        room={MAX_BYTES}
        changes |
            while read -r _ mode _ id _; do if [[ $mode = 100* ]]; then echo "$id"; fi; done |
            raw cat-file --batch-check |
            while read -r id _ size; do
                if ((size <= {max_file_bytes} && size + {_HEADING_BYTES} <= room)); then
                    room=$((room - size - {_HEADING_BYTES}))
                    echo "$id"
                fi
            done |
            raw cat-file --batch > {DIR}/contents
        """,
    )
    changes = await sandbox.read_file(f"{DIR}/changes", limit=MAX_BYTES)
    return changes, await sandbox.read_file(f"{DIR}/contents", limit=MAX_BYTES) if changes else b""
