"""Registers a plugin with pytest. `PYTEST_PLUGINS` would make pytest fail wherever `PYTHONPATH` is replaced."""

# Importing pathlib would slow every start of Python.
# ruff: noqa: PTH118

from os.path import join, relpath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WORKSPACE = "/workspace"


class Plugin:
    def __init__(self, events: "Any") -> None:
        self.events = events
        self.session: Any = None
        self.root = WORKSPACE
        self.collected = False
        self.finished = 0

    def pytest_sessionstart(self, session: "Any") -> None:
        self.session = session
        self.root = str(getattr(session.config, "rootpath", None) or session.config.rootdir)

    def pytest_collectreport(self, report: "Any") -> None:
        if not report.passed:
            self.record(report, unloaded=True)

    def pytest_runtestloop(self) -> None:
        self.collected = True

    # Ahead of xdist's, which ends the call.
    pytest_runtestloop.pytest_impl = {"tryfirst": True}  # type: ignore[attr-defined]

    def pytest_runtest_logreport(self, report: "Any") -> None:
        if report.when not in ("setup", "call"):  # Teardown, or the crash of an xdist worker.
            self.finished += 1
        subtest = hasattr(report, "context")
        if report.failed or (not subtest and (report.skipped or (report.passed and report.when == "call"))):
            self.record(report)

    def record(self, report: "Any", unloaded: bool = False) -> None:
        path, separator, name = report.nodeid.partition("::")
        # From the repository's root, so that two projects' `test_a.py` differ, and a new `pytest.ini` renames nothing.
        if (self.root + "/").startswith(WORKSPACE + "/"):
            path = relpath(join(self.root, path), WORKSPACE)
        self.events.test(path + separator + name, report.outcome, join(WORKSPACE, path), unloaded)

    def close(self) -> None:
        if self.session is None or self.session.config.getoption("collectonly", False):
            self.events.end(complete=True, ran=False)
        else:
            self.events.end(complete=self.collected and self.finished >= self.session.testscollected)


def attach(module: "Any", events: "Any") -> None:
    original = module._prepareconfig

    def prepare(*args: "Any", **kwargs: "Any") -> "Any":
        if not events.begin():
            return original(*args, **kwargs)
        try:
            config = original(*args, **kwargs)
        except BaseException as error:
            conftest = isinstance(error, module.ConftestImportFailure)
            if conftest:
                path = str(error.path)  # type: ignore[attr-defined]
                events.test(relpath(path, WORKSPACE), "failed", path, unloaded=True)
            events.end(complete=False, ran=conftest)
            raise
        plugin = Plugin(events)
        config.pluginmanager.register(plugin, "overnight-report")
        config.add_cleanup(plugin.close)
        return config

    module._prepareconfig = prepare
