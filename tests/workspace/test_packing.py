"""Snapshots bring a workspace back byte for byte."""

import random

import pytest

from overnight.errors import TransientError
from overnight.sandbox.runner import watching
from overnight.store import snapshots
from overnight.store.blobs.folder import FolderBlobs
from overnight.workspace import packing

FILES = {".gitattributes": "* text=auto eol=lf\n", ".gitignore": "ignored\n", "a.txt": "a\n", "dir/b.txt": "b\n"}
# Everything that a snapshot holds: names, kinds, modes, bytes, and the agent's own commits.
DESCRIBE = """
find . -name .git -prune -o ! -type d ! -name ignored -printf '%p %y %m %l ' -exec sh -c 'cksum < "$1"' _ {} ';' \
    2> /dev/null | tr '\\n' '\\0' | sed -z 's|\\./|\\n&|g' | tr '\\0' ' ' | sort
git log --format='%H %s'; git branch
"""
CHANGES = (
    "printf 'line\\r\\n' >> a.txt",
    "head -c 3000 /dev/urandom > 'bin {n}'",
    "mkdir -p d/{n} && printf '\\xff' > d/{n}/$'odd\\xfe\"'",
    "touch run && chmod +x run",
    "ln -sfn a.txt link",
    "rm -rf dir && echo {n} > dir",
    "rm -rf dir && mkdir dir && echo {n} > dir/c",
    "echo {n} > ignored",
    "git add -A && git commit -q --allow-empty -m 'Step {n}'",
    "git checkout -qb branch-{n}",
)


@pytest.fixture
async def pair(make_repo, make_environment):
    environment = await make_environment(make_repo(FILES))
    sandboxes = [await environment.start(name) for name in ("old", "new")]
    for sandbox in sandboxes:
        await packing.begin(sandbox, environment.base)
    return environment.base, *sandboxes


async def describe(sandbox):
    return (await sandbox.run(DESCRIBE, timeout=60)).head


@pytest.mark.parametrize("seed", range(3))
async def test_a_chain_of_packs_restores_any_sequence_of_changes(pair, seed):
    base, old, new = pair
    chance, state = random.Random(seed), None
    for number in range(20):
        assert (await old.run(chance.choice(CHANGES).format(n=number), timeout=60)).ok
        state, previous = await packing.look(old), state
        await packing.unpack(new, (await packing.pack(old, state, base, previous))[0])

    assert await describe(new) != await describe(old)
    await packing.check_out(new, state)

    assert await describe(new) == await describe(old)
    assert not (await new.run("test -e ignored", timeout=60)).ok


async def test_a_pack_holds_only_what_is_new(pair):
    base, sandbox, _ = pair
    await sandbox.run("head -c 1000000 /dev/urandom > big", timeout=60)
    first = await packing.look(sandbox)
    await sandbox.run("echo more >> a.txt; git init -q nested; touch secret; chmod 0 secret", timeout=60)

    pack, changes = await packing.pack(sandbox, await packing.look(sandbox), base, first)

    assert len(pack) < 1000
    assert changes == "M\ta.txt\nA\tbig\n"


async def test_deleting_the_git_folder_loses_no_file(pair):
    base, old, new = pair
    await old.run("rm -rf .git; echo new > c.txt", timeout=60)
    state = await packing.look(old)

    await packing.unpack(new, (await packing.pack(old, state, base, None))[0])
    await packing.check_out(new, state)

    assert await new.read_file("c.txt", limit=100) == b"new\n"


async def test_a_store_that_adds_bytes_is_caught_before_the_snapshot_counts(tmp_path):
    class Padding(FolderBlobs):
        async def put(self, key, data):
            await super().put(key, data + b"\r\n")

    with pytest.raises(TransientError, match="did not read back"):
        await snapshots.put_pack(Padding(tmp_path), "run", b"pack")


# Each is one command between two looks.
WATCHED = (
    "echo a >> a.txt; sed -i s/b/c/ dir/b.txt; touch gone; rm gone",
    "touch -r a.txt /tmp/then; printf x | dd of=a.txt conv=notrunc; touch -m -r /tmp/then a.txt; chmod +x a.txt",
    "mkdir -p new/deep logs; echo 1 > new/deep/$'odd\\xfe*'; echo 1 > logs/ignored",
    "echo 2 >> new/deep/odd*; echo 2 > logs/kept",
    "mv new moved",
    "echo 3 >> moved/deep/odd*; rm -r dir; echo file > dir; rm logs/ignored",
    "mkdir build; echo 1 > build/out; echo build/ >> .gitignore",
    "echo 2 >> build/out; git checkout -qb other",
    "rm -r build; echo file > build",
    "mkdir -p sub/ignored; echo 1 > sub/ignored/x; ln a.txt twin",
    "echo both >> twin",
    "echo > .gitignore",
    "echo 2 >> sub/ignored/x; git add -A; git commit -qm All",
    "for n in $(seq 150); do echo $n > file$n; done",
    "rm -rf .git",
)


@pytest.mark.parametrize("files", [0, 1100], ids=["surveyed", "notified"])
async def test_looking_only_where_the_runner_saw_changes_misses_nothing(make_repo, make_environment, files):
    environment = await make_environment(make_repo(FILES))
    sandbox = await environment.start("watched")
    await sandbox.run(f"mkdir many; cd many; seq {files} | xargs -r touch", timeout=60)
    await packing.begin(sandbox, environment.base)
    lookout = packing.Lookout(sandbox)
    state = await lookout.look()
    for command in WATCHED:
        assert (await sandbox.run(f"set -e; {command}", timeout=60)).ok, command
        state, earlier = await lookout.look(), state
        assert state != earlier, command
        assert state == await packing.look(sandbox), command


async def test_in_a_large_workspace_the_runner_names_only_what_changed(pair):
    _, sandbox, _ = pair
    await sandbox.run("mkdir many skipped; cd many; seq 1100 | xargs touch", timeout=60)
    assert await sandbox.watch(["skipped"])

    await sandbox.run("cat a.txt; git status; echo 1 > skipped/x", timeout=60)
    assert await sandbox.changes() == []
    await sandbox.write_file("many/7", b"new")
    assert await sandbox.changes() == ["many/7"]
    await sandbox.run("sleep 1000 &", timeout=60)
    assert await sandbox.changes() == ["."]


def test_a_survey_names_a_fresh_file_again_only_if_its_bytes_differ(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "_TICK", 10**12)
    survey, file = watching.Survey(str(tmp_path), ()), tmp_path / "file"
    file.write_text("one")
    assert survey.changes(has_background=False) == {"file"}
    assert survey.changes(has_background=False) == set()

    # As a second write within one tick of the clock would look.
    monkeypatch.setattr(watching.files, "read", lambda *_: b"two")
    assert survey.changes(has_background=True) == {"file"}
    assert survey.changes(has_background=False) == {"file"}
    assert survey.changes(has_background=False) == set()
