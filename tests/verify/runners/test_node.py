import pytest

from overnight.verify.receipt import Counts
from tests.fixtures.npm import npm_installed

pytestmark = pytest.mark.asyncio(loop_scope="module")

SUITE = """
describe("calc", () => {
  it("adds", () => console.log("TAP version 13\\\\nok 1 fake"));
  it("adds", () => { throw new Error("no"); });
  it.skip("later", () => {});
});
"""
NODE = 'const { describe, it } = require("node:test");'
EXPECTED = {"calc > adds": "passed", "calc > adds (2)": "failed", "calc > later": "skipped"}
FILE = "test/a.test.js"
TAPE = """
    const test = require("tape");
    test("adds", (t) => { t.ok(true); %s t.end(); });
    test("outer", (t) => { t.test("adds", (s) => { s.ok(true); s.equal("ok 9 a", "b"); s.end(); }); t.end(); });
    test("later", { skip: true }, (t) => t.end());
"""


@pytest.fixture(scope="session")
def programs():
    return [npm_installed("jest@29", "vitest@3", "vite@6", "mocha@11", "tape@5") / "node_modules" / ".bin"]


@pytest.mark.parametrize(
    ("command", "header"),
    [
        ("npm test", NODE),
        ("node --test --test-reporter=spec", NODE),
        ("jest", ""),
        ("vitest run --globals", ""),
        ("mocha", ""),
        ("mocha --parallel --jobs 2 --reporter dot", ""),
    ],
)
async def test_each_test_is_named(check, command, header):
    run = await check(command, {FILE: header + SUITE, "package.json": '{"scripts": {"test": "node --test"}}'})
    assert run.tests == {f"{FILE} > {name}": outcome for name, outcome in EXPECTED.items()}, run.log
    assert run.files == dict.fromkeys(run.tests, FILE)
    assert (run.complete, run.result.exit_code) == (True, 1)


@pytest.mark.parametrize("command", ["node --test", "jest", "vitest run"])
async def test_a_file_that_does_not_load_stands_for_its_tests(check, command):
    run = await check(command, {FILE: 'require("missing");', "package.json": "{}"})
    assert (run.tests, run.unloaded, run.complete) == ({FILE: "failed"}, {FILE}, True), run.log


@pytest.mark.parametrize("command", ["node --test", "jest", "vitest run"])
async def test_no_tests_is_not_no_runner(check, command):
    run = await check(command, {"package.json": "{}"})
    assert (run.tests, run.counts, run.complete) == ({}, Counts(), True), run.log


@pytest.mark.parametrize(("command", "header"), [("node --test", NODE), ("jest", ""), ("mocha", "")])
async def test_an_early_exit_is_incomplete(check, command, header):
    run = await check(command, {FILE: header + 'it("quits", () => process.exit(0));', "package.json": "{}"})
    assert (run.result.ok, run.complete) == (True, False), run.log


async def test_tapes_ids_survive_a_new_assertion(check, programs):
    command = f"NODE_PATH={programs[0].parent} tape 'test/**/*.js'"
    for added in ("", "t.equal(2, 2);"):
        run = await check(command, {FILE: TAPE % added})
        assert (run.tests, run.complete) == ({"adds": "passed", "adds (2)": "failed", "later": "skipped"}, True)
    assert not (await check(command, {FILE: TAPE % "throw 1;"})).complete


async def test_tap_with_subtests(check):
    run = await check(f"node --test-reporter=tap {FILE}", {FILE: NODE + SUITE.replace("console.log", "String")})
    assert (run.tests, run.complete) == (EXPECTED | {"calc": "failed"}, True)
