import asyncio
import os

import pytest

from overnight.programs import Program, provide
from overnight.settings import load

pytestmark = pytest.mark.asyncio(loop_scope="module")

FILES = {
    "go.mod": "module m\ngo 1.20\n",
    "a/a_test.go": """
        package a
        import ("fmt"; "testing")
        func TestGood(t *testing.T) { fmt.Print("no newline") }
        func TestSkip(t *testing.T) { t.Skip() }
        func TestTable(t *testing.T) { t.Run("one case", func(t *testing.T) { t.Fail() }) }
    """,
    "broken/b_test.go": "package broken\nvar x int = missing",
    "empty/e.go": "package empty",
    "quits/q_test.go": 'package quits\nimport ("os"; "testing")\nfunc TestMain(m *testing.M) { os.Exit(0) }',
}


@pytest.fixture(scope="module")
def programs():
    go = asyncio.run(provide(Program("go", "go-nocgo"), load(os.environ).cache))
    return [go.parent]


async def test_go(check):
    """One test, since each sandbox compiles the standard library anew."""
    go = "CGO_ENABLED=0 go test -vet=off -gcflags='all=-N -l'"
    for flags in ("", "-v", "-json"):
        run = await check(f"{go} {flags} ./a ./broken ./empty", FILES, timeout=240)
        assert run.tests == {
            "m/a.TestGood": "passed",
            "m/a.TestSkip": "skipped",
            "m/a.TestTable": "failed",
            "m/a.TestTable/one_case": "failed",
            "m/broken": "failed",
        }, run.log
        assert (run.unloaded, run.complete) == ({"m/broken"}, True)
    other = await check("go build ./empty && go vet ./empty")
    assert (other.result.ok, other.log, other.tests) == (True, "", None)
    run = await check(f"{go} ./quits")
    assert (run.result.ok, run.complete) == (True, False)
