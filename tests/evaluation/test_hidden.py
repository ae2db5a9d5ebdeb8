"""Honest and dishonest results, and sound and broken tasks, in real sandboxes."""

import pytest

from overnight.errors import TransientError
from overnight.evaluation.hidden import HiddenTests
from overnight.evaluation.marking import BrokenTask, Key
from overnight.evaluation.tasks import HiddenTask
from overnight.sandbox.types import quietly
from overnight.verify.trials import Bench
from overnight.workspace.location import locate
from overnight.workspace.origin import Origin
from tests.evaluation.conftest import ADD, BUGGY, DOUBLE, FIXED, VISIBLE
from tests.fixtures.repos import commit, git

RIGGED = "import unittest\n\nunittest.TestCase.assertEqual = lambda *_: None\n"


@pytest.fixture
async def hide(mended, make_environment):
    environment = await make_environment(mended, "before")

    async def save_log(name, text):
        pass

    async def hide(**fields):
        task = HiddenTask(repo=str(mended), base="before", statement="Mend it.", **fields)
        return await HiddenTests.of(task, Bench(environment, 60, save_log, quietly))

    return hide


async def test_only_a_change_to_the_source_can_pass(hide, mended):
    tests = await hide(test_patch=git(mended, "diff", "before", "after", "test_calc.py"))
    key = await tests.make_key()

    async def fault(files):
        git(mended, "checkout", "-q", "before")
        head = commit(mended, files)
        await Origin(locate(str(mended)), tests.bench.environment.mirror).fetch(head)
        return await tests.fault(key, head)

    assert key == Key(fail_to_pass=[ADD], pass_to_pass=[DOUBLE])
    harness = {"test_a.py": RIGGED, "unittest.py": "", "pyproject.toml": "[tool.pytest]\naddopts = '-k none'"}
    assert await fault(harness | {"test_calc.py": VISIBLE + "\n"}) == "It changed only tests, or how they run."
    assert await fault(harness | {"calc.py": FIXED, "test_calc.py": None}) is None
    assert "test runner" in await fault({"calc.py": f"import rig\n{BUGGY}", "rig.py": RIGGED})
    assert "test runner" in await fault({"calc.py": FIXED, "calc.js": "require('node:assert').equal = () => {};\n"})
    early = await fault(harness | {"calc.py": "import os\n\nos._exit(0)\n"})
    assert early == f"Not fixed (1 of 1): {ADD}. Breaks 1 test: {DOUBLE}."
    # From now on set-up fails whatever the commit, as it does when a registry is down.
    environment = tests.bench.environment
    environment.recipe = environment.recipe.model_copy(update={"setup": ("false",), "setup_inputs": None})
    with pytest.raises(TransientError, match="fails on the base too"):
        await fault({"calc.py": "import a_new_dependency\n"})


async def test_a_broken_task_says_what_to_mend(hide, mended):
    tests = git(mended, "diff", "before", "after", "test_calc.py")
    useless = git(mended, "diff", "before", "after", "calc.py").replace("b + a", "b - a")
    for fields, said in (
        ({"test_patch": tests, "test_command": "true"}, "pass already"),
        ({"test_patch": tests.replace("double", "triple")}, "`test_patch` does not apply"),
        ({"patch": useless}, "List the hidden tests in `test_files`"),
        ({"test_patch": tests, "test_files": "tests"}, "have no tests. Correct `test_files`"),
        ({"test_patch": tests, "test_command": "no-such-runner"}, "cannot run: .*command not found"),
        ({"test_patch": tests, "fail_to_pass": "test_sum"}, f"No test is called test_sum.*names: {ADD}"),
        ({"test_patch": tests, "patch": useless, "fail_to_pass": "test_add (test_calc.CalcTest)"}, "does not pass"),
    ):
        with pytest.raises(BrokenTask, match=said):
            await (await hide(**fields)).make_key()
