"""One back end for each module, since surveying the machine takes longer than most of these tests."""

import os
import sys
from pathlib import Path
from textwrap import dedent

import pytest
import pytest_asyncio

from overnight.sandbox.bubblewrap.backend import Bubblewrap
from overnight.sandbox.types import Egress
from overnight.settings import load
from overnight.verify.runners import run_check


@pytest.fixture(scope="module")
def programs():
    """Folders of programs for the sandbox's PATH. A module that needs more overrides this."""
    return []


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def sandboxes(tmp_path_factory, programs):
    async def listed():
        return frozenset()

    folders = [*programs, Path(sys.executable).parent]
    environ = os.environ | {
        "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]]),
        "OVERNIGHT_HOME": str(tmp_path_factory.mktemp("home")),
        "OVERNIGHT_SANDBOX_PATHS": ",".join(str(folder.parent) for folder in folders),
    }
    backend = Bubblewrap(load(environ), listed, environ)
    yield backend
    await backend.close()


@pytest_asyncio.fixture(loop_scope="module")
async def check(sandboxes):
    # This environment's plugins would slow each start of pytest.
    sandbox = await sandboxes.create("test", egress=Egress(), env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})

    async def check(command, files=None, timeout=120):
        for path, text in (files or {}).items():
            await sandbox.write_file(path, dedent(text).encode())
        return await run_check(sandbox, command, timeout=timeout)

    return check
