import pytest

from overnight.forge.access import Forges
from overnight.settings import load
from overnight.store.database import Database
from overnight.store.keyring import Keyring


@pytest.fixture
def forges(tmp_path, furnish):
    """Makes an installation's `Forges` from its variables. All share one database."""
    database = Database(furnish(tmp_path))

    def make(environ):
        settings = load({"OVERNIGHT_HOME": str(tmp_path / "home"), "OVERNIGHT_GITHUB_WRITE_SECONDS": "0"} | environ)
        return Forges(settings, database, Keyring(database, settings))

    yield make
    database.close()


@pytest.fixture
async def connect(forges):
    opened = []

    async def connect(url, environ):
        opened.append(await forges(environ).open(url))
        return opened[-1]

    yield connect
    for forge in opened:
        await forge.close()
