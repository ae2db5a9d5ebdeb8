import asyncio
import re
import socket

import pytest

from overnight.agent.tools.base import ToolContext
from overnight.agent.tools.bash import BASH
from overnight.agent.tools.read import READ


async def test_each_call_is_a_fresh_shell_in_the_workspace(use):
    await use(BASH, command="touch kept; export NAME=1; cd /tmp")
    output = await use(BASH, command='pwd; ls kept; echo "<$NAME>"', timeout=None)
    assert (output.text, output.is_error, output.waiting) == ("/workspace\nkept\n<>", False, False)


async def test_a_repeated_call_runs_once(use):
    for resumed in (False, True):
        assert (await use(BASH, key="same", resumed=resumed, command="echo x >> log; cat log")).text == "x"


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("true", "[No output.]"),
        ("echo oops >&2; exit 3", "oops\n[Exit code 3.]"),
        ("exit 139", "[No output.]\n[Exit code 139 (SIGSEGV).]"),
        (r"printf '\xff\xfe'", "\ufffd\ufffd"),
        (r"printf 'a\0b'", "a\u2400b"),
        (r"printf '\xff\xfeh\0\xe9\0\r\0\n\0'", "hé"),
        (r"printf '\e[31mred\e[0m\r\n10%%\r50%%\r100%%\r\ndone'", "red\n100%\ndone"),
    ],
)
async def test_output_and_exit_are_told_plainly(use, command, text):
    output = await use(BASH, command=command)
    assert (output.text, output.is_error) == (text, "Exit code" in text)


@pytest.mark.parametrize("last", [2_000, 200_000])
async def test_long_output_keeps_whole_lines_at_both_ends_and_leads_to_the_rest(use, last):
    output = await use(BASH, command=f"seq {last}", output_limit=2_000)
    head, marker, tail = re.split(r"\n(\[….*…\])\n", output.text)
    start, end = [int(line) for line in head.split()], [int(line) for line in tail.split()]
    assert start == list(range(1, len(start) + 1))
    assert end == list(range(last - len(end) + 1, last + 1))

    path, offset = re.search(r"is in (\S+): .* offset (\d+)", marker).groups()
    assert (await use(READ, path=path, offset=int(offset))).text.startswith(f"{len(start) + 1}\t{len(start) + 1}\n")


async def test_a_timeout_keeps_the_output_and_says_how_to_allow_more(use):
    output = await use(BASH, command="echo started; sleep 999 | cat", timeout=2)
    assert output.is_error
    assert output.text.startswith("started\n[Stopped: timed out after 2 s. If it needs longer, raise `timeout`")


async def test_a_background_process_makes_polling_patience(use):
    await use(BASH, command="sleep 999 &")
    output = await use(BASH, command="echo polling")
    assert (output.waiting, output.is_error) == (True, False)
    assert "Background processes still running" in output.text


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"command": "touch ran\0"}, "NUL"),
        ({"command": " "}, "empty"),
        ({"command": "touch ran \ud800"}, "valid string"),
        ({"command": "touch ran", "timeout": 120_000}, "21600"),
    ],
)
async def test_a_bad_call_runs_nothing(use, arguments, reason):
    output = await use(BASH, **arguments)
    assert output.is_error
    assert reason in output.text
    assert "ran" not in (await use(BASH, command="ls")).text


async def test_a_network_refusal_is_told_and_passed_on(use):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        output = await use(BASH, command=f"no_proxy= NO_PROXY= git ls-remote http://{address}/repo.git")
    [refusal] = output.refusals
    assert "127.0.0.1" in refusal.host
    assert f"[Network: {refusal.message}]" in output.text


async def test_a_command_cut_off_by_a_restart_is_not_run_again(use, sandbox, sandboxes):
    command = "echo x >> log; sleep 999"
    first = asyncio.create_task(use(BASH, key="same", command=command))
    await use(BASH, command="until test -s log; do sleep 0.05; done")
    first.cancel()
    await sandboxes.stop(sandbox.name)

    restarted = await sandboxes.attach(sandbox.name)
    output = await BASH.call(ToolContext(restarted, None, "same", resumed=True), {"command": command})
    assert output.is_error
    assert "outcome unknown" in output.text
    assert await restarted.read_file("log", limit=99) == b"x\n"
