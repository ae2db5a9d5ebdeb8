"""Listens to the result object of unittest's text runner, which Django's and most others are built on."""

# Importing pathlib would slow every start of Python.
# ruff: noqa: PTH119, PTH122

import sys
from os.path import abspath, basename, splitext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def describe(test: "Any") -> "tuple[str, str, bool]":
    """The id, the file, and whether it stands for tests that could not run."""
    if type(test).__name__ == "_SubTest":
        test = test.test_case
    kind, id = type(test), test.id()
    if kind.__module__ == "unittest.loader":
        return test._testMethodName, "", True
    if kind.__name__ == "_ErrorHolder":  # Named like "setUpClass (test_calc.CalcTest)".
        return id.partition("(")[2].rstrip(")") or id, "", True
    path = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    if id.startswith("__main__.") and path:
        id = splitext(basename(path))[0] + id[len("__main__") :]
    return id, path and abspath(path), False


def listen(result: "Any", method: str, events: "Any") -> None:
    original = getattr(result, method)

    def add(test: "Any", *args: "Any", **kwargs: "Any") -> "Any":
        if method != "addSubTest" or (*args, *kwargs.values())[-1] is not None:
            id, path, unloaded = describe(test)
            events.test(id, OUTCOMES[method], path, unloaded)
        return original(test, *args, **kwargs)

    setattr(result, method, add)


def attach(module: "Any", events: "Any") -> None:
    original = module.TextTestRunner.run

    def run(self: "Any", test: "Any") -> "Any":
        if not events.begin():
            return original(self, test)
        make = self._makeResult

        def make_result() -> "Any":
            self._makeResult = make
            result = make()
            for method in OUTCOMES:
                if hasattr(result, method):
                    listen(result, method, events)
            return result

        self._makeResult = make_result
        complete = False
        try:
            expected = test.countTestCases() if hasattr(test, "countTestCases") else 0
            result = original(self, test)
            complete = not result.shouldStop or result.testsRun >= expected
            return result
        finally:
            events.end(complete)

    module.TextTestRunner.run = run
