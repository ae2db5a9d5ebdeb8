import subprocess
import sys
import venv

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tox") / "venv"  # A sandbox cannot enter the private folder itself.
    venv.create(folder, symlinks=True)
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", folder, "install", "-q", "--no-compile", "tox"], check=True
    )
    return [folder / "bin"]


async def test_tox_carries_the_hook(check):
    files = {
        "tox.ini": "[testenv]\nskip_install = true\nset_env = PYTHONPATH = src\ncommands = python -m unittest",
        "src/calc.py": "",
        "test_a.py": "import calc, unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass",
    }
    run = await check("VIRTUALENV_NO_SEED=1 tox --no-list-dependencies", files)
    assert (run.tests, run.complete) == ({"test_a.T.test_a": "passed"}, True), run.log
