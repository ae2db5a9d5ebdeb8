import os

import pytest

from overnight.runs.learning import consent
from overnight.runs.platform import open_platform
from overnight.settings import load
from tests.fakes.vllm import Vllm
from tests.learning.school import REPOSITORY
from tests.weights.gym import BASE, MODEL, NOT_A_TRAINER, Gym


@pytest.fixture
def vllm():
    with Vllm() as server:
        yield server


@pytest.fixture
async def gym(tmp_path, vllm, furnish):
    furnish(tmp_path)
    (tmp_path / "served").mkdir()
    (python := tmp_path / "python").write_text(NOT_A_TRAINER % "kill -9 $$")
    python.chmod(0o755)
    given = {"HOME": tmp_path, "MODEL": MODEL, "OPENAI_BASE_URL": vllm.url, "WEIGHTS_BASE": BASE, "WEIGHTS_GROUP": 2}
    given |= {"WEIGHTS_SERVER": "vLLM", "WEIGHTS_FOLDER": tmp_path / "served", "WEIGHTS_PYTHON": python}
    given |= {"WEIGHTS_TASKS": 4, "WEIGHTS_HELD_OUT": 3, "LEARN_MINIMUM": 8}
    async with open_platform(load(os.environ | {f"OVERNIGHT_{k}": str(v) for k, v in given.items()})) as platform:
        await platform.database.write(lambda session: consent.set_enabled(session, REPOSITORY, True))
        yield Gym(platform)
