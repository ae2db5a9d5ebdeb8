"""How every back end starts, fences, freezes and removes sandboxes."""

import asyncio

import pytest

from overnight.sandbox.types import Egress, FencedError, SandboxGoneError, SandboxUnreachableError
from tests.sandbox.shell import output, until_exists


async def test_a_healthy_machine_passes_the_check(sandboxes):
    assert await sandboxes.check() is None


async def test_a_restart_keeps_files_and_variables_but_not_processes(sandboxes):
    env = {"PATH": "/workspace/bin:$PATH", "A": "${HOME}/$UNSET$$"}
    sandbox = await sandboxes.create("one", egress=Egress(), env=env)
    await output(sandbox, "echo kept >file; sleep 999 &")
    await sandboxes.stop("one")
    again = await sandboxes.attach("one")
    result = await again.run("cat file; echo ${PATH%%:*} $A", timeout=10)
    assert (sandbox.restarted, again.restarted) == (False, True)
    assert (result.head, result.background) == (b"kept\n/workspace/bin /home/agent/$\n", 0)


async def test_after_a_restart_no_command_runs_again(sandboxes, sandbox):
    finished = await sandbox.run("echo once; exit 4", timeout=10, id="finished")
    call = asyncio.create_task(sandbox.run("echo begun; touch begun; sleep 999", timeout=999, id="cut"))
    await until_exists(sandbox, "begun")
    await sandboxes.stop("test")
    with pytest.raises(SandboxUnreachableError):
        await call
    sandbox = await sandboxes.attach("test")
    cut = await sandbox.run("echo again", timeout=10, id="cut")
    assert (cut.ending, cut.exit_code, cut.head) == ("unknown", None, b"begun\n")
    assert await sandbox.run("echo again", timeout=10, id="finished") == finished


@pytest.mark.parametrize("spoil", ["echo '[1, 2, 3, 4]' >$f", "echo '{' >$f", "rm $f; mkfifo $f"])
@pytest.mark.repeat("docker")
async def test_a_spoiled_record_reads_as_unknown(sandboxes, sandbox, spoil):
    result = await sandbox.run("true", timeout=10, id="one")
    await output(sandbox, f"f={result.log_path.removesuffix('.log')}.json; {spoil}")
    assert (await sandbox.run("true", timeout=10, id="one")).ok
    await sandboxes.stop("test")
    assert (await (await sandboxes.attach("test")).run("true", timeout=10, id="one")).ending == "unknown"


async def test_a_newer_attempt_fences_off_the_older_at_once(sandboxes, sandbox):
    waiting = asyncio.create_task(sandbox.run("touch begun; sleep 999", timeout=999))
    await until_exists(sandbox, "begun")
    newer = await sandboxes.attach("test", epoch=2)
    for stale in (waiting, sandbox.run("touch stale", timeout=10), sandbox.write_file("stale", b"")):
        with pytest.raises(FencedError):
            await stale
    assert await output(newer, "ls") == "begun"


@pytest.mark.parametrize("stopped", [False, True])
async def test_an_older_attempt_can_neither_attach_nor_replace(sandboxes, sandbox, stopped):
    await output(await sandboxes.attach("test", epoch=2), "touch work")
    if stopped:
        await sandboxes.stop("test")
    with pytest.raises(FencedError):
        await sandboxes.attach("test", epoch=1)
    with pytest.raises(FencedError):
        await sandboxes.create("test", egress=Egress(), env={}, epoch=1)
    with pytest.raises(FencedError):
        await sandboxes.freeze("test", "image", epoch=1)
    assert await output(await sandboxes.attach("test", epoch=2), "ls") == "work"


async def test_creating_replaces_a_sandbox_of_that_name(sandboxes, sandbox):
    await output(sandbox, "touch old", id="one")
    new = await sandboxes.create("test", egress=Egress(), env={})
    assert await output(new, "ls; echo new", id="one") == "new"
    with pytest.raises(SandboxGoneError):
        await sandbox.run("true", timeout=10)


async def test_an_image_has_the_files_and_no_sandbox_alters_it(sandboxes, sandbox):
    await output(sandbox, "echo a >a; echo b >~/b; echo c >/var/overnight/c; mkdir shut; chmod 0 shut", id="one")
    for _ in range(2):
        await sandboxes.freeze("test", "image")
    for name in ("first", "second"):
        copy = await sandboxes.create(name, egress=Egress(), env={}, image="image")
        assert await output(copy, "cat a ~/b /var/overnight/c; echo more >>a; rm ~/b", id="one") == "a\nb\nc"
    with pytest.raises(SandboxGoneError):
        await sandboxes.attach("test")


async def test_a_missing_image_is_gone_and_costs_no_sandbox(sandboxes, sandbox):
    with pytest.raises(SandboxGoneError):
        await sandboxes.create("test", egress=Egress(), env={}, image="missing")
    with pytest.raises(SandboxGoneError):
        await sandboxes.freeze("missing", "image")
    await output(sandbox, "true")


async def test_destroying_takes_only_what_has_the_prefix(sandboxes):
    for name in ("a-one", "a-two", "b-one"):
        await sandboxes.create(name, egress=Egress(), env={})
    await sandboxes.freeze("a-two", "a-image")
    assert await sandboxes.has_image("a-image")
    await sandboxes.destroy("a-")
    assert not await sandboxes.has_image("a-image")
    assert not (await sandboxes.attach("b-one")).restarted
    with pytest.raises(SandboxGoneError):
        await sandboxes.attach("a-one")


async def test_attaching_twice_at_once_starts_one_sandbox(sandboxes, sandbox):
    await sandboxes.stop("test")
    both = await asyncio.gather(sandboxes.attach("test"), sandboxes.attach("test"))
    assert sorted(one.restarted for one in both) == [False, True]


@pytest.mark.parametrize("name", ["", "../up", "Upper", "a" * 64])
async def test_a_name_cannot_be_a_path(sandboxes, name):
    with pytest.raises(ValueError, match="not the name"):
        await sandboxes.create(name, egress=Egress(), env={})
