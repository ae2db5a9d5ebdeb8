"""An agent's edits, laid over the commit that it started from."""

import asyncio
import re

from overnight.index.contents import MAX_FILE_BYTES
from overnight.index.trees import Tree, entries_of, id_of, unbatched
from overnight.redaction import Redactor
from overnight.sandbox.types import Sandbox
from overnight.workspace import edits

_NEW_FILE = re.compile(r":\d+ 100\d+ \w+ (\w+) \w+")


async def with_edits(sandbox: Sandbox, start: Tree, redactor: Redactor) -> Tree:
    """Others share the index, so an id is never taken on a sandbox's word."""
    changes, batch = await edits.read(sandbox, MAX_FILE_BYTES)

    def apply() -> Tree:
        files, loose, contents, fields = dict(start.files), {}, unbatched(batch), entries_of(changes)
        for about, path in zip(fields[::2], fields[1::2], strict=False):
            files.pop(path, None)
            if (found := _NEW_FILE.fullmatch(about)) and found[1] in contents:
                # Embedding may send it to a provider.
                data = redactor.blank(contents[found[1]])
                files[path] = id_of(data, len(found[1]))
                loose[files[path]] = data
        return Tree(start.folder, files, loose)

    return await asyncio.to_thread(apply)
