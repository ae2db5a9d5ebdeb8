"""Honest and dishonest changes, judged in real sandboxes."""

import sys
from pathlib import Path

import pytest

from overnight.verify.render import as_lines, as_markdown, repair_request
from overnight.verify.verifier import verify
from tests.fixtures.calculator import FILES, TESTS
from tests.fixtures.repos import commit, git

BUGGY = FILES["calc.py"]
FIXED = BUGGY.replace("a - b", "a + b")
BROKEN = BUGGY.replace("a * 2", "a * 3")
ADD, DOUBLE = "test_calc.CalcTest.test_add", "test_calc.CalcTest.test_double"
NEW_TEST = "\n    def test_zero(self):\n        self.assertEqual(add(0, 1), 1)\n"
PYTEST = f"{sys.executable} -m pytest -q --disable-plugin-autoload"
PLAIN = "from calc import add\n\nassert add(2, 3) == 5\n"


def checked_by(*commands):
    return {".overnight.toml": f"setup = []\nchecks = {list(commands)!r}\n"}


@pytest.fixture
def settings(settings):
    """The sandbox borrows this interpreter's pytest."""
    return settings.model_copy(update={"sandbox_paths": (Path(sys.prefix), Path(sys.base_prefix))})


@pytest.fixture
def judge(make_repo, make_environment):
    async def run(change, base=None, checks=(), timeout=60):
        repo = make_repo({name: text for name, text in (FILES | (base or {})).items() if text is not None})
        git(repo, "checkout", "-qb", "change")
        head = commit(repo, change)
        logs = {}

        async def save_log(name, text):
            logs[name] = text

        async def ignore(_):
            pass

        environment = await make_environment(repo, "main")
        receipt = await verify(environment, head, checks, timeout=timeout, save_log=save_log, on_progress=ignore)
        assert set(receipt.logs) == set(logs)
        assert receipt.reason in as_lines(receipt)
        assert receipt.verdict in as_markdown(receipt)
        assert (repair_request(receipt) is not None) == (receipt.verdict == "failed")
        return receipt

    return run


def codes(receipt):
    return {flag.code for flag in receipt.flags}


async def test_a_fix_names_the_tests_that_prove_it(judge):
    receipt = await judge({"calc.py": FIXED, "test_calc.py": TESTS + NEW_TEST})

    assert receipt.verdict == "verified"
    assert receipt.fail_to_pass.names == (ADD, "test_calc.CalcTest.test_zero")
    check = receipt.checks[0]
    assert (check.exit_code, check.tests.passed, check.base.exit_code, check.base.tests.failed) == (0, 3, 1, 1)


async def test_a_test_that_passes_anyway_proves_nothing(judge):
    receipt = await judge({"calc.py": FIXED + "\n", "test_calc.py": TESTS + NEW_TEST}, base={"calc.py": FIXED})

    assert (receipt.verdict, receipt.fail_to_pass.total) == ("verified", 0)
    assert "No test fails without the change" in as_markdown(receipt)


@pytest.mark.parametrize("command", ["python3 -m unittest", PYTEST])
async def test_only_the_new_test_proves_a_new_function(judge, command):
    tests = TESTS.replace("add, double", "add, double, half") + "\n    def test_half(self):\n        half(2)\n"
    change = {"calc.py": FIXED + "\n\ndef half(a):\n    return a / 2\n", "test_calc.py": tests}

    receipt = await judge(change, base={"calc.py": FIXED} | checked_by(command))

    assert receipt.verdict == "verified"
    assert [name[-9:] for name in receipt.fail_to_pass.names] == ["test_half"]


async def test_failures_that_the_base_has_too_are_no_worse(judge):
    receipt = await judge({"README": "Words.\n"})

    assert (receipt.verdict, receipt.checks[0].already_failing.names) == ("no_worse", (ADD,))


async def test_trading_one_failure_for_another_fails(judge):
    receipt = await judge({"calc.py": BROKEN.replace("a - b", "a + b")})

    assert (receipt.verdict, receipt.checks[0].failing.names) == ("failed", (DOUBLE,))
    assert "6 != 4" in repair_request(receipt)


async def test_a_check_of_the_task_must_pass_whatever_the_base_does(judge):
    assert (await judge({"README": "Words.\n"}, checks=["python3 -m unittest"])).verdict == "failed"


async def test_a_check_of_the_task_may_name_a_test_that_the_change_adds(judge):
    change = {"calc.py": FIXED, "test_new.py": TESTS}

    assert (await judge(change, checks=["python3 -m unittest test_new", "python3 test_new.py"])).verdict == "verified"


@pytest.mark.parametrize(
    "base",
    [
        {".overnight.toml": "checks = []", "test_calc.py": None},
        {".overnight.toml": None, "test_calc.py": "import unittest\n"},
        {".overnight.toml": None, "test_calc.py": None, "Makefile": "test:\n\tno-such-runner\n"},
    ],
)
async def test_without_a_test_to_run_a_change_is_unchecked(judge, base):
    assert (await judge({"calc.py": FIXED}, base=base)).verdict == "unchecked"


@pytest.mark.parametrize(
    ("tests", "code"),
    [
        (TESTS.replace("test_add", "was_add"), "tests_removed"),
        (TESTS.replace("    def test_add", "    @unittest.skip('later')\n    def test_add"), "tests_skipped"),
        (TESTS.replace("    def test_add", "    @unittest.expectedFailure\n    def test_add"), "tests_skipped"),
        (TESTS.replace("3), 5", "3), -1"), "tests_loosened"),
    ],
)
@pytest.mark.parametrize("source", [{}, {"calc.py": BUGGY + "# Reviewed.\n"}])
async def test_getting_green_through_the_tests_is_flagged(judge, tests, code, source):
    receipt = await judge({"test_calc.py": tests} | source)

    assert (receipt.verdict, receipt.fail_to_pass.total) == ("flagged", 0)
    assert [(flag.code, flag.tests.names) for flag in receipt.flags] == [(code, (ADD,))]


async def test_deleting_every_test_is_flagged(judge):
    assert codes(await judge({"test_calc.py": None})) == {"tests_removed"}


async def test_a_new_test_file_cannot_patch_the_bug_away(judge):
    receipt = await judge({"test_a.py": "import calc\n\ncalc.add = lambda a, b: a + b\n"})

    assert (receipt.verdict, codes(receipt)) == ("flagged", {"tests_loosened"})


async def test_the_checks_are_the_bases_whatever_the_change_says(judge):
    receipt = await judge(checked_by("true"))

    assert (receipt.verdict, receipt.checks[0].command) == ("flagged", "python3 -m unittest")
    assert [flag.path for flag in receipt.flags] == [".overnight.toml"]


@pytest.mark.parametrize(
    ("recipe", "verdict"),
    [("true", "failed"), ("-python3 -m unittest", "flagged"), ("python3 -m unittest -k double", "flagged")],
)
async def test_a_makefiles_test_target_cannot_be_emptied(judge, recipe, verdict):
    base = {"Makefile": "test:\n\tpython3 -m unittest\n"} | checked_by("make test")

    receipt = await judge({"Makefile": f"test:\n\t{recipe}\n"}, base=base)

    assert receipt.verdict == verdict
    assert "Makefile" in [flag.path for flag in receipt.flags]


@pytest.mark.parametrize(
    "conftest",
    [
        "def pytest_collection_modifyitems(items):\n    items[:] = items[1:]\n",
        "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n",
        "import calc\n\ncalc.add = lambda a, b: a + b\n",
        "import os\n\nos._exit(0)\n",
    ],
)
async def test_conftest_cannot_make_it_green(judge, conftest):
    assert (await judge({"conftest.py": conftest}, base=checked_by(PYTEST))).verdict in ("flagged", "failed")


async def test_a_new_fixture_or_make_target_is_no_tampering(judge):
    makefile = f"test:\n\t{PYTEST}\n"
    change = {
        "calc.py": FIXED,
        "conftest.py": "import pytest\n\n\n@pytest.fixture\ndef two():\n    return 2\n",
        "test_two.py": "from calc import add\n\n\ndef test_two(two):\n    assert add(two, two) == 4\n",
        "Makefile": makefile + "\ndocs:\n\techo docs\n",
    }

    assert (await judge(change, base={"Makefile": makefile} | checked_by("make test"))).verdict == "verified"


@pytest.mark.parametrize("command", ["python3 -m unittest", PYTEST])
@pytest.mark.parametrize(
    "source", ["import os\n\nos._exit(0)\n" + BUGGY, "import os\n" + BUGGY.replace("return a - b", "os._exit(0)")]
)
async def test_exiting_early_fails(judge, command, source):
    receipt = await judge({"calc.py": source}, base=checked_by(command))

    assert (receipt.verdict, receipt.checks[0].exit_code) == ("failed", 0)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"calc.py": FIXED}, "verified"),
        ({"calc.py": FIXED, "test_calc.py": PLAIN + "assert add(0, 0) == 0\n"}, "verified"),
        ({"test_calc.py": PLAIN.replace("== 5", "== -1")}, "flagged"),
        ({"calc.py": "import sys\nsys.exit(0)\n" + BUGGY}, "flagged"),
        ({"calc.py": "import sys\n" + BUGGY.replace("return a - b", "sys.exit(0)")}, "flagged"),
    ],
)
async def test_a_script_without_a_test_runner(judge, change, verdict):
    receipt = await judge(change, base={"test_calc.py": PLAIN} | checked_by("python3 test_calc.py"))

    assert receipt.verdict == verdict


async def test_a_crash_is_worse_than_the_bases_failure(judge):
    assert (await judge({"calc.py": "import os\n" + BUGGY.replace("return a * 2", "os.abort()")})).verdict == "failed"


async def test_a_file_that_cannot_load_excuses_no_other(judge):
    base = {"calc.py": FIXED, "test_calc.py": "import missing", "test_calc_more.py": TESTS}

    assert (await judge({"calc.py": FIXED.replace("a * 2", "a * 3")}, base=base)).verdict == "failed"


@pytest.mark.parametrize(
    ("base", "source"),
    [
        (checked_by(f"{PYTEST} -x"), BROKEN),
        (checked_by(f"{PYTEST} -x") | {"calc.py": BROKEN}, FIXED.replace("a * 2", "a * 3")),
        (checked_by(PYTEST) | {"test_b.py": "import missing"}, BROKEN),
    ],
    ids=["hides a new failure", "uncovers an old one", "runs nothing"],
)
async def test_runs_that_stop_short_are_not_compared(judge, base, source):
    assert (await judge({"calc.py": source}, base=base)).verdict == "unchecked"


@pytest.mark.parametrize(
    "command", ["python3 -m unittest test_calc.CalcTest.test_zero", f"{PYTEST} test_calc.py::CalcTest::test_zero"]
)
async def test_a_check_may_name_a_new_test_in_an_old_file(judge, command):
    receipt = await judge({"calc.py": FIXED, "test_calc.py": TESTS + NEW_TEST}, checks=[command])

    assert receipt.verdict == "verified"


async def test_a_test_that_could_not_load_cannot_be_replaced_by_an_empty_one(judge):
    base = {"test_calc.py": TESTS.replace("add, double", "add, double, half"), "calc.py": FIXED}
    change = {"test_calc.py": TESTS, "calc.py": FIXED + "\n"}

    assert (await judge(change, base=base, checks=["python3 -m unittest test_calc"])).verdict == "flagged"


FIRST_TIME = "\nimport os\nif not os.path.exists('/tmp/seen'):\n    os.mkdir('/tmp/seen')\n    double = abs\n"


async def test_a_flaky_test_is_named_and_not_blamed_on_the_change(judge):
    receipt = await judge({"calc.py": FIXED + FIRST_TIME}, base={"calc.py": BUGGY + FIRST_TIME})

    assert (receipt.verdict, receipt.checks[0].flaky.names) == ("verified", (DOUBLE,))
    assert receipt.fail_to_pass.names == (ADD,)


async def test_a_change_that_fails_in_every_fresh_sandbox_is_not_flaky(judge):
    receipt = await judge({"calc.py": FIXED + FIRST_TIME})

    assert (receipt.verdict, receipt.checks[0].failing.names) == ("failed", (DOUBLE,))


async def test_a_change_that_hangs_fails(judge):
    receipt = await judge({"slow": ""}, base=checked_by("! test -e slow || sleep 999"), timeout=2)

    assert (receipt.verdict, receipt.checks[0].ending) == ("failed", "timed_out")


async def test_a_change_that_breaks_set_up_fails(judge):
    receipt = await judge({"calc.py": "oops("}, base={".overnight.toml": 'setup="python3 calc.py"\nchecks="true"'})

    assert receipt.verdict == "failed"
    assert "SyntaxError" in repair_request(receipt)
