import pytest

from overnight.verify.runners import run as run_module

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_command_runs_as_written_and_leaves_the_workspace_alone(check):
    run = await check("python3 -c 'print(1)'; node -p 2 # a comment\nls -A; echo $LINENO; exit 3")
    assert (run.log, run.result.exit_code) == ("1\n2\n2\n", 3)
    assert (run.tests, run.counts, run.complete) == (None, None, True)


async def test_a_stopped_command_is_incomplete(check):
    run = await check("sleep 60", timeout=0.2)
    assert (run.result.ending, run.complete) == ("timed_out", False)


async def test_a_report_is_found_in_the_middle_of_long_binary_output(check, monkeypatch):
    noise = r"head -c 2000000 /dev/zero | tr '\0' '\377'"
    command = rf"{noise}; printf '\n1..1\n\033[32mok 1 found\033[0m\n'; {noise}"
    run = await check(command)
    assert (run.tests, run.complete) == ({"found": "passed"}, True)
    assert "bytes omitted" in run.log

    monkeypatch.setattr(run_module, "MAX_BYTES", 1_000_000)
    assert not (await check(command)).complete
