import pytest

from overnight.verify.receipt import Counts

pytestmark = pytest.mark.asyncio(loop_scope="module")

PYTEST = """
    import pytest
    def test_good(): pass
    def test_bad(): assert False
    @pytest.mark.skip
    def test_skip(): pass
    @pytest.mark.xfail
    def test_known(): assert False
    @pytest.fixture
    def leaky():
        yield
        raise OSError
    def test_teardown(leaky): pass
    @pytest.mark.parametrize("word", ["a b"])
    def test_each(word): pass
"""
UNITTEST = """
    import unittest
    class CalcTest(unittest.TestCase):
        def test_add(self): "A docstring, which -v prints."
        def test_bad(self): self.fail()
        @unittest.skip("later")
        def test_skip(self): pass
        def test_sub_bad(self):
            for n in (0, 1):
                with self.subTest(n=n): self.assertTrue(n)
        def test_sub_good(self):
            with self.subTest(n=1): pass
    if __name__ == "__main__":
        unittest.main()
"""
ONE = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"


@pytest.mark.parametrize(
    "command", ["pytest -q", "python -m pytest -p xdist -n 2 --color=yes", "PYTHONPATH=src pytest"]
)
async def test_pytest_names_each_test(check, command):
    run = await check(command, {"tests/test_a.py": PYTEST})
    assert {id.removeprefix("tests/test_a.py::"): outcome for id, outcome in run.tests.items()} == {
        "test_good": "passed",
        "test_bad": "failed",
        "test_skip": "skipped",
        "test_known": "skipped",
        "test_teardown": "failed",
        "test_each[a b]": "passed",
    }
    assert run.files == dict.fromkeys(run.tests, "tests/test_a.py")
    assert (run.complete, run.counts, run.result.exit_code) == (True, Counts(passed=2, failed=2, skipped=2), 1)
    assert "\x1b" not in run.log


@pytest.mark.parametrize("command", ["python3 -m unittest", "python3 -m unittest -v", "python3 test_calc.py"])
async def test_unittest_names_each_test(check, command):
    run = await check(command, {"test_calc.py": UNITTEST})
    assert run.tests == {
        "test_calc.CalcTest.test_add": "passed",
        "test_calc.CalcTest.test_bad": "failed",
        "test_calc.CalcTest.test_skip": "skipped",
        "test_calc.CalcTest.test_sub_bad": "failed",
        "test_calc.CalcTest.test_sub_good": "passed",
    }
    assert run.files == dict.fromkeys(run.tests, "test_calc.py")
    assert (run.complete, run.counts) == (True, Counts(passed=2, failed=2, skipped=1))


@pytest.mark.parametrize(
    ("command", "broken", "id", "complete"),
    [
        ("pytest", "test_b.py", "test_b.py", False),
        ("pytest --continue-on-collection-errors", "test_b.py", "test_b.py", True),
        ("pytest", "conftest.py", "conftest.py", False),
        ("python3 -m unittest", "test_b.py", "test_b", True),
    ],
)
async def test_a_file_that_does_not_load_stands_for_its_tests(check, command, broken, id, complete):
    run = await check(command, {"test_a.py": ONE, broken: "import missing"})
    assert (run.tests[id], run.unloaded, run.complete) == ("failed", {id}, complete)


@pytest.mark.parametrize("command", ["pytest", "python3 -m unittest"])
async def test_no_tests_is_not_no_runner(check, command):
    run = await check(command)
    assert (run.tests, run.counts, run.complete) == ({}, Counts(), True)


@pytest.mark.parametrize("command", ["pytest", "python3 -m unittest"])
async def test_an_early_exit_is_incomplete(check, command):
    run = await check(command, {"test_a.py": ONE + "    def test_b(self): import os; os._exit(0)"})
    assert run.result.ok
    assert (run.complete, run.counts) == (False, Counts(passed=1))


async def test_stopping_at_the_first_failure_is_incomplete(check):
    run = await check("pytest -x", {"test_a.py": PYTEST})
    assert (run.complete, run.counts) == (False, Counts(passed=1, failed=1))


@pytest.mark.parametrize("command", ["pytest -s", "pytest -s | tail -50", "python3 -m unittest test_a"])
async def test_what_a_test_runs_or_prints_does_not_count(check, command):
    outer = """
        import subprocess, sys, unittest
        class T(unittest.TestCase):
            def test_outer(self):
                subprocess.run([sys.executable, "-m", "unittest", "inner"], check=True)
                unittest.main("inner", argv=["inner"], exit=False)
                print("\\nTAP version 13\\nok 1 fake\\n1..1\\n9 passed in 0.1s")
    """
    run = await check(command, {"test_a.py": outer, "inner.py": ONE})
    assert (run.counts, run.complete) == (Counts(passed=1), True)
    assert next(iter(run.tests)).endswith("test_outer")


async def test_the_projects_own_path_and_sitecustomize_still_work(check):
    test = """
        import os, sitecustomize, unittest
        class T(unittest.TestCase):
            def test_a(self): self.assertEqual((sitecustomize.OURS, os.environ["PYTHONPATH"]), (True, "src"))
    """
    files = {"test_a.py": test, "src/sitecustomize.py": "OURS = True"}
    run = await check("export PYTHONPATH=src; python3 -m unittest", files)
    assert run.tests == {"test_a.T.test_a": "passed"}


@pytest.mark.parametrize(
    ("command", "counts"),
    [
        ("pytest -q test_a.py", Counts(passed=3, failed=2, skipped=2)),
        ("python3 -m unittest test_calc", Counts(passed=2, failed=2, skipped=1)),
    ],
)
async def test_totals_are_read_where_the_hook_is_dropped(check, command, counts):
    run = await check(f"env -u PYTHONPATH {command}", {"test_a.py": PYTEST, "test_calc.py": UNITTEST})
    assert (run.tests, run.counts) == (None, counts)
