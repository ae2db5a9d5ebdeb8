import os
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from overnight.sandbox.types import Egress
from overnight.settings import load
from overnight.verify.runners import run_check


@pytest.fixture
def programs():
    """Folders of programs for the sandbox's PATH. A module that needs more overrides this."""
    return []


@pytest.fixture
def settings(tmp_path, monkeypatch, programs):
    # It differs for each test, and a new environment makes the back end look for package mirrors again.
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    folders = [*programs, Path(sys.executable).parent]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    shown = ",".join(str(folder.parent) for folder in folders)
    return load(os.environ | {"OVERNIGHT_HOME": str(tmp_path / "home"), "OVERNIGHT_SANDBOX_PATHS": shown})


@pytest.fixture
def check(sandbox):
    async def check(command, files=None, timeout=120):
        for path, text in (files or {}).items():
            await sandbox.write_file(path, dedent(text).encode())
        return await run_check(sandbox, command, timeout=timeout)

    return check


@pytest.fixture
async def sandbox(sandboxes):
    # This environment's plugins would treble the time that each pytest takes to start.
    return await sandboxes.create("test", egress=Egress(), env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
