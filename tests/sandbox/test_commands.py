"""What every back end does with commands."""

import asyncio
import dataclasses

import pytest

from overnight.errors import InputError
from tests.sandbox.shell import output, until_exists


async def test_output_and_errors_are_one_stream_of_bytes(sandbox):
    result = await sandbox.run(r"printf 'a\0\xff'; echo b >&2; echo c >/dev/stderr; pwd; exit 3", timeout=10)
    assert (result.ending, result.exit_code, result.head) == ("exited", 3, b"a\0\xffb\nc\n/workspace\n")


@pytest.mark.parametrize(
    ("keep", "expected"), [(3, (b"012", b"789", 4)), (6, (b"012345", b"6789", 0)), (0, (b"", b"", 10))]
)
@pytest.mark.repeat("docker")
async def test_both_ends_are_kept_and_the_log_has_everything(sandbox, keep, expected):
    result = await sandbox.run("printf 0123456789", timeout=10, keep=keep)
    assert (result.head, result.tail, result.omitted) == expected
    assert await sandbox.read_file(result.log_path, limit=10) == b"0123456789"


async def test_a_script_may_be_longer_than_an_argument(sandbox):
    assert await output(sandbox, f"wc -c <<'END'\n{'x' * 500_000}\nEND") == "500001"


async def test_a_signal_shows_as_a_shell_would_show_it(sandbox):
    assert (await sandbox.run("kill -TERM $$", timeout=10)).exit_code == 143
    assert await output(sandbox, "yes | head -1") == "y"


@pytest.mark.repeat("docker")
async def test_a_commands_variables_are_literal_and_its_own(sandbox):
    assert await output(sandbox, 'echo "$A"', env={"A": "$HOME é"}) == "$HOME é"
    assert await output(sandbox, 'echo "[$A]"') == "[]"


@pytest.mark.repeat("docker")
async def test_a_variable_that_cannot_be_passed_fails_only_its_command(sandbox):
    result = await sandbox.run("true", timeout=10, env={"A": "a\0b"})
    assert result.exit_code == 126
    assert b"could not start" in result.head


@pytest.mark.parametrize("timeout", [0, -1, float("nan")])
@pytest.mark.repeat("docker")
async def test_a_time_limit_must_be_positive(sandbox, timeout):
    with pytest.raises(InputError, match="above 0"):
        await sandbox.run("true", timeout=timeout)


@pytest.mark.parametrize(
    "command", ["sleep 999 | cat", "setsid sleep 999 | cat", "(setsid env -i sleep 999 &); trap '' TERM; sleep 999"]
)
async def test_a_timeout_kills_all_that_the_command_started_and_nothing_else(sandbox, command):
    server = await output(sandbox, "sleep 998 & echo $!")
    result = await sandbox.run(f"echo partial; {command}", timeout=1)
    assert (result.ending, result.exit_code, result.head, result.background) == ("timed_out", None, b"partial\n", 1)
    assert await output(sandbox, f"cut -d' ' -f3 /proc/{server}/stat") in ("S", "R")


@pytest.mark.repeat("docker")
async def test_a_command_that_began_alone_answers_for_its_daemons_and_not_for_a_later_commands(sandbox):
    first = asyncio.create_task(sandbox.run("(setsid env -i sleep 999 &); touch begun; sleep 999", timeout=2))
    await until_exists(sandbox, "begun")
    server = await output(sandbox, "sleep 998 & echo $!")
    assert ((await first).ending, (await first).background) == ("timed_out", 1)
    assert await output(sandbox, f"cut -d' ' -f3 /proc/{server}/stat") in ("S", "R")


@pytest.mark.repeat("docker")
async def test_a_timeout_does_not_freeze_a_child_that_another_process_is_forking(sandbox):
    # So much memory makes each fork slow.
    program = "held = b'x' * (300 << 20); open('began', 'w')\n"
    program += "while not os.path.exists('enough'): os.fork() or os._exit(0); os.wait()"
    await output(sandbox, f'(python3 -c "import os; {program}" && touch ended) &')
    await until_exists(sandbox, "began")
    for _ in range(15):
        assert (await sandbox.run("sleep 999", timeout=0.03)).ending == "timed_out"
    await output(sandbox, "touch enough")
    await until_exists(sandbox, "ended")


async def test_a_background_server_neither_holds_its_command_nor_ends_with_it(sandbox):
    started = await sandbox.run("echo hi >page; python3 -m http.server 8080 --bind 127.0.0.1 &", timeout=30)
    assert started.ok
    assert started.background > 0
    await output(sandbox, "until (: </dev/tcp/127.0.0.1/8080) 2>/dev/null; do sleep 0.05; done")
    fetch = "from urllib.request import urlopen; print(urlopen('http://127.0.0.1:8080/page').read())"
    assert await output(sandbox, f'python3 -c "{fetch}"') == r"b'hi\n'"


async def test_nothing_waits_for_a_person(sandbox):
    assert (await sandbox.run("read x", timeout=30)).exit_code == 1
    assert (await sandbox.run("read x </dev/tty", timeout=30)).exit_code == 1
    refused = await sandbox.run("git init -q; git commit --allow-empty", timeout=30)
    assert refused.exit_code == 1
    assert b"There is no editor" in refused.head
    log = await output(sandbox, "seq 500 | git commit -q --allow-empty -F -; git -p log")
    assert "Author: Overnight" in log
    assert log.endswith("500")


@pytest.mark.repeat("docker")
async def test_a_repeated_id_runs_once(sandbox):
    command = "echo ran >>count; echo done; (until [ -e go ]; do sleep 0.01; done; echo late; touch late) &"
    first = await sandbox.run(command, timeout=10, id="../one")
    await output(sandbox, "touch go")
    await until_exists(sandbox, "late")
    again = await sandbox.run(command, timeout=10, id="../one")
    assert dataclasses.replace(again, background=first.background) == first
    assert await output(sandbox, "cat count") == "ran"


async def test_a_cancelled_call_leaves_its_command_for_the_next_to_wait_for(sandboxes, sandbox):
    command = "echo ran >>count; until [ -e go ]; do sleep 0.01; done; cat count"
    call = asyncio.create_task(sandbox.run(command, timeout=60, id="one"))
    await until_exists(sandbox, "count")
    call.cancel()
    await sandbox.close()
    later = await sandboxes.attach("test", epoch=1)
    waited, _ = await asyncio.gather(output(later, command, id="one"), output(later, "touch go"))
    assert (waited, later.restarted) == ("ran", False)


@pytest.mark.repeat("docker")
async def test_a_started_script_runs_once_at_a_time_and_is_not_background(sandboxes, sandbox):
    script = "echo $A >> count; (setsid sleep 999 &); touch begun; sleep 999"
    assert [await sandbox.start(script, id="one", env={"A": "a"}) for _ in range(2)] == [True, False]
    await until_exists(sandbox, "begun")
    result = await sandbox.run("cat count", timeout=10)
    assert (result.head, result.background) == (b"a\n", 0)
    await sandboxes.stop("test")
    assert await (await sandboxes.attach("test")).start(script, id="one")


@pytest.mark.repeat("docker")
async def test_commands_run_side_by_side(sandbox):
    command = "touch {0}; until [ $(ls | wc -l) = 10 ]; do sleep 0.05; done; echo {0}"
    assert await asyncio.gather(*(output(sandbox, command.format(n)) for n in range(10))) == list("0123456789")


@pytest.mark.parametrize(
    "command",
    [
        "kill -9 -1",
        "for signal in KILL STOP INT TERM HUP CHLD; do kill -$signal 1; done",
        "rm -rf /tmp/* ~/* /var/overnight/* /var/log/overnight/* /run/overnight",
        "chmod 0 /workspace /var/log/overnight /tmp ~",
    ],
)
async def test_careless_commands_leave_the_runner_working(sandbox, command):
    # The guard keeps the command harmless should it ever run anywhere but in a sandbox.
    guarded = f"[ $PPID = 1 -a $HOSTNAME = sandbox ] || exit 1; {{ {command}; }} 2>/dev/null; echo done"
    assert await output(sandbox, guarded, id="careless") == "done"
    assert await output(sandbox, "pwd") == "/workspace"
    assert (await sandbox.run("exit 1", timeout=10, id="careless")).ok


async def test_the_runners_connection_is_out_of_a_commands_reach(sandbox):
    assert await output(sandbox, "ls /proc/self/fd | xargs") == "0 1 2 3"
    assert (await sandbox.run("readlink /proc/1/fd/* || cat /proc/1/environ", timeout=10)).exit_code == 1
    assert not (await sandbox.run(": </proc/1/mem", timeout=10)).ok


@pytest.mark.repeat("docker")
async def test_endless_output_ends_the_command_at_the_limit(sandbox_with):
    sandbox = await sandbox_with(sandbox_output_mb=1)
    result = await sandbox.run("yes", timeout=60)
    assert result.ending == "too_much_output"
    assert len(result.head) + result.omitted + len(result.tail) == 1024 * 1024
    assert (await sandbox.run("head -c 1048576 /dev/zero", timeout=60)).ok


HOARD = "python3 -c 'import time; held = b\"x\" * (150 << 20); time.sleep(999)'"


async def test_a_command_over_the_memory_limit_ends_and_a_small_server_does_not(sandbox_with):
    sandbox = await sandbox_with(sandbox_memory_mb=100)
    await output(sandbox, "sleep 999 &")
    result = await sandbox.run(HOARD, timeout=60)
    assert (result.ending, result.background) == ("out_of_memory", 1)


@pytest.mark.repeat("docker")
async def test_the_memory_limit_holds_in_the_background(sandbox_with):
    sandbox = await sandbox_with(sandbox_memory_mb=100)
    hoarder = await output(sandbox, f"{HOARD} & echo $!")
    await output(sandbox, f"while [ -e /proc/{hoarder} ]; do sleep 0.05; done")


@pytest.mark.repeat("docker")
async def test_memory_that_forks_share_or_only_reserve_is_not_held_against_them(sandbox_with):
    sandbox = await sandbox_with(sandbox_memory_mb=100)
    program = "held = b'x' * (40 << 20); spare = mmap.mmap(-1, 1 << 30); os.fork(); os.fork(); time.sleep(0.5)"
    assert (await sandbox.run(f'python3 -c "import mmap, os, time; {program}"', timeout=60)).ok


async def test_a_command_over_the_process_limit_ends_with_all_of_them(sandbox_with):
    sandbox = await sandbox_with(sandbox_processes=32)
    result = await sandbox.run("for _ in {1..200}; do setsid sleep 999 & done; wait", timeout=60)
    assert (result.ending, result.background) == ("too_many_processes", 0)
