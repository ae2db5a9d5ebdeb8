"""Carries the hooks into tox's environments, which drop the variables that they do not list."""

# Importing pathlib would slow every start of Python.
# ruff: noqa: PTH120

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))


def attach(module: "Any", events: "Any") -> None:
    original = module.ToxEnv.environment_variables.fget

    def environment_variables(self: "Any") -> "Any":
        variables = original(self)
        path = variables.get("PYTHONPATH", "")
        if HERE not in path:
            variables["PYTHONPATH"] = HERE + os.pathsep + path if path else HERE
        return variables

    module.ToxEnv.environment_variables = property(environment_variables)
