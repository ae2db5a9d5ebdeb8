"""What every back end does with files."""

import random

import pytest

from overnight.sandbox.types import FileError
from tests.sandbox.shell import output


async def test_a_write_makes_folders_and_keeps_every_byte(sandbox):
    await sandbox.write_file("a b/é/file", bytes(range(256)))
    assert await sandbox.read_file("/workspace/a b/é/file", limit=256) == bytes(range(256))
    await output(sandbox, "rm -r 'a b'")


@pytest.mark.repeat("docker")
async def test_a_write_keeps_the_mode_and_the_link(sandbox):
    await output(sandbox, "touch real; chmod 750 real; ln -s real link")
    await sandbox.write_file("link", b"new")
    assert await output(sandbox, "stat -c %a real; readlink link; ls -A | wc -l; cat real") == "750\nreal\n2\nnew"


@pytest.mark.repeat("docker")
async def test_a_write_with_an_id_is_made_once_even_across_a_restart(sandboxes, sandbox):
    assert not await sandbox.has_done("one")
    await sandbox.write_file("file", b"first", id="one")
    await sandboxes.stop("test")
    sandbox = await sandboxes.attach("test")
    await sandbox.write_file("file", b"second", id="one")
    assert await sandbox.has_done("one")
    assert await sandbox.read_file("file", limit=10) == b"first"


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("missing", "not_found"),
        ("folder", "is_directory"),
        ("big", "too_large"),
        ("pipe", "not_regular"),
        ("/dev/zero", "not_regular"),
        ("loop", "os_error"),
        ("a\0b", "os_error"),
    ],
)
@pytest.mark.repeat("docker")
async def test_what_cannot_be_read_says_why(sandbox, path, code):
    await output(sandbox, "mkdir folder; seq 100 >big; mkfifo pipe; ln -s loop loop")
    with pytest.raises(FileError) as raised:
        await sandbox.read_file(path, limit=100)
    assert raised.value.code == code


@pytest.mark.parametrize(("path", "code"), [("/tmp", "is_directory"), ("pipe", "not_regular"), ("/usr/x", "os_error")])
@pytest.mark.repeat("docker")
async def test_a_failed_write_says_why_and_is_not_done(sandbox, path, code):
    await output(sandbox, "mkfifo pipe")
    with pytest.raises(FileError) as raised:
        await sandbox.write_file(path, b"data", id="one")
    assert raised.value.code == code
    assert not await sandbox.has_done("one")


@pytest.mark.parametrize("size", [0, 4 << 20, (9 << 20) + 1])
async def test_files_travel_both_ways_unchanged(sandbox, tmp_path, size):
    data = random.Random(size).randbytes(size)
    (tmp_path / "sent").write_bytes(data)
    await sandbox.upload(tmp_path / "sent", "/var/overnight/new/file")
    await sandbox.download("/var/overnight/new/file", tmp_path / "back", limit=size)
    assert (tmp_path / "back").read_bytes() == data


@pytest.mark.repeat("docker")
async def test_a_refused_download_leaves_the_target_alone(sandbox, tmp_path):
    target = tmp_path / "out/file"
    target.parent.mkdir()
    target.write_text("old")
    # This file claims to be empty.
    with pytest.raises(FileError, match="over the limit"):
        await sandbox.download("/proc/meminfo", target, limit=10)
    assert [path.read_text() for path in target.parent.iterdir()] == ["old"]


async def test_links_lead_to_the_sandboxs_files_and_never_the_hosts(sandbox, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("the host's")
    await output(sandbox, f"ln -s {secret} link")
    with pytest.raises(FileError, match="does not exist"):
        await sandbox.read_file("link", limit=100)
