"""A mirror on a disk that fills up, after a kill, and when an answer is lost."""

import asyncio
import os

import pytest

from overnight.errors import OvernightError, UnavailableError
from overnight.workspace.git import git as run_git
from overnight.workspace.location import locate
from overnight.workspace.mirror import Mirrors
from overnight.workspace.origin import Origin
from tests.fixtures.disks import fill
from tests.fixtures.repos import commit, git


@pytest.mark.root
@pytest.mark.parametrize("room", [0, 500_000])
async def test_a_full_disk_is_an_outage_and_the_failed_fetch_keeps_no_room(small_disk, make_repo, room):
    repo = make_repo({f"{number}.bin": os.urandom(8000) for number in range(150)})
    mirrors = Mirrors(small_disk)
    origin = Origin(locate(str(repo)), mirrors.of(str(repo)))

    def free():
        return (usage := os.statvfs(small_disk)).f_bavail * usage.f_frsize

    fill(small_disk, room)
    before = free()
    with pytest.raises(UnavailableError, match="disk is full"):
        await origin.fetch(None)
    await mirrors.tend()
    assert free() == before

    (small_disk / "ballast").unlink()
    assert (await origin.fetch(None)).commit == git(repo, "rev-parse", "HEAD")


async def test_tending_removes_only_what_nothing_is_using_and_packs_the_rest(tmp_path, make_repo):
    repo = make_repo({"a": "a"})
    folder = Mirrors(tmp_path / "mirrors").of(str(repo)).folder
    (killed := folder / "tmpkilled").mkdir()
    os.utime(killed, (0, 0))
    mirrors = Mirrors(tmp_path / "mirrors")
    origin = Origin(locate(str(repo)), mirrors.of(str(repo)))
    for batch in range(3):
        head = commit(repo, {f"{batch}-{number}": f"{batch} {number}" for number in range(80)})
        await origin.fetch(None)
    (in_use := folder / "tmpinuse").mkdir()
    (folder / "objects/pack").mkdir(exist_ok=True)
    (unfinished := folder / "objects/pack/tmp_pack_1").touch()
    os.mkfifo(pipe := tmp_path / "pipe")
    reading = asyncio.create_task(run_git(folder, "config", "--file", str(pipe), "--list"))

    await mirrors.tend()
    assert (killed.exists(), in_use.exists(), unfinished.exists()) == (False, True, True)
    await asyncio.to_thread(pipe.write_text, "")
    await reading
    await mirrors.tend()

    assert [path.suffix for path in folder.glob("objects/*/*") if path.suffix not in (".idx", ".rev")] == [".pack"]
    assert len(await origin.mirror.paths(head)) == 241


async def test_a_push_that_arrived_counts_though_its_repeat_is_refused(tmp_path, make_repo):
    """Curl sends a request again when the server hangs up on it, and the server then finds the branch made."""
    repo = make_repo({"a": "a"})
    origin = Origin(locate(str(repo)), Mirrors(tmp_path / "mirrors").of(str(repo)))
    start = (await origin.fetch(None)).commit
    work = await origin.mirror.commit(f"{start}^{{tree}}", [start], "Work")
    hook = repo / ".git/hooks/update"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\ncase $1 in *ours) git update-ref "$1" "$3" ;; *) exit 1 ;; esac\n')
    hook.chmod(0o755)

    await origin.push(work, "ours")

    assert git(repo, "rev-parse", "ours") == work
    with pytest.raises(OvernightError, match="was refused"):
        await origin.push(work, "protected")
