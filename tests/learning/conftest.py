import os

import pytest

from overnight.runs.learning import consent
from overnight.runs.platform import open_platform
from overnight.settings import load
from tests.learning.school import REPOSITORY, School


@pytest.fixture
async def school(tmp_path, furnish):
    furnish(tmp_path)
    async with open_platform(load(os.environ | {"OVERNIGHT_HOME": str(tmp_path)})) as platform:
        await platform.database.write(lambda session: consent.set_enabled(session, REPOSITORY, True))
        yield School(platform)
