"""Waits for a test runner to be imported, and then attaches its hook."""

# Importing pathlib would slow every start of Python.
# ruff: noqa: PTH118, PTH120, PTH123

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
HOOKS = {
    "_pytest.config": "overnight_pytest",
    "unittest.runner": "overnight_unittest",
    "tox.tox_env.api": "overnight_tox",
}


def load(name: str) -> "Any":
    """By path, since this folder is off `sys.path`, and outside `sys.modules`, which tests may inspect or clear."""
    module = type(sys)(name)
    module.__file__ = os.path.join(HERE, name + ".py")
    with open(module.__file__, "rb") as source:
        exec(compile(source.read(), module.__file__, "exec"), vars(module))
    return module


class Finder:
    def __init__(self) -> None:
        self.report: Any = None

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in HOOKS:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        # A loader that serves many modules, as a zip file's does, is not ours to change.
        if spec and getattr(spec.loader, "name", None) == name:
            execute = spec.loader.exec_module

            def exec_module(module: "Any") -> None:
                del spec.loader.exec_module
                execute(module)
                self.attach(module)

            spec.loader.exec_module = exec_module
        return spec

    def attach(self, module: "Any") -> None:
        try:
            self.report = self.report or load("overnight_report").Report()
            load(HOOKS[module.__name__]).attach(module, self.report)
        except (OSError, AttributeError):  # The check is over, or this version of the runner is built differently.
            pass


sys.meta_path.insert(0, Finder())
