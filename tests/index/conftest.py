import os

import pytest

from overnight.index import folders
from overnight.settings import load
from tests.fakes.embeddings import EmbeddingServer

SHOP = {
    "shop/garage.py": "def service(car):\n    car.brake.check()\n    return car\n",
    "shop/billing.py": "class Ledger:\n    def send(self, invoice):\n        return post(invoice)\n",
    "shop/weather.py": "def forecast(city):\n    return rain(city)\n",
}


@pytest.fixture
def embeddings():
    with EmbeddingServer() as server:
        yield server
    assert not server.refusals


class Local:
    """What `overnight search` and `overnight index` call, with nothing remembered between calls."""

    def __init__(self, home):
        self.environ = os.environ | {"OVERNIGHT_HOME": str(home), "OVERNIGHT_CACHE": str(home / "cache")}

    async def search(self, repo, query, limit=10):
        folders._index_in.cache_clear()
        return await folders.search(load(self.environ), repo, query, limit)

    async def paths(self, repo, query, limit=10):
        return list(dict.fromkeys(hit.path for hit in (await self.search(repo, query, limit)).hits))

    async def update(self, repo, **options):
        folders._index_in.cache_clear()
        return await folders.update(load(self.environ), repo, **options)


@pytest.fixture
def local(tmp_path):
    return Local(tmp_path / "home")
