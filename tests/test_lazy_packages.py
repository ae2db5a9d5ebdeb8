import importlib
import os
import subprocess
import sys

import pytest

from overnight import lazy_packages
from tests.fakes.model import call

PACKAGE = {
    "__init__.py": "from .cheap import Cheap as Renamed\nfrom .costly import Costly\nBOTH = (Renamed, Costly)\n",
    "cheap.py": "class Cheap: ...\n",
    "costly.py": "class Costly: ...\n",
    "apart.py": "",
}
# Each name is taken lazily. Then each package runs as it was written, and must bind the same objects.
COMPARISON = """
import asyncio, sys
from overnight import lazy_packages, settings
from overnight.models import catalog, probe

async def ask():
    return await probe.probe(await catalog.open_model(settings.load().model, settings.load()))

assert asyncio.run(ask()) is None
assert "pydantic_ai.agent" not in sys.modules and "openai.types.batch" not in sys.modules
lazy = [each for each in list(sys.modules.values()) if type(vars(each).get("__loader__")) is lazy_packages._Loader]
from pydantic_ai import Agent
compared = 0
for module in lazy:
    written = {"__name__": module.__name__, "__package__": module.__name__}
    exec(module.__loader__.get_code(module.__name__), written)
    for name, value in written.items():
        if isinstance(value, type) and not name.startswith("_"):
            assert getattr(module, name) is value, (module, name)
            compared += 1
print(compared)
"""


@pytest.fixture
def shop(tmp_path, monkeypatch):
    (tmp_path / "lazy_shop").mkdir()
    for name, text in PACKAGE.items():
        (tmp_path / "lazy_shop" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    lazy_packages.defer.cache_clear()
    lazy_packages.defer("lazy_shop")
    yield importlib.import_module("lazy_shop")
    for name in ("lazy_shop", *(f"lazy_shop.{name}" for name in loaded())):
        del sys.modules[name]


def loaded():
    return {name.partition(".")[2] for name in sys.modules if name.startswith("lazy_shop.")}


def test_only_what_is_asked_for_is_loaded(shop):
    assert not hasattr(shop, "missing")
    assert loaded() == set()
    assert (shop.Renamed.__name__, shop.apart.__name__) == ("Cheap", "lazy_shop.apart")
    assert loaded() == {"cheap", "apart"}


def test_a_name_of_the_packages_own_runs_all_of_it(shop):
    earlier = shop.Renamed

    assert (earlier, sys.modules["lazy_shop"].Costly) == shop.BOTH
    assert not hasattr(shop, "Cheap")


def test_a_provider_answers_without_its_librarys_agents_and_has_the_same_classes(model_server, tmp_path):
    model_server.script(call("ready", word="lantern"))
    environ = os.environ | model_server.environ() | {"OVERNIGHT_HOME": str(tmp_path)}

    assert int(subprocess.check_output([sys.executable, "-c", COMPARISON], env=environ)) > 500
