import os
from contextlib import AsyncExitStack

import pytest

from overnight.runs.platform import open_platform
from overnight.settings import load
from tests.fixtures.team import GitHubTeam
from tests.threads.test_triage import EVERYTHING, files
from tests.triage.desk import Desk


@pytest.fixture
async def open_desk(furnish, github, model_server, make_repo, tmp_path):
    async with AsyncExitStack() as stack:

        async def start(terms=EVERYTHING, **settings):
            team, github.page_size = GitHubTeam(github, make_repo(files(terms))), 100
            team.make_labels("bug", "area/shop", "area/till")
            own = {"home": tmp_path / "home", "github_write_seconds": 0, "input_price": 1, "output_price": 1}
            own["github_webhook_secret"] = "so that it listens to threads"
            own = {f"OVERNIGHT_{name.upper()}": str(value) for name, value in (own | settings).items()}
            furnish(tmp_path / "home")
            platform = open_platform(load(os.environ | github.environ() | model_server.environ() | own))
            return Desk(await stack.enter_async_context(platform), team, model_server)

        yield start
