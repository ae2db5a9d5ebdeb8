import gc
import os
import pkgutil
import signal

import pytest
from hypothesis import settings as hypothesis_settings

from overnight.settings import PREFIX, Connections, load
from tests import fixtures

pytest_plugins = [f"tests.fixtures.{module.name}" for module in pkgutil.iter_modules(fixtures.__path__)]
# One fixture module imports another before pytest has loaded it.
pytest.register_assert_rewrite(*pytest_plugins)

# At the default, Python goes through the libraries' million objects again and again while it imports them.
gc.set_threshold(50_000)

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# A developer's own keys and servers must be out of every test's reach.
for name in list(os.environ):
    if (
        (name.startswith(PREFIX) and name != "OVERNIGHT_CACHE")
        or name.lower() in Connections.model_fields
        or name.startswith("AWS_")
    ):
        del os.environ[name]
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    # Only the tests of search pay for an index, and none downloads a model by accident.
    "OVERNIGHT_EMBED_MODEL": "none",
    "OVERNIGHT_SEARCH_HINTS": "0",
    # A review that no test asked for would take the replies that were scripted for something else.
    "OVERNIGHT_REVIEW": "request",
}


def pytest_collection_finish():
    """All that is loaded by now stays to the end, so the garbage collector need not go through it again."""
    gc.freeze()


@pytest.fixture
def settings(tmp_path):
    return load(os.environ | {"OVERNIGHT_HOME": str(tmp_path / "home")})


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip is a failure: {report.longrepr}"
    return report
