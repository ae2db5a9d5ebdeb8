import pytest

from overnight.verify.receipt import Counts

pytestmark = pytest.mark.asyncio(loop_scope="module")

FILES = {"test_a.py": "import pytest\ndef test_good(): pass\ndef test_bad(): 1 / 0\ndef test_skip(): pytest.skip()"}
WRITE = "env -u PYTHONPATH pytest --junitxml=out/report.xml"


async def test_a_report_counts_only_in_the_run_that_wrote_it(check):
    for _ in range(2):
        run = await check(WRITE, FILES)
        assert run.tests == {"test_a.test_good": "passed", "test_a.test_bad": "failed", "test_a.test_skip": "skipped"}
        assert run.counts == Counts(passed=1, failed=1, skipped=1)
    assert (await check("touch out/report.xml; cp out/report.xml copy.xml")).tests is None


async def test_a_committed_report_never_counts(check):
    await check("git init -q && git add -A && git commit -qm First", {"out/report.xml": "<testsuite/>"})
    assert (await check(WRITE, FILES)).tests is None


async def test_a_report_does_not_repeat_what_a_hook_reported(check):
    assert len((await check("pytest --junitxml=report.xml", FILES)).tests) == 3


async def test_a_broken_report_is_incomplete(check):
    run = await check("echo '<testsuite><testcase' > report.xml")
    assert (run.tests, run.complete) == (None, False)
