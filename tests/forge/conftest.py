import pytest

from overnight.forge.hosts import open_forge
from overnight.settings import load


@pytest.fixture
async def connect(tmp_path):
    opened = []

    def connect(url, environ):
        opened.append(open_forge(url, load(environ | {"OVERNIGHT_HOME": str(tmp_path / "home")})))
        return opened[-1]

    yield connect
    for forge in opened:
        await forge.close()
